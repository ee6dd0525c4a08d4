"""An image made ready to draw labels on."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from segcrf.base.checks import ChannelAxis, pixels_under
from segcrf.base.windows import Window, extent
from segcrf.io.palette import Colors
from segcrf.render.regions import flat, outlined, shaded
from segcrf.render.stretch import fitted_stretch
from segcrf.render.view import View


class Stage:
    """An image, or None, with its layout, stretch and class colours.

    Pictures drawn on one stage have the same size and the same stretch, so they can be compared.
    `shape` is that of the labels. `layout` has the keywords of `View`.
    """

    def __init__(
        self,
        image: ArrayLike | None,
        shape: tuple[int, ...],
        *,
        colors: Colors | None = None,
        channel_axis: ChannelAxis = "auto",
        **layout: Any,
    ) -> None:
        self.colors = colors
        self.shape = shape
        self._channel_axis = channel_axis
        self.pixels = None if image is None else pixels_under(image, shape, channel_axis)
        self.view = View(shape, **layout)
        if self.pixels is not None:
            self._stretch = fitted_stretch(self.pixels, self.view.mask)

    def photo(self) -> np.ndarray:
        """Draw the image alone."""
        assert self.pixels is not None
        return self.view.draw(self._stretch.rgb, self.pixels)

    def restored(self, image: np.ndarray) -> np.ndarray:
        """Draw another version of the image, in which the masked pixels are filled in."""
        pixels = pixels_under(image, self.shape, self._channel_axis)
        return self.view.draw(self._stretch.rgb, pixels, masked=False)

    def part(self, image: Any, window: Window) -> np.ndarray:
        """Draw a window of a version of the image, which may be on disk, pixel for pixel."""
        cuts, axis = list(window), self._channel_axis
        if isinstance(axis, int):
            cuts.insert(axis % image.ndim, slice(None))
        return self._stretch.rgb(pixels_under(np.asarray(image[*cuts]), extent(window), axis))

    def overlay(self, labels: np.ndarray) -> np.ndarray:
        """Draw light tints and outlines."""
        return self._over_photo(outlined, labels)

    def labelling(self, labels: np.ndarray) -> np.ndarray:
        """Draw strong colours with no outlines, which would hide speckles."""
        return self._over_photo(shaded, labels)

    def _over_photo(self, style: Callable[..., np.ndarray], labels: np.ndarray) -> np.ndarray:
        if self.pixels is None:
            return self.view.draw(lambda plane: flat(plane, self.colors), labels)
        return self.view.draw(
            lambda pixels, plane: style(self._stretch.rgb(pixels), plane, self.colors),
            self.pixels,
            labels,
        )
