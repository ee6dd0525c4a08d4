"""A colour or a picture to lay a cut-out on."""

import os
from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL import ImageColor

from segcrf.base.checks import real_array
from segcrf.base.errors import InputError, keyword
from segcrf.base.windows import Shape, Window
from segcrf.imaging.resample import interpolated, shrunk
from segcrf.io.images import read_image
from segcrf.io.raster import full_scale, with_depth


def background_picture(given: Any) -> np.ndarray:
    """Return a colour, a file or an array as a picture of 1 or 3 channels. A colour is a pixel."""
    wrong = InputError(
        f"{keyword('background')} must be a colour such as white, #e0e0ff or (224, 224, 255), or "
        f"a grey or RGB picture; got {given if np.ndim(given) < 2 else np.shape(given)}"
    )
    if isinstance(given, os.PathLike) or (isinstance(given, str) and os.path.isfile(given)):
        given = read_image(given)
    elif isinstance(given, str):
        try:
            given = ImageColor.getcolor(given, "RGB")
        except ValueError:
            raise wrong from None
    values = real_array(given, "background")
    values = values.reshape(1, 1, 3) if values.shape == (3,) else values
    if values.ndim < 2 or values.shape[2:] not in ((), (1,), (3,)):
        raise wrong
    if values.dtype.kind != "u":  # shares of white, or plain numbers of 8 bits
        if not 0 <= values.min() <= values.max() <= 255:
            raise wrong
        is_share = values.dtype.kind != "i" and values.max() <= 1
        values = values.astype(np.float32 if is_share else np.uint8)
    return np.atleast_3d(values)


@dataclass(frozen=True, eq=False)
class Background:
    """A picture in shares of white, stretched over the window `covered` of a cut-out."""

    picture: np.ndarray
    covered: Window

    @classmethod
    def filling(cls, shape: Shape, picture: np.ndarray) -> "Background":
        """Scale a picture to fill `shape` about its middle, with its proportions kept."""
        scale = np.divide(shape, picture.shape[:2]).max()
        sides = np.rint(scale * np.array(picture.shape[:2])).astype(int).tolist()
        values = shrunk(picture, tuple(sides)) if scale < 1 else picture
        covered = (slice((n - s) // 2, (n + s) // 2) for n, s in zip(shape, sides, strict=True))
        return cls((values / full_scale(picture.dtype)).astype(np.float32), tuple(covered))

    def under(self, cut: np.ndarray, window: Window) -> np.ndarray:
        """Return a window of the cut-out, grey or RGB with alpha last, as RGB on this."""
        ground = with_depth(interpolated(self.picture, self.covered, window), cut.dtype)
        laid = np.where(cut[..., -1:] > 0, cut[..., :-1], ground * np.ones(3, cut.dtype))
        edge = (cut[..., -1] > 0) & (cut[..., -1] < full_scale(cut.dtype))
        alpha = cut[edge][:, -1:] / full_scale(cut.dtype)
        blend = alpha * laid[edge] + (1 - alpha) * ground[edge]
        laid[edge] = blend if cut.dtype.kind == "f" else np.rint(blend)
        return laid
