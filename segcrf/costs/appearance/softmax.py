"""A trained appearance: each class's probability given the colour and texture round a pixel."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from segcrf.base.errors import InputError
from segcrf.base.scene import Scene
from segcrf.base.threads import parallel_map
from segcrf.base.windows import Window
from segcrf.costs.appearance.colors import ColorSpace
from segcrf.costs.appearance.perceptron import Perceptron
from segcrf.costs.appearance.stored import checked_arrays
from segcrf.costs.appearance.texture import HALO, feature_count, features

# By number of axes: blocks whose features take a few hundred megabytes at most, halo included.
BLOCK_SIDE = {1: 1 << 16, 2: 512, 3: 96}


class Block(NamedTuple):
    """A part of a grid; that part with its halo; and where the first lies in the second."""

    core: Window
    padded: Window
    inner: Window


@dataclass(frozen=True, eq=False)
class Softmax:
    """A `Perceptron` over the texture features of `space`, trained on grids of `ndim` axes."""

    KIND: ClassVar[str] = "softmax"
    halo: ClassVar[int] = HALO

    space: ColorSpace
    network: Perceptron
    ndim: int

    @property
    def channels(self) -> int:
        return len(self.space.origin)

    @property
    def classes(self) -> int:
        return len(self.network.output)

    def costs(self, scene: Scene) -> np.ndarray:
        """Return ``-log P(class)`` up to a constant for each pixel, of shape ``(*grid, K)``."""
        pixels, mask, spacing = scene.pixels, scene.mask, scene.spacing
        if len(spacing) < self.ndim:
            raise InputError(
                f"model was trained on {self.ndim}-D images, and this one is {len(spacing)}-D: "
                "train on a list of slices to segment slices"
            )
        # A model of pictures sees each slice of a volume alone.
        own = spacing[-self.ndim :]
        sizes = (math.inf,) * (len(spacing) - self.ndim) + tuple(size / min(own) for size in own)
        costs = np.empty((*pixels.shape[:-1], len(self.network.output)), np.float32)

        def fill(block: Block) -> None:
            target = costs[block.core]
            stack = block_features(self.space, pixels, mask, sizes, block)
            target[...] = self.network.costs(stack).T.reshape(target.shape)

        parallel_map(fill, blocks(pixels.shape[:-1], BLOCK_SIDE[len(sizes)], sizes))
        return costs

    def to_arrays(self) -> dict[str, np.ndarray]:
        return {**vars(self.space), **self.network._asdict(), "ndim": np.array(self.ndim)}

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray]) -> "Softmax":
        """Undo `to_arrays`. Raises KeyError or ValueError if the arrays can't be its output."""
        (planes, channels), (classes, inputs) = arrays["axes"].shape, arrays["output"].shape
        shapes = {
            "origin": (channels,),
            "span": (channels,),
            "axes": (planes, channels),
            "hidden": (inputs - 1, feature_count(planes) + 1),
            "output": (classes, inputs),
        }
        origin, span, axes, *layers = checked_arrays(arrays, shapes)
        if span.min() <= 0 or (ndim := int(arrays["ndim"])) not in BLOCK_SIDE:
            raise ValueError("a scale or the number of axes is out of range")
        network = Perceptron(*(np.ascontiguousarray(layer, np.float32) for layer in layers))
        return cls(ColorSpace(origin, span, axes), network, ndim)


def blocks(shape: tuple[int, ...], side: int, spacing: tuple[float, ...]) -> Iterator[Block]:
    """Cut a grid into blocks, each with the halo that its features need."""

    def along(length: int, halo: int) -> Iterator[tuple[slice, slice, slice]]:
        for start in range(0, length, side):
            stop, first = min(start + side, length), max(start - halo, 0)
            yield slice(start, stop), slice(first, stop + halo), slice(start - first, stop - first)

    # Rounding each filter's radius to whole pixels, and taking derivatives, adds at most two.
    halos = [min(HALO, math.ceil(HALO / size) + 2) for size in spacing]
    for parts in itertools.product(*map(along, shape, halos)):
        yield Block(*zip(*parts, strict=True))


def block_features(
    space: ColorSpace,
    pixels: np.ndarray,
    mask: np.ndarray | None,
    spacing: tuple[float, ...],
    block: Block,
) -> np.ndarray:
    """Return the features of a block's core, of shape ``(count, pixels)``."""
    colors = space.colors(pixels[block.padded])
    stack = np.empty((feature_count(len(colors)), *colors[0][block.inner].shape), np.float32)
    valid = None if mask is None else mask[block.padded]
    for row, feature in zip(stack, features(colors, valid, spacing), strict=True):
        row[...] = feature[block.inner]
    return stack.reshape(len(stack), -1)
