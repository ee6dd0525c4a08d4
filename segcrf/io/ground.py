"""The size and shape of a map's pixels on the ground, which its projection distorts."""

import re
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import scipy  # which loads `ndimage` only when it is used

from segcrf.base.windows import Shape
from segcrf.io.formats.geotiff import GeoTags, decoded, on_map

_NODES = 65  # along each axis: on a map of the whole earth, areas between them are right to 0.1%
_ELLIPSOID = re.compile(r'(?:SPHEROID|ELLIPSOID)\["[^"]*",([\d.]+),([\d.]+)')
# From a pixel's centre to the middle of its bottom, top, right and left sides, as (x, y).
_SIDES = np.array([[0, 0.5], [0, -0.5], [0.5, 0], [-0.5, 0]])


@dataclass(frozen=True, eq=False)
class Ground:
    """The metric tensor G of a grid of `shape`, at evenly spread `nodes` of shape (m, n, 2, 2).

    A step d of (rows, columns) has the length √(dᵀ G d), and a pixel has the area √(det G).
    """

    shape: Shape
    nodes: np.ndarray

    def metrics(self, points: np.ndarray) -> np.ndarray:
        """Return G at each (row, column)."""
        parts = [self._between(self.nodes[..., i, j], points) for i, j in np.ndindex(2, 2)]
        return np.stack(parts, axis=-1).reshape(-1, 2, 2)

    def areas(self, points: np.ndarray) -> np.ndarray:
        """Return the area of the pixel at each (row, column)."""
        return self._between(np.sqrt(np.linalg.det(self.nodes)), points)

    def _between(self, values: np.ndarray, points: np.ndarray) -> np.ndarray:
        steps = (np.array(values.shape) - 1) / np.maximum(np.array(self.shape) - 1, 1)
        return scipy.ndimage.map_coordinates(values, (points * steps).T, order=1, mode="nearest")


@lru_cache(4)
def ground_of(tags: GeoTags, shape: Shape) -> Ground | None:
    """Measure a map on its own ellipsoid, in metres; None if it doesn't lie on one."""
    crs, transform = (decoded(tags)[name] for name in ("crs", "transform"))
    if not (transform and crs and (found := _ELLIPSOID.search(crs.to_wkt()))):
        return None
    rows, columns = (np.linspace(0.5, side - 0.5, min(side, _NODES)) for side in shape)
    sides = np.stack(np.meshgrid(columns, rows), axis=-1)[..., np.newaxis, :] + _SIDES
    radius, inverse_flattening = found[1], float(found[2])
    space = f"+proj=geocent +a={radius} +f={inverse_flattening and 1 / inverse_flattening}"
    points = _in_space(on_map(sides.reshape(-1, 2), transform[:6]), crs, space)
    points = points.reshape(*sides.shape[:-1], 3)
    steps = points[..., ::2, :] - points[..., 1::2, :]
    nodes = steps @ steps.swapaxes(-1, -2)
    # A satellite's view, or a map of the whole earth, has corners that are nowhere.
    is_nowhere = np.isnan(nodes).any(axis=(2, 3))
    if is_nowhere.all():
        return None
    nearest = scipy.ndimage.distance_transform_edt(is_nowhere, None, False, True)
    return Ground(shape, nodes[tuple(nearest)])


def _in_space(points: np.ndarray, crs: object, space: str) -> np.ndarray:
    """Return the (x, y, z) of rows of (x, y) on a map, or NaN. One point off it fails them all."""
    from rasterio.warp import transform

    try:
        found = np.transpose(transform(crs, space, *points.T, np.zeros(len(points))))
    except Exception:  # GDAL's errors have no public type
        if len(points) <= len(_SIDES):
            return np.full((len(points), 3), np.nan)
        return np.concatenate([_in_space(half, crs, space) for half in np.array_split(points, 2)])
    return np.where(np.isfinite(found), found, np.nan)
