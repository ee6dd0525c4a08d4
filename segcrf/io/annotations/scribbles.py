"""Reading scribbles, however they were saved: as class ids, or as strokes of colour."""

import colorsys
from dataclasses import dataclass, field

import numpy as np

from segcrf.base.checks import integer_array
from segcrf.base.errors import InputError, warn
from segcrf.io.annotations.painted import HOW_TO_SAVE, is_copy_of, is_crisp, painted_strokes
from segcrf.io.formats.choice import read_raster
from segcrf.io.formats.reading import reading
from segcrf.io.image_file import ImageFile, as_image, grid_shape, placement_of, require_same_size
from segcrf.io.labels import stored_values
from segcrf.io.outputs.atomic import PathLike
from segcrf.io.palette import Color, palette_colors
from segcrf.io.raster import Raster, on_axes_of

_OBJECT, _BACKGROUND = 1, 2
# Hues, as fractions of the colour circle, and how far a green or a red may be from its own.
_GREEN_HUE, _GREEN_REACH = 1 / 3, 0.13
_RED_HUE, _RED_REACH = 0.0, 0.075
# Below this saturation a colour counts as a grey, whose hue means nothing.
_LEAST_SATURATION = 0.25


@dataclass(frozen=True, eq=False)
class Scribbles:
    """The class id of each pixel, 0 if unmarked, and the colour of each class that has one."""

    ids: np.ndarray = field(repr=False)
    colors: dict[int, Color]


def read_scribbles(path: PathLike, image: ImageFile, *, beside_box: bool = False) -> Scribbles:
    """Read the scribbles that were made for `image`.

    An id image or a palette file keeps its ids. Strokes of colour, on a transparent, black or
    white layer or on a copy of the image, are numbered from 1 by hue. With `beside_box`, green
    strokes become 1 (object) and red ones 2 (background).
    """
    with reading(path, "a scribble image") as file:
        raster = on_axes_of(read_raster(file), placement_of(image))
        is_bare_grid = raster.channel_axis == "auto" and raster.samples.shape == grid_shape(image)
        values = raster.samples if is_bare_grid else stored_values(raster)
        shape = grid_shape(as_image(raster)) if values is None else values.shape
        require_same_size(shape, grid_shape(image), "the scribbles are")
        if values is not None and _holds_ids(values, raster, image):
            scribbles = _stored_ids(values, raster.palette)
            needs_colors = bool(scribbles.colors) and max(scribbles.colors) > _BACKGROUND
        else:
            scribbles = _numbered_by_hue(*painted_strokes(as_image(raster), image, raster.is_lossy))
            needs_colors = True
        if not scribbles.ids.any():
            raise InputError(f"no strokes were found: {HOW_TO_SAVE}")
        if beside_box and needs_colors:
            return _renumbered(scribbles, {i: _side(c) for i, c in scribbles.colors.items()})
    if beside_box and _is_near(scribbles.colors.get(_OBJECT, (0, 0, 0)), _RED_HUE, _RED_REACH):
        warn(f"the red strokes of {path} have palette index 1, so they mark the object")
    return scribbles


def _holds_ids(values: np.ndarray, raster: Raster, image: ImageFile) -> bool:
    """Whether a file of one channel holds ids, and isn't a painting in greys or palette colours."""
    # Editors paint on flat pictures of 8 bits.
    if values.ndim != 2 or values.dtype != np.uint8:
        return True
    if raster.is_lossy or not is_crisp(values):
        return False
    layer = as_image(raster)
    if layer.mask is not None:
        return np.array_equal(layer.mask, values > 0)
    commonest = np.bincount(values.ravel()).argmax()
    color = set(
        np.ravel(layer.pixels[np.unravel_index((values == commonest).argmax(), values.shape)])
    )
    is_blank_paper = commonest != 0 and color in ({0}, {255})
    return not is_blank_paper and not is_copy_of(layer, image)


def _stored_ids(values: np.ndarray, palette: np.ndarray | None) -> Scribbles:
    ids = integer_array(np.ascontiguousarray(values), "scribbles")
    return Scribbles(ids, {} if palette is None else palette_colors(palette, ids[ids > 0]))


def _numbered_by_hue(ids: np.ndarray, colors: list[Color]) -> Scribbles:
    """Number the colours from green through red to blue, then the greys from dark to light.

    So the same brushes give the same ids in every file, and green and red alone are 1 and 2.
    """

    def rank(label: int) -> tuple[bool, float]:
        hue, saturation, value = colorsys.rgb_to_hsv(*colors[label - 1])
        is_grey = saturation < _LEAST_SATURATION
        return is_grey, value if is_grey else (_GREEN_HUE + _GREEN_REACH - hue) % 1

    found = Scribbles(ids, dict(enumerate(colors, 1)))
    return _renumbered(
        found, {old: new for new, old in enumerate(sorted(found.colors, key=rank), 1)}
    )


def _renumbered(scribbles: Scribbles, new_ids: dict[int, int]) -> Scribbles:
    table = np.zeros(max(new_ids, default=0) + 1, scribbles.ids.dtype)
    table[list(new_ids)] = list(new_ids.values())
    colors = {new_ids[label]: color for label, color in scribbles.colors.items()}
    return Scribbles(table[scribbles.ids], dict(sorted(colors.items())))


def _side(color: Color) -> int:
    """Return what a stroke of this colour means beside a box."""
    if _is_near(color, _GREEN_HUE, _GREEN_REACH):
        return _OBJECT
    if _is_near(color, _RED_HUE, _RED_REACH):
        return _BACKGROUND
    raise InputError(
        "beside a box, strokes must be green (or id 1) for the object and red (or id 2) for the "
        f"background, but some have the colour {color}"
    )


def _is_near(color: Color, hue: float, reach: float) -> bool:
    own_hue, saturation, _ = colorsys.rgb_to_hsv(*color)
    return saturation >= _LEAST_SATURATION and abs((own_hue - hue + 0.5) % 1 - 0.5) <= reach
