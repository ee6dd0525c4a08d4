"""A trained appearance: each class's probability given the colour and texture round a pixel."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple

import numpy as np

from segcrf.base.errors import InputError, require_extra
from segcrf.base.scene import Image, Scene
from segcrf.base.threads import parallel_map
from segcrf.base.windows import Window
from segcrf.costs.appearance.backbone import Backbone
from segcrf.costs.appearance.colors import ColorSpace
from segcrf.costs.appearance.mixtures import Mixtures
from segcrf.costs.appearance.perceptron import Perceptron
from segcrf.costs.appearance.stored import checked_arrays, prefixed, unprefixed
from segcrf.costs.appearance.texture import HALO, feature_count, features
from segcrf.costs.terms import Prior
from segcrf.imaging.resample import interpolated
from segcrf.networks.fetching import LIBRARIES

# By number of axes: blocks whose features take a few hundred megabytes at most, halo included.
BLOCK_SIDE = {1: 1 << 16, 2: 512, 3: 96}


class Block(NamedTuple):
    """A part of a grid; that part with its halo; and where the first lies in the second."""

    core: Window
    padded: Window
    inner: Window


@dataclass(frozen=True, eq=False)
class Softmax:
    """A `Perceptron` over the texture features of `space`, trained on grids of `ndim` axes.

    Attributes
    ----------
    colors : Mixtures or None
        Those of the examples, by which another exposure is known. Files of format 1 lack them.
    backbone : Backbone or None
        What gives further features, which `on` computes for one image as its `context`.
    """

    KIND: ClassVar[str] = "softmax"
    halo: ClassVar[int] = HALO

    space: ColorSpace
    perceptron: Perceptron
    ndim: int
    colors: Mixtures | None = None
    backbone: Backbone | None = None
    context: Prior | None = None

    @property
    def channels(self) -> int:
        return len(self.space.origin)

    @property
    def classes(self) -> int:
        return len(self.perceptron.output)

    def on(self, image: Image) -> "Softmax":
        """Return the term for this image."""
        if len(image.shape) < self.ndim:
            raise InputError(
                f"model was trained on {self.ndim}-D images, and this one is {len(image.shape)}-D: "
                "train on a list of slices to segment slices"
            )
        if self.backbone is None:
            return self
        require_extra("network", "a model that was trained with the network", *LIBRARIES)
        return replace(self, context=self.backbone.planes(image, self.space))

    def costs(self, scene: Scene) -> np.ndarray:
        """Return ``-log P(class)`` up to a constant for each pixel, of shape ``(*grid, K)``."""
        # A model of pictures sees each slice of a volume alone.
        own = scene.spacing[-self.ndim :]
        sizes = (math.inf,) * (len(scene.shape) - self.ndim) + tuple(s / min(own) for s in own)
        scene = replace(scene, spacing=sizes)
        costs = np.empty((*scene.shape, self.classes), np.float32)

        def fill(block: Block) -> None:
            target = costs[block.core]
            stack = block_features(self.space, scene, self.context, block)
            target[...] = self.perceptron.costs(stack).T.reshape(target.shape)

        parallel_map(fill, blocks(scene.shape, BLOCK_SIDE[len(sizes)], sizes))
        return costs

    def folded(self) -> "Softmax":
        """Return the same classifier with one plane of context for each hidden unit: far fewer."""
        if self.backbone is None:
            return self
        count, hidden = feature_count(len(self.space.axes)), self.perceptron.hidden
        projection = hidden[:, count:-1] @ self.backbone.projection
        hidden = np.hstack(
            [hidden[:, :count], np.eye(len(hidden), dtype=np.float32), hidden[:, -1:]]
        )
        return replace(
            self,
            perceptron=self.perceptron._replace(hidden=hidden),
            backbone=replace(self.backbone, projection=projection),
        )

    def to_arrays(self) -> dict[str, np.ndarray]:
        arrays = {**vars(self.space), **self.perceptron._asdict(), "ndim": np.array(self.ndim)}
        if self.colors is not None:
            arrays |= prefixed("colors", self.colors.to_arrays())
        return arrays | (self.backbone.to_arrays() if self.backbone else {})

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray]) -> "Softmax":
        """Undo `to_arrays`. Raises KeyError or ValueError if the arrays can't be its output."""
        (planes, channels), (classes, inputs) = arrays["axes"].shape, arrays["output"].shape
        backbone = Backbone.from_arrays(arrays) if "backbone" in arrays else None
        count = feature_count(planes) + (len(backbone.projection) if backbone else 0)
        shapes = {
            "origin": (channels,),
            "span": (channels,),
            "axes": (planes, channels),
            "hidden": (inputs - 1, count + 1),
            "output": (classes, inputs),
        }
        origin, span, axes, *layers = checked_arrays(arrays, shapes)
        ndim = int(arrays["ndim"])
        if span.min() <= 0 or ndim not in ([2] if backbone else BLOCK_SIDE):
            raise ValueError("a scale or the number of axes is out of range")
        space, colors = ColorSpace(origin, span, axes), None
        if own := unprefixed("colors", arrays):
            colors = replace(Mixtures.from_arrays(own), space=space)
            if colors.palette.means.shape[1] != planes:
                raise ValueError("its colours are of another space")
        perceptron = Perceptron(*(np.ascontiguousarray(layer, np.float32) for layer in layers))
        return cls(space, perceptron, ndim, colors, backbone)


def blocks(shape: tuple[int, ...], side: int, spacing: tuple[float, ...]) -> Iterator[Block]:
    """Cut a grid into blocks, each with the halo that its features need."""

    def along(length: int, halo: int) -> Iterator[tuple[slice, slice, slice]]:
        for start in range(0, length, side):
            stop, first = min(start + side, length), max(start - halo, 0)
            padded = slice(first, min(stop + halo, length))
            yield slice(start, stop), padded, slice(start - first, stop - first)

    # Rounding each filter's radius to whole pixels, and taking derivatives, adds at most two.
    halos = [min(HALO, math.ceil(HALO / size) + 2) for size in spacing]
    for parts in itertools.product(*map(along, shape, halos)):
        yield Block(*zip(*parts, strict=True))


def block_features(
    space: ColorSpace, scene: Scene, context: Prior | None, block: Block
) -> np.ndarray:
    """Return the features of a block's core, ``(count, pixels)``: texture, and then `context`."""
    pixels, valid = scene.at(block.padded)
    colors = space.colors(pixels)
    count, shape = feature_count(len(colors)), colors[0][block.inner].shape
    stack = np.empty((count + (context.cells.shape[-1] if context else 0), *shape), np.float32)
    for row, feature in zip(stack[:count], features(colors, valid, scene.spacing), strict=True):
        row[...] = feature[block.inner]
    if context is not None:
        sides = zip(scene.window, block.core, strict=True)
        places = (range(side.stop)[side][part] for side, part in sides)
        window = tuple(slice(place.start, place.stop, place.step) for place in places)
        stack[count:] = np.moveaxis(interpolated(context.cells, context.covered, window), -1, 0)
    return stack.reshape(len(stack), -1)
