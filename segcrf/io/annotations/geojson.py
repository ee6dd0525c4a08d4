"""Writing the outlines of objects as GeoJSON, which QGIS and QuPath read."""

import json
import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from segcrf.base.errors import InputError, keyword, warn
from segcrf.io.annotations.outlines import Polygon, object_masks, polygons
from segcrf.io.formats.geotiff import Affine, on_map
from segcrf.io.outputs.atomic import PathLike, write_text
from segcrf.io.palette import label_colors
from segcrf.io.placement import Placement

_IN_PIXELS: Affine = (1, 0, 0, 0, 1, 0)
_LONGEST_SIDE = 16  # pixels


def write_geojson(
    path: PathLike,
    ids: np.ndarray,
    rows: Iterable[Mapping[str, Any]],
    placement: Placement,
    class_names: Mapping[int, str],
    lonlat: bool,
) -> None:
    """Write a feature for each object, with its row of the table as properties.

    On a map, coordinates are in its own system, which the ``crs`` member of the 2008 specification
    names for GDAL. With `lonlat`, or if the system has no code, they are those of RFC 7946.
    """
    collection: dict[str, Any] = {"type": "FeatureCollection"}
    transform, crs = placement.transform, placement.crs
    if lonlat and not (transform and crs):
        raise InputError(f"{keyword('lonlat', True)} needs a map that names its coordinate system")
    if transform and crs and not lonlat and (code := crs.to_epsg()):
        collection["crs"] = {
            "type": "name",
            "properties": {"name": f"urn:ogc:def:crs:EPSG::{code}"},
        }
    elif transform and crs and (crs.is_projected or crs.is_geographic):
        lonlat = True
    elif transform:
        warn("the map names no coordinate system on the earth, so neither do its outlines")
    elif placement.geo_tags:
        warn("the image is placed by control points, not by a transform: outlines are in pixels")
    outlines = (polygons(mask, window) for mask, window in object_masks(ids))
    if lonlat:
        outlines = ([list(map(_subdivided, piece)) for piece in pieces] for pieces in outlines)
    geometries = [_geometry(pieces, transform or _IN_PIXELS) for pieces in outlines]
    if lonlat and geometries:
        from rasterio.warp import transform_geom

        geometries = transform_geom(crs, "OGC:CRS84", geometries)
    collection["features"] = []
    for geometry, row in zip(geometries, rows, strict=True):
        properties = {name: None if _is_nan(value) else value for name, value in row.items()}
        properties |= {} if transform else _for_qupath(properties, class_names)
        collection["features"].append(
            {"type": "Feature", "geometry": geometry, "properties": properties}
        )
    write_text(path, json.dumps(collection, separators=(",", ":")))


def _for_qupath(row: Mapping[str, Any], class_names: Mapping[int, str]) -> dict[str, Any]:
    """Return the only properties that QuPath shows. Its measurements are numbers."""
    ((class_id, color),) = label_colors([row["class"]]).items()
    numbers = {name: float(value) for name, value in row.items() if isinstance(value, int | float)}
    return {
        "objectType": "detection",
        "classification": {"name": class_names[class_id], "color": color},
        "measurements": numbers,
    }


def _subdivided(ring: np.ndarray) -> np.ndarray:
    """Return a ring with no long side, which another projection would have to bend."""
    sides = np.roll(ring, -1, axis=0) - ring
    counts = -(-np.abs(sides).max(axis=1) // _LONGEST_SIDE)
    side = np.repeat(np.arange(len(ring)), counts)
    steps = np.arange(len(side)) - (np.cumsum(counts) - counts)[side]
    return ring[side] + np.sign(sides[side]) * _LONGEST_SIDE * steps[:, np.newaxis]


def _geometry(pieces: list[Polygon], transform: Affine) -> dict[str, Any]:
    # Outer rings must run anticlockwise, and a map whose rows go south mirrors them.
    a, b, _, d, e, _ = transform
    order = 1 if a * e > b * d else -1
    shapes = [
        [on_map(np.vstack([ring, ring[0]]), transform)[::order].tolist() for ring in piece]
        for piece in pieces
    ]
    if len(shapes) == 1:
        return {"type": "Polygon", "coordinates": shapes[0]}
    return {"type": "MultiPolygon", "coordinates": shapes}


def _is_nan(value: Any) -> bool:
    return isinstance(value, float) and math.isnan(value)
