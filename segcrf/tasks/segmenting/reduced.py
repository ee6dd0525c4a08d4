"""Small stand-ins for a scene, to learn from: means of cells, or true pixels picked from them."""

import math

import numpy as np

from segcrf.base.scene import Scene
from segcrf.base.windows import Shape
from segcrf.costs.colors import ColorSpace
from segcrf.costs.mixtures import Mixtures, fit_mixtures
from segcrf.costs.resample import reduced_shape, scattered, shrunk
from segcrf.energy.neighbours import offsets
from segcrf.problem.result import full_mask

# By number of axes. A photo's objects are found as well at this size as at any larger one.
_WORKING_SIZE = {1: 20_000, 2: 20_000, 3: 64_000}
_LARGEST_STEP = 5  # from one level to the next, along an axis
# A sample with fewer valid pixels than this says too little of their colours.
_FEWEST_VALID = 500


def working_shape(scene: Scene) -> Shape:
    return reduced_shape(scene.shape, scene.spacing, _WORKING_SIZE[len(scene.shape)])


def pyramid(scene: Scene) -> list[Scene]:
    """Return the scene at working size, then at each larger size up to its own."""
    working = working_shape(scene)
    ratios = np.divide(scene.shape, working)
    count = math.ceil(math.log(ratios.max(), _LARGEST_STEP))
    levels = [scene]
    for steps in reversed(range(count)):
        shape = np.rint(working * ratios ** (steps / count)).astype(int)
        levels.insert(0, shrunk_scene(levels[0], tuple(shape.tolist())))
    return levels


def shrunk_scene(scene: Scene, cells: Shape) -> Scene:
    """Return the means of the valid pixels in each cell."""
    pixels, mask = shrunk(scene.pixels, cells), None
    if scene.mask is not None:
        coverage = shrunk(scene.mask.view(np.uint8)[..., np.newaxis], cells)
        mask = coverage[..., 0] > 0
        np.divide(pixels, coverage, out=pixels, where=coverage > 0)
    return Scene(pixels, mask, _spacing(scene, cells))


def sampled(scene: Scene, seed: int) -> Scene:
    """Return a true pixel of each cell at working size: these keep the noise that means lose."""
    cells = working_shape(scene)
    picks = scattered(scene.shape, cells, seed)
    mask = None if scene.mask is None else scene.mask[picks]
    if mask is None or cells == scene.shape or mask.sum() >= _FEWEST_VALID:
        return Scene(scene.pixels[picks], mask, _spacing(scene, cells))
    pixels = valid_pixels(scene)
    row = pixels[:: len(pixels) // math.prod(cells) + 1]
    return Scene(row.reshape((1,) * (len(cells) - 1) + row.shape), None, scene.spacing)


def around_sample(scene: Scene, sample: Scene, seed: int) -> np.ndarray | None:
    """Return the neighbours in `scene` of each pixel of its `sampled` copy: ``(n, *grid, C)``.

    A pixel stands in for those of its neighbours that are masked. None if the sample is no
    thinned grid.
    """
    if sample.shape == scene.shape or sample.shape != working_shape(scene):
        return None
    picks, valid = scattered(scene.shape, sample.shape, seed), full_mask(scene.mask, scene.shape)
    steps = np.array(offsets(len(picks), len(picks)))
    around = []
    for step in (*steps, *-steps):
        ends = zip(picks, step, scene.shape, strict=True)
        near = tuple(np.clip(index + move, 0, size - 1) for index, move, size in ends)
        around.append(np.where(valid[near][..., np.newaxis], scene.pixels[near], sample.pixels))
    return np.array(around)


def valid_pixels(scene: Scene) -> np.ndarray:
    """Return the pixels that count, as ``(n, channels)``."""
    if scene.mask is None:
        return scene.pixels.reshape(-1, scene.pixels.shape[-1])
    return scene.pixels[scene.mask]


def scale_between(scene: Scene, small: Scene) -> float:
    """Return how many pixels of `scene` lie along one of `small`."""
    return (math.prod(scene.shape) / math.prod(small.shape)) ** (1 / len(scene.shape))


def mixtures_of(
    scene: Scene, small: Scene, space: ColorSpace, members: np.ndarray, seed: int
) -> Mixtures:
    """Fit mixtures to a true pixel from each cell of `small`, whose classes are `members`."""
    picks = scattered(scene.shape, small.shape, seed)
    pixels, valid = scene.pixels[picks], full_mask(small.mask, small.shape)
    if scene.mask is not None:
        pixels = np.where(scene.mask[picks][..., np.newaxis], pixels, small.pixels)
    return fit_mixtures(space, pixels[valid], members[:, valid])


def _spacing(scene: Scene, cells: Shape) -> tuple[float, ...]:
    sizes = np.multiply(scene.spacing, scene.shape) / cells
    return tuple((sizes / sizes.min()).tolist())
