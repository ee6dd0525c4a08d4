"""Small stand-ins for an image, to learn from: means of cells, or true pixels picked from them."""

import math
from functools import cached_property

import numpy as np

from segcrf.base.memo import remembered
from segcrf.base.scene import Image, Points, Scene, stretched
from segcrf.base.windows import Shape, Window, area, extent, whole
from segcrf.costs.appearance.colors import ColorSpace, fit_color_space, photo_space
from segcrf.costs.appearance.mixtures import Mixtures, fit_mixtures
from segcrf.costs.working_image import WorkingImage
from segcrf.energy.neighbours import offsets
from segcrf.imaging.hot_pixels import HotPixels
from segcrf.imaging.resample import WORKING_SIZE, reduced_shape, scattered, shrunk_scene
from segcrf.problem.result import full_mask

# A sample with fewer valid pixels than this says too little of their colours.
_FEWEST_VALID = 500


class Survey:
    """Looks at a `window` of an image, by default all of it, whether or not that is in memory.

    Attributes
    ----------
    cells : tuple of int
        The shape of the window at working size.
    hot_pixels : int
        How many were replaced in the image, if that is in memory.
    """

    hot_pixels = 0
    _chosen: tuple[Points, ...] = ()

    def __init__(self, image: Image, seed: int, window: Window | None = None) -> None:
        self.image, self.seed, self.window = image, seed, window or whole(image.shape)
        self.shape = extent(self.window)
        self.cells = reduced_shape(self.shape, image.spacing, WORKING_SIZE[len(self.shape)])

    @cached_property
    def sample(self) -> Scene:
        """A true pixel of each cell: these keep the noise that means lose."""
        picked = self._picked(self.cells)
        if picked.mask is None or self.cells == self.shape or picked.mask.sum() >= _FEWEST_VALID:
            return picked
        is_whole = self.shape == self.image.shape
        parts = self.image.patches() if is_whole else [self._overview]
        pixels = np.concatenate([part.valid_pixels() for part in parts])
        row = pixels[:: len(pixels) // math.prod(self.cells) + 1]
        return Scene(
            row.reshape((1,) * (len(self.cells) - 1) + row.shape), None, self.image.spacing
        )

    @cached_property
    def neighbours(self) -> np.ndarray | None:
        """The true neighbours of each pixel of `sample`, as ``(n, *cells, channels)``.

        A pixel stands in for those that are masked. None if the sample is no thinned grid.
        """
        if self.sample.shape == self.shape or self.sample.shape != self.cells:
            return None
        steps = np.array(offsets(len(self.cells), len(self.cells)))
        moves = np.concatenate([steps, -steps]).T
        ends = zip(self._picks(self.cells), moves, self.window, strict=True)
        pixels, mask = self.image.at(
            [np.add.outer(move, at).clip(side.start, side.stop - 1) for at, move, side in ends]
        )
        return pixels if mask is None else np.where(mask[..., None], pixels, self.sample.pixels)

    @cached_property
    def space(self) -> ColorSpace:
        return fit_color_space(self.sample.valid_pixels())

    @cached_property
    def working(self) -> WorkingImage:
        small = self.shrunk(self.cells)
        colors = photo_space(self.space).colors(small.pixels)
        return remembered(WorkingImage)(colors, small.mask, small.spacing)

    @remembered
    def without_hot_pixels(self) -> "Survey":
        """Return a survey of the image without its hot and dead pixels."""
        hot_pixels = HotPixels.beyond(self.sample.valid_pixels(), self.window)
        image = self.image if hot_pixels is None else self.image.without(hot_pixels)
        if image is self.image:
            return self
        mended = Survey(image, self.seed, self.window)
        if isinstance(image, Scene) and isinstance(self.image, Scene):
            mended.hot_pixels = int((image.pixels != self.image.pixels).any(axis=-1).sum())
        return mended

    def with_picks(self, block: Points) -> "Survey":
        """Return a survey whose sample has a block of the window's pixels, near where they lie."""
        survey = Survey(self.image, self.seed, self.window)
        survey._chosen = (*self._chosen, block)
        return survey

    @remembered
    def shrunk(self, cells: Shape) -> Scene:
        """Return the means of the valid pixels in each of these cells."""
        return shrunk_scene(self._overview, cells)

    def scale(self, small: Scene) -> float:
        """Return how many pixels of the image lie along one of `small`."""
        return (area(self.window) / math.prod(small.shape)) ** (1 / len(self.shape))

    def mixtures(self, space: ColorSpace, small: Scene, members: np.ndarray) -> Mixtures:
        """Fit mixtures to a true pixel from each cell of `small`, whose classes are `members`."""
        picked, valid = self._picked(small.shape), full_mask(small.mask, small.shape)
        pixels = picked.pixels
        if picked.mask is not None:
            pixels = np.where(picked.mask[..., np.newaxis], pixels, small.pixels)
        return fit_mixtures(space, pixels[valid], members[:, valid])

    @cached_property
    def _overview(self) -> Scene:
        return self.image.overview(self.window)

    def _picks(self, cells: Shape) -> list[np.ndarray]:
        picks = scattered(self.shape, cells, self.seed)
        for block in self._chosen if cells == self.cells else ():
            corner = [
                at.min() * (count - at.shape[axis]) // self.shape[axis]
                for axis, (at, count) in enumerate(zip(block, cells, strict=True))
            ]
            for along, at in zip(picks, block, strict=True):
                along[*map(slice, corner, np.add(corner, at.shape))] = at
        return [at + side.start for at, side in zip(picks, self.window, strict=True)]

    @remembered
    def _picked(self, cells: Shape) -> Scene:
        spacing = stretched(self.image.spacing, np.divide(self.shape, cells).tolist())
        return Scene(*self.image.at(self._picks(cells)), spacing)
