"""Writing the outlines of objects as GeoJSON, which QGIS and QuPath read."""

import json
import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from segcrf.base.errors import warn
from segcrf.io.annotations.outlines import Polygon, object_masks, polygons
from segcrf.io.formats.geotiff import Affine, on_map
from segcrf.io.outputs.atomic import PathLike, write_text
from segcrf.io.placement import Placement

_IN_PIXELS: Affine = (1, 0, 0, 0, 1, 0)


def write_geojson(
    path: PathLike, ids: np.ndarray, rows: Iterable[Mapping[str, Any]], placement: Placement
) -> None:
    """Write a feature for each object, with its row of the table as properties.

    Coordinates are in the map's own system, since another would need a library of projections.
    The ``crs`` member of the 2008 specification names it, and GDAL reads that.
    """
    collection: dict[str, Any] = {"type": "FeatureCollection"}
    if placement.transform is not None and (code := placement.crs and placement.crs.to_epsg()):
        name = f"urn:ogc:def:crs:EPSG::{code}"
        collection["crs"] = {"type": "name", "properties": {"name": name}}
    elif placement.transform is not None:
        warn("GeoJSON can't name a coordinate system with no EPSG code: assign the image's to it")
    elif placement.geo_tags:
        warn("the image is placed by control points, not by a transform: outlines are in pixels")
    collection["features"] = [
        {
            "type": "Feature",
            "geometry": _geometry(polygons(mask, window), placement.transform or _IN_PIXELS),
            "properties": {name: None if _is_nan(value) else value for name, value in row.items()},
        }
        for (mask, window), row in zip(object_masks(ids), rows, strict=True)
    ]
    write_text(path, json.dumps(collection, separators=(",", ":")))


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
