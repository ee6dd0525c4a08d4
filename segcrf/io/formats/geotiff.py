"""GeoTIFF's tags, which are carried as they are, and the few things that segcrf reads in them."""

from typing import Any, TypeAlias

import numpy as np

GeoTags: TypeAlias = tuple[tuple[int, int, int, Any, bool], ...]
Affine: TypeAlias = tuple[float, float, float, float, float, float]

PIXEL_SCALE, _TIE_POINTS, _MATRIX, _KEYS, _POLYNOMIALS = 33550, 33922, 34264, 34735, 50844
# The other two are the keys' tables of values.
GEO_TAGS = (PIXEL_SCALE, _TIE_POINTS, _MATRIX, _KEYS, 34736, 34737, _POLYNOMIALS)
_SHORT, _DOUBLE = 3, 12
_MODEL, _RASTER, _GEOGRAPHIC_CRS, _PROJECTED_CRS, _LINEAR_UNIT = 1024, 1025, 2048, 3072, 3076
_PROJECTED, _GEOGRAPHIC = 1, 2
_PIXEL_IS_AREA, _PIXEL_IS_POINT = 1, 2
_USER_DEFINED = 32767
_LINEAR_UNITS = {9001: "m", 9002: "ft", 9003: "us-ft", 9036: "km"}


def map_transform(tags: GeoTags) -> Affine | None:
    """Return the affine from the corners of pixels to the map; None for control points alone."""
    values = {code: value for code, _, _, value, _ in tags}
    if PIXEL_SCALE in values and _TIE_POINTS in values:
        (width, height), (column, row, _, x, y) = values[PIXEL_SCALE][:2], values[_TIE_POINTS][:5]
        a, b, c, d, e, f = width, 0.0, x - column * width, 0.0, -height, y + row * height
    elif _MATRIX in values:
        a, b, _, c, d, e, _, f = values[_MATRIX][:8]
    else:
        return None
    if _keys(tags).get(_RASTER) == _PIXEL_IS_POINT:
        c, f = c - (a + b) / 2, f - (d + e) / 2
    return a, b, c, d, e, f


def moved_tags(tags: GeoTags, row: int, column: int) -> GeoTags:
    """Return the tags of the part of an image that starts at a pixel."""

    def moved(code: int, values: Any) -> Any:
        if code not in (_TIE_POINTS, _MATRIX, _POLYNOMIALS):
            return values
        numbers = np.array(values, float)
        if code == _TIE_POINTS:
            numbers.reshape(-1, 6)[:, :2] -= column, row
        elif code == _MATRIX:
            numbers[3::4] += numbers.reshape(4, 4)[:, :2] @ (column, row)
        else:
            numbers[2:4] -= row, column
        return tuple(numbers.tolist())

    return tuple((code, kind, n, moved(code, values), once) for code, kind, n, values, once in tags)


def map_crs(tags: GeoTags) -> str | None:
    keys = _keys(tags)
    code = keys.get(_GEOGRAPHIC_CRS if keys.get(_MODEL) == _GEOGRAPHIC else _PROJECTED_CRS)
    return None if code in (None, 0, _USER_DEFINED) else f"EPSG:{code}"


def map_unit(tags: GeoTags) -> str | None:
    keys = _keys(tags)
    if keys.get(_MODEL) == _GEOGRAPHIC:
        return "degree"
    return _LINEAR_UNITS.get(keys.get(_LINEAR_UNIT, 0))


def geo_tags_for(transform: Affine, epsg: int, is_geographic: bool) -> GeoTags:
    """Return the tags that `map_transform` and `map_crs` would read back."""
    a, b, c, d, e, f = transform
    matrix = (a, b, 0.0, c, d, e, 0.0, f, *[0.0] * 7, 1.0)
    keys = {
        _MODEL: _GEOGRAPHIC if is_geographic else _PROJECTED,
        _RASTER: _PIXEL_IS_AREA,
        _GEOGRAPHIC_CRS if is_geographic else _PROJECTED_CRS: epsg,
    }
    directory = (1, 1, 0, len(keys), *(n for key in keys for n in (key, 0, 1, keys[key])))
    return (_MATRIX, _DOUBLE, 16, matrix, True), (_KEYS, _SHORT, len(directory), directory, True)


def _keys(tags: GeoTags) -> dict[int, int]:
    """After a header, the directory has four numbers a key: its id, two more, and its value."""
    directory = next((value for code, _, _, value, _ in tags if code == _KEYS), ())
    return dict(zip(directory[4::4], directory[7::4], strict=False))
