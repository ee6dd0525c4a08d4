"""DINOv2's features of a whole image, from overlapping windows, as planes of a few components."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from segcrf.base.memory import require_memory
from segcrf.base.scene import Image, Scene
from segcrf.base.windows import Shape, extent, whole
from segcrf.costs.appearance.colors import ColorSpace
from segcrf.costs.appearance.stored import checked_arrays
from segcrf.costs.terms import Prior
from segcrf.networks.dino import DINO, WIDTH, dino_features
from segcrf.networks.running import rgb_bands

# A window's side in patches, near that which the network was trained on; and how many it shares
# with the next, over which one fades into the other.
_WINDOW, _OVERLAP = 40, 6
# A patch's side in pixels. Small pictures are enlarged twice. Large ones get about `_PATCHES` along
# a side, as their objects are larger too, but a mosaic's are not, so there is a limit.
_FINEST, _COARSEST, _PATCHES = 7, 28, 100
_COMPONENTS = 96
# The spread of all components together. Each texture feature has 1, and a colour image has 63.
_SPREAD = 8.0
_SAMPLED_PATCHES = 20_000


@dataclass(frozen=True, eq=False)
class Backbone:
    """An affine map ``(planes, WIDTH + 1)`` of the features of patches `patch_side` pixels wide."""

    patch_side: int
    projection: np.ndarray

    def planes(self, image: Image, space: ColorSpace) -> Prior:
        """Run the network over an image. Any window of the result can then be read."""
        cells = _blended(image, space, self.patch_side, self.projection)
        return Prior(cells, whole(image.shape))

    def to_arrays(self) -> dict[str, np.ndarray]:
        named = {"backbone": DINO.name, "revision": DINO.revision, **vars(self)}
        return {name: np.asarray(value) for name, value in named.items()}

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray]) -> "Backbone":
        """Undo `to_arrays`. A file can't make us fetch any network but our own."""
        if (str(arrays["backbone"]), str(arrays["revision"])) != (DINO.name, DINO.revision):
            raise ValueError(f"its backbone is not {DINO.name} at revision {DINO.revision}")
        shapes = {"patch_side": (), "projection": (len(arrays["projection"]), WIDTH + 1)}
        side, projection = checked_arrays(arrays, shapes)
        if not _FINEST <= side <= _COARSEST:
            raise ValueError("the side of a patch is out of range")
        return cls(int(side), projection.astype(np.float32))


def fit_backbone(scenes: Sequence[Scene], space: ColorSpace) -> tuple[Backbone, list[Prior]]:
    """Return the map to the principal components of some pictures' patches, and their planes."""
    usual = np.median([math.sqrt(math.prod(scene.shape)) for scene in scenes])
    side = int(np.clip(round(usual / _PATCHES), _FINEST, _COARSEST))
    patches = sum(math.prod(_grid(scene.shape, side)) for scene in scenes)
    require_memory(4 * WIDTH * patches, "the network's features", "train on fewer images")
    features = [_blended(scene, space, side, None) for scene in scenes]
    step = patches // _SAMPLED_PATCHES + 1
    sample = np.concatenate([each.reshape(-1, WIDTH)[::step] for each in features])
    variances, axes = np.linalg.eigh(np.cov(sample.T, bias=True))
    # They keep their sizes relative to each other: the lesser ones are more often noise.
    axes = axes.T[-_COMPONENTS:] * _SPREAD / math.sqrt(max(variances[-_COMPONENTS:].sum(), 1))
    projection = np.column_stack([axes, -axes @ sample.mean(axis=0)]).astype(np.float32)
    planes = [
        Prior(_projected(each, projection), whole(scene.shape))
        for each, scene in zip(features, scenes, strict=True)
    ]
    return Backbone(side, projection), planes


def _grid(shape: Shape, side: int) -> Shape:
    """Each slice of a volume is a picture of its own."""
    return *shape[:-2], *(math.ceil(length / side - 0.5) or 1 for length in shape[-2:])


def _blended(
    image: Image, space: ColorSpace, side: int, projection: np.ndarray | None
) -> np.ndarray:
    grid, count = _grid(image.shape, side), WIDTH if projection is None else len(projection)
    require_memory(4 * count * math.prod(grid), "the network's features", "split the image")
    total, weights = np.zeros((*grid, count), np.float32), np.zeros((*grid, 1), np.float32)
    slices = [[slice(z, z + 1) for z in range(depth)] for depth in grid[:-2]]
    for cells in itertools.product(*slices, *map(_spans, grid[-2:])):
        window = tuple(
            slice(round(span.start * length / size), round(span.stop * length / size))
            for span, length, size in zip(cells, image.shape, grid, strict=True)
        )
        shape = extent(cells)[-2:]
        features = dino_features(_picture(image.crop(window), space), shape).patches
        weight = np.outer(*map(_fade, shape))[..., np.newaxis]
        total[cells] += weight * (
            features if projection is None else _projected(features, projection)
        )
        weights[cells] += weight
    return np.divide(total, weights, out=total)


def _spans(count: int) -> Iterator[slice]:
    """Cover `count` patches with the fewest windows, of equal size."""
    parts = max(1, math.ceil((count - _OVERLAP) / (_WINDOW - _OVERLAP)))
    starts = np.linspace(0, count - _OVERLAP, parts + 1).round().astype(int).tolist()
    return (slice(start, stop + _OVERLAP) for start, stop in itertools.pairwise(starts))


def _fade(count: int) -> np.ndarray:
    places = np.arange(count, dtype=np.float32) + 0.5
    return np.minimum(places, places[::-1]).clip(max=_OVERLAP)


def _picture(scene: Scene, space: ColorSpace) -> np.ndarray:
    """Return 8-bit RGB over the range of `space`, which is the same for every window."""
    bands = rgb_bands(len(space.origin))
    unit = ((scene.pixels[..., bands] - space.origin[bands]) / space.span[bands]).clip(0, 1)
    if scene.mask is not None:
        unit[~scene.mask] = 0.5
    return (255 * unit).round().astype(np.uint8).reshape(*scene.shape[-2:], 3)


def _projected(features: np.ndarray, projection: np.ndarray) -> np.ndarray:
    return features @ projection[:, :-1].T + projection[:, -1]
