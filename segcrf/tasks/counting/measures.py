"""The table of objects. Its columns follow scikit-image's ``regionprops_table``."""

import itertools
import math
from collections import Counter
from collections.abc import Callable

import numpy as np

from segcrf.energy.neighbours import edge_ends, offsets
from segcrf.io.ground import Ground

Table = dict[str, np.ndarray]
# What some float values of a channel, given by its number, stand for.
Calibration = Callable[[np.ndarray, int], np.ndarray]

# The length that a pixel of an object's border stands for, by 2 × its straight neighbours on that
# border + 10 × its diagonal ones (Benkrid, Crookes and Benkrid 2000).
_BORDER_LENGTHS = np.zeros(49)
_BORDER_LENGTHS[[4, 6, 14, 16, 24, 26]] = 1
_BORDER_LENGTHS[[20, 32]] = math.sqrt(2)
_BORDER_LENGTHS[[12, 22]] = (1 + math.sqrt(2)) / 2


def measure(
    ids: np.ndarray,
    classes: np.ndarray,
    pixels: np.ndarray | None,
    spacing: np.ndarray,
    valid: np.ndarray | None,
    ground: Ground | None = None,
    calibration: Calibration | None = None,
) -> Table:
    """Measure the objects 1 to N of `ids`. An axis whose `spacing` is inf is time, not space.

    On a `ground`, each pixel has its own area, and each object the metric at its centroid.
    """
    places = np.nonzero(ids)
    order = np.argsort(ids[places], kind="stable")
    # With each object's pixels in a row, a ufunc's `reduceat` measures all objects in one call.
    places = tuple(along[order] for along in places)
    counts = np.bincount(ids[places])[1:]
    starts = np.cumsum(counts) - counts
    in_space = np.isfinite(spacing)
    sizes = spacing[in_space]
    points = np.transpose(places)[:, in_space]
    centroids = np.add.reduceat(points, starts) / counts[:, np.newaxis]
    bounds = np.hstack(
        [np.minimum.reduceat(points, starts), np.maximum.reduceat(points, starts) + 1]
    )
    # A step d of pixels is the step d @ `frames` in the table's unit.
    extent, frames = counts * math.prod(sizes), np.diag(sizes)[np.newaxis]
    if ground is not None:
        extent = np.add.reduceat(ground.areas(points), starts)
        frames = np.linalg.cholesky(ground.metrics(centroids))

    table = {"label": np.arange(1, len(counts) + 1), "class": classes[places][starts].astype(int)}
    if not in_space[0]:
        table["frame"] = places[0][starts]
    table |= {"num_pixels": counts, "area" if len(sizes) == 2 else "volume": extent}
    table |= _numbered("centroid", centroids * sizes) | _numbered("bbox", bounds)
    table["on_edge"] = np.logical_or.reduceat(_rim(ids.shape, in_space, valid)[places], starts)
    moments = _covariances(points - np.repeat(centroids, counts, axis=0), starts, counts)
    table |= _ellipse(frames.swapaxes(1, 2) @ moments @ frames, extent)
    if len(sizes) == 2:
        table |= _perimeters(ids, frames, extent)
    if pixels is not None:
        table |= _intensities(pixels[places], starts, counts, calibration)
    return table


def measure_classes(
    classes: np.ndarray,
    valid: np.ndarray | None,
    spacing: np.ndarray,
    ground: Ground | None,
    found: Table,
) -> Table:
    """Measure all the pixels of each class in each frame, and count the objects `found` of it."""
    counted = np.ones(classes.shape, bool) if valid is None else valid
    sizes, has_frames = spacing[np.isfinite(spacing)], np.isinf(spacing[0])
    frames = zip(classes, counted, strict=True) if has_frames else [(classes, counted)]
    rows = []
    for frame, (labels, kept) in enumerate(frames):
        names, numbers = np.unique(labels[kept], return_counts=True)
        extents = numbers * math.prod(sizes)
        if ground is not None:
            extents = np.bincount(
                np.searchsorted(names, labels[kept]), ground.areas(np.argwhere(kept))
            )
        own = Counter(found["class"][found["frame"] == frame] if has_frames else found["class"])
        rows += [
            (int(name), frame, own[name], number, extent, extent / extents.sum())
            for name, number, extent in zip(names, numbers, extents, strict=True)
        ]
    header = (
        "class",
        "frame",
        "objects",
        "num_pixels",
        "area" if len(sizes) == 2 else "volume",
        "share",
    )
    columns = {name: np.array([row[index] for row in rows]) for index, name in enumerate(header)}
    return {name: column for name, column in columns.items() if has_frames or name != "frame"}


def _numbered(name: str, columns: np.ndarray) -> Table:
    return {f"{name}-{index}": column.copy() for index, column in enumerate(columns.T)}


def _rim(shape: tuple[int, ...], in_space: np.ndarray, valid: np.ndarray | None) -> np.ndarray:
    """Return True beside the image's edge or a masked pixel, where an object may be cut off."""
    from scipy import ndimage

    # A single slice is no reason to doubt every object in it.
    reach = [
        3 if spatial and length > 1 else 1 for spatial, length in zip(in_space, shape, strict=True)
    ]
    unseen = np.zeros(shape, bool) if valid is None else ~valid
    return ndimage.maximum_filter(unseen, reach, mode="constant", cval=True)


def _covariances(centred: np.ndarray, starts: np.ndarray, counts: np.ndarray) -> np.ndarray:
    ndim = centred.shape[1]
    covariances = np.empty((len(counts), ndim, ndim))
    for i, j in itertools.combinations_with_replacement(range(ndim), 2):
        moment = np.add.reduceat(centred[:, i] * centred[:, j], starts) / counts
        covariances[:, i, j] = covariances[:, j, i] = moment
    return covariances


def _ellipse(covariances: np.ndarray, extent: np.ndarray) -> Table:
    """Measure the ball of each object's size, and the ellipsoid with its second moments."""
    ndim = covariances.shape[1]
    least, *_, most = np.maximum(np.linalg.eigvalsh(covariances), 0).T
    # Along a half-axis of length a, a solid ellipsoid has a variance of a² / (ndim + 2).
    table = {
        "equivalent_diameter": (2 * ndim * extent / math.pi) ** (1 / ndim),
        "axis_major_length": 2 * np.sqrt((ndim + 2) * most),
        "axis_minor_length": 2 * np.sqrt((ndim + 2) * least),
    }
    if ndim == 2:
        table["eccentricity"] = np.sqrt((most - least) / np.where(most > 0, most, 1))
    return table


def _perimeters(ids: np.ndarray, frames: np.ndarray, extent: np.ndarray) -> Table:
    """Measure outlines, those of holes too, in both of scikit-image's ways."""
    planes = np.pad(ids.reshape(-1, *ids.shape[-2:]), ((0, 0), (1, 1), (1, 1)))
    steps, size = offsets(2, 2), len(extent) + 1
    crossings = np.empty((size, len(steps)))
    border = np.zeros_like(planes)
    for index, step in enumerate(steps):
        ends = [(slice(None), *end) for end in edge_ends(step)]
        crossed = planes[ends[0]] != planes[ends[1]]
        crossings[:, index] = sum(np.bincount(planes[end][crossed], minlength=size) for end in ends)
        for end in ends if 0 in step else ():
            np.copyto(border[end], planes[end], where=crossed)
    frame, row, column = np.nonzero(border)
    own = border[frame, row, column]
    codes = sum(
        (border[frame, row + way * down, column + way * across] == own)
        * (10 if down and across else 2)
        for down, across in steps
        for way in (1, -1)
    )
    traced = np.bincount(own, _BORDER_LENGTHS[codes], size)[1:]
    crofton, in_pixels = (_crofton(crossings[1:], each) for each in (frames, np.eye(2)[np.newaxis]))
    return {
        "perimeter": traced * crofton / in_pixels,  # the tracing itself knows only square pixels
        "perimeter_crofton": crofton,
        "circularity": np.minimum(4 * math.pi * extent / crofton**2, 1),
    }


def _crofton(crossings: np.ndarray, frames: np.ndarray) -> np.ndarray:
    """Return the length of each outline from how often lines along four `offsets` cross it.

    By Crofton's formula, a length is half of Σ crossings · gap between lines · angle, where the
    angle is the share of all directions for which one direction stands.
    """
    steps = np.array(offsets(2, 2)) @ frames
    gaps = np.linalg.det(frames)[:, np.newaxis] / np.linalg.norm(steps, axis=-1)
    directions = np.arctan2(steps[..., 0], steps[..., 1])
    turns = (directions[:, np.newaxis] - directions[..., np.newaxis]) % math.pi
    _, to_next, _, to_last = np.moveaxis(np.sort(turns, axis=-1), -1, 0)
    return (crossings * gaps * (to_next + math.pi - to_last) / 4).sum(axis=-1)


def _intensities(
    values: np.ndarray, starts: np.ndarray, counts: np.ndarray, calibration: Calibration | None
) -> Table:
    """Summarise each channel over each object's finite pixels; NaN if it has none."""
    table: Table = {}
    for index, channel in enumerate(values.T):
        known = channel.astype(np.float64)
        known = known if calibration is None else calibration(known, index)
        finite = np.isfinite(known)
        known[~finite] = np.nan
        total = np.add.reduceat(np.nan_to_num(known), starts)
        with np.errstate(invalid="ignore"):
            used = np.add.reduceat(finite, starts, dtype=np.int64)
            mean = total / used
            squares = np.nan_to_num(known - np.repeat(mean, counts)) ** 2
            spread = np.sqrt(np.add.reduceat(squares, starts) / used)
        suffix = f"-{index}" if values.shape[1] > 1 else ""
        table |= {
            f"intensity_mean{suffix}": mean,
            f"intensity_std{suffix}": spread,
            f"intensity_min{suffix}": np.fmin.reduceat(known, starts),
            f"intensity_max{suffix}": np.fmax.reduceat(known, starts),
            f"intensity_sum{suffix}": np.where(used > 0, total, np.nan),
        }
    return table
