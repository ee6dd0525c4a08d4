"""Reading the features of GeoJSON: on a map, or in pixels as QuPath writes them."""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from segcrf.base.errors import InputError, keyword
from segcrf.base.windows import Shape
from segcrf.io.annotations.drawings import (
    Drawing,
    Entry,
    Label,
    label_of,
    line_layer,
    member,
    points_of,
    polygon_layer,
)
from segcrf.io.annotations.hints_file import Layer
from segcrf.io.formats.geotiff import Affine, on_map
from segcrf.io.placement import Placement

_CLASS_PROPERTIES = ("class", "classification", "classid", "classname", "category", "label")
# They number features, or are QuPath's own.
_NO_CLASS = ("id", "fid", "objectid", "objecttype", "islocked", "measurements", "color")


def read_features(file: Path, features: list[Any], crs: Any, wanted: str | None) -> Drawing:
    """Return the drawing of a file's features. The property `wanted` holds their class."""
    rows = [member(each, "properties") or {} for each in features]
    titles = {re.sub(r"[\W_]", "", title.lower()): title for row in rows for title in row}
    column, entries = _class_property(titles, wanted), []
    names: dict[Label, str] = {}
    for number, (feature, row) in enumerate(zip(features, rows, strict=True), 1):
        value = member(row, column) if column else None
        label = label_of(member(value, "name") if isinstance(value, dict) else value)
        name = member(row, titles.get("classname", ""))
        if name and isinstance(label, int):
            names[label] = str(name)
        entries.append(Entry(f"feature {number}", label, member(feature, "geometry")))
    draw = partial(_draw, member(member(crs, "properties"), "name"))
    return Drawing(
        file, "GeoJSON", str(file.absolute().with_suffix("")), entries, draw, None, names
    )


def _class_property(titles: Mapping[str, str], wanted: str | None) -> str | None:
    if wanted in titles.values() or wanted == "none":
        return wanted
    known = [titles[name] for name in _CLASS_PROPERTIES if name in titles]
    others = [title for name, title in titles.items() if name not in _NO_CLASS]
    if not others or (wanted is None and (known or len(others) == 1)):
        return next(iter(known + others), None)
    raise InputError(
        f"say which property holds the class, with {keyword('class_property')}: one of "
        f"{', '.join(others)}, or none"
    )


def _draw(crs: str | None, raw: Any, shape: Shape, placement: Placement) -> Iterator[Layer]:
    if raw is None:  # a feature may have no place
        return
    if (kind := raw["type"]) == "GeometryCollection":
        for part in raw["geometries"]:
            yield from _draw(crs, part, shape, placement)
        return
    parts = raw["coordinates"] if kind.startswith("Multi") else [raw["coordinates"]]
    in_pixels = partial(_in_pixels, crs, shape, placement)
    if kind.endswith("Polygon"):
        rings = [in_pixels(points_of(ring, 3)) for part in parts for ring in part]
        yield from polygon_layer(rings, shape)
    elif kind.endswith(("Point", "LineString")):
        for part in parts:
            yield from line_layer(in_pixels(points_of(np.atleast_2d(part))), shape)
    else:
        raise InputError(f"{kind!r} is no type of geometry")


def _in_pixels(crs: Any, shape: Shape, placement: Placement, points: np.ndarray) -> np.ndarray:
    """On a map, a file that names no system has longitudes and latitudes, if they can be."""
    if (transform := placement.transform) is None:
        if crs:
            raise InputError("it lies on a map, but the image has no position")
        return points
    crs = crs or ("OGC:CRS84" if (np.abs(points) <= (180, 90)).all() else None)
    if crs and placement.crs:
        from rasterio import warp

        system, least, most = _footprint(crs, placement.crs, transform, shape)
        if (points < least).all(axis=0).any() or (points > most).all(axis=0).any():
            return np.full_like(points, -1)  # far from its zone, a projection is undefined
        points = np.transpose(warp.transform(system, placement.crs, *points.T))
    inverse = np.linalg.inv(np.reshape([*transform, 0, 0, 1], (3, 3)))
    return on_map(points, tuple(inverse[:2].ravel())).round(6)


@lru_cache(16)
def _footprint(name: str, crs: Any, transform: Affine, shape: Shape) -> tuple[Any, Any, Any]:
    """Return the coordinate system of a `name`, and the bounds in it of an image on a map."""
    from rasterio import CRS, warp

    system = CRS.from_user_input(name)
    corners = on_map(np.array([(0, 0), (0, 1), (1, 0), (1, 1)]) * shape[::-1], transform)
    west, south, east, north = warp.transform_bounds(crs, system, *corners.min(0), *corners.max(0))
    west, east = (west, east) if west < east else (-np.inf, np.inf)  # across the date line
    return system, (west, south), (east, north)
