"""The colour of each label."""

import colorsys
import numbers
from collections.abc import Iterable, Mapping
from typing import TypeAlias

import numpy as np

from segcrf.base.errors import InputError

Color: TypeAlias = tuple[int, int, int]
Colors: TypeAlias = Mapping[int, Color]
COLOR_PLACES = np.array([1 << 16, 1 << 8, 1], np.int32)  # of red, green and blue in 0xRRGGBB

# Black for id 0, then the colours of Okabe and Ito, which colour-blind readers can tell apart,
# then some of Paul Tol's "muted" scheme, which has the same aim.
_FIRST_COLORS: tuple[Color, ...] = (
    (0, 0, 0),
    (0, 114, 178),  # blue
    (230, 159, 0),  # orange
    (0, 158, 115),  # bluish green
    (204, 121, 167),  # reddish purple
    (240, 228, 66),  # yellow
    (86, 180, 233),  # sky blue
    (213, 94, 0),  # vermilion
    (51, 34, 136),  # indigo
    (221, 221, 221),  # pale grey
    (136, 34, 85),  # wine
    (153, 153, 51),  # olive
)
# Steps of this fraction of the colour circle keep any run of ids far apart in hue.
_GOLDEN_STEP = (5**0.5 - 1) / 2


def label_colors(ids: Iterable[int], chosen: Colors | None = None) -> dict[int, Color]:
    """Return the colour of each id: the `chosen` one, or else one that depends on the id alone."""
    if chosen is not None and not isinstance(chosen, Mapping):
        raise InputError(f"colors must map labels to (red, green, blue); got {chosen!r}")
    given = {label: _checked(color) for label, color in (chosen or {}).items()}
    return {label: given.get(label) or _default_color(label) for label in map(int, ids)}


def color_table(ids: Iterable[int], chosen: Colors | None = None) -> np.ndarray:
    """Return `label_colors` as a row of red, green and blue for each id."""
    return np.array(list(label_colors(ids, chosen).values()), np.uint8)


def color_of_code(code: int) -> Color:
    return code >> 16, code >> 8 & 255, code & 255


def palette_colors(palette: np.ndarray, indices: np.ndarray) -> dict[int, Color]:
    """Return the colours of the `indices` in a file's palette, or none if they are all grey."""
    used = np.flatnonzero(np.bincount(indices.ravel())).tolist()
    colors = {index: _checked(palette[index, :3]) for index in used}
    # Greys would tint nothing, and are what a library gives a palette that nobody chose.
    return colors if any(len(set(color)) > 1 for color in colors.values()) else {}


def tiff_palette(colormap: np.ndarray) -> np.ndarray:
    """Return a TIFF's rows of red, green and blue as a palette."""
    # The standard asks for 16 bits an entry, but some writers store 8.
    colors = colormap.T >> 8 if colormap.max() > 255 else colormap.T
    return np.column_stack([colors, np.full(len(colors), 255)]).astype(np.uint8)


def _checked(color: Color | np.ndarray) -> Color:
    if np.shape(color) != (3,) or not all(
        isinstance(part, numbers.Integral) and 0 <= int(part) <= 255 for part in color
    ):
        raise InputError(f"colors must be three whole numbers from 0 to 255; got {color!r}")
    return int(color[0]), int(color[1]), int(color[2])


def _default_color(label: int) -> Color:
    if 0 <= label < len(_FIRST_COLORS):
        return _FIRST_COLORS[label]
    # Lightness varies too, for readers who can't go by hue.
    lightness = (0.35, 0.55, 0.75)[label % 3]
    red, green, blue = colorsys.hls_to_rgb(label * _GOLDEN_STEP % 1, lightness, 0.7)
    return round(255 * red), round(255 * green), round(255 * blue)
