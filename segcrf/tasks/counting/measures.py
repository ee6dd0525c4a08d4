"""The table of objects. Its columns follow scikit-image's ``regionprops_table``."""

import itertools
import math

import numpy as np

from segcrf.energy.neighbours import edge_ends, offsets

Table = dict[str, np.ndarray]


def measure(
    ids: np.ndarray,
    classes: np.ndarray,
    pixels: np.ndarray | None,
    spacing: np.ndarray,
    valid: np.ndarray | None,
) -> Table:
    """Measure the objects 1 to N of `ids`. An axis whose `spacing` is inf is time, not space."""
    places = np.nonzero(ids)
    order = np.argsort(ids[places], kind="stable")
    # With each object's pixels in a row, a ufunc's `reduceat` measures all objects in one call.
    places = tuple(along[order] for along in places)
    counts = np.bincount(ids[places])[1:]
    starts = np.cumsum(counts) - counts
    in_space = np.isfinite(spacing)
    sizes = spacing[in_space]
    points = np.transpose(places)[:, in_space]
    extent = counts * math.prod(sizes)
    centroids = np.add.reduceat(points, starts) / counts[:, np.newaxis]
    bounds = np.hstack(
        [np.minimum.reduceat(points, starts), np.maximum.reduceat(points, starts) + 1]
    )

    table = {"label": np.arange(1, len(counts) + 1), "class": classes[places][starts].astype(int)}
    if not in_space[0]:
        table["frame"] = places[0][starts]
    table |= {"num_pixels": counts, "area" if len(sizes) == 2 else "volume": extent}
    table |= _numbered("centroid", centroids * sizes) | _numbered("bbox", bounds)
    table["on_edge"] = np.logical_or.reduceat(_rim(ids.shape, in_space, valid)[places], starts)
    table |= _ellipse(
        (points - np.repeat(centroids, counts, axis=0)) * sizes, starts, counts, extent
    )
    if len(sizes) == 2:
        table["perimeter"] = _perimeters(ids, sizes, len(counts))
        table["circularity"] = np.minimum(4 * math.pi * extent / table["perimeter"] ** 2, 1)
    if pixels is not None:
        table |= _intensities(pixels[places], starts, counts)
    return table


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


def _ellipse(
    centred: np.ndarray, starts: np.ndarray, counts: np.ndarray, extent: np.ndarray
) -> Table:
    """Measure the ball of each object's size, and the ellipsoid with its second moments."""
    ndim = centred.shape[1]
    covariances = np.empty((len(counts), ndim, ndim))
    for i, j in itertools.combinations_with_replacement(range(ndim), 2):
        moment = np.add.reduceat(centred[:, i] * centred[:, j], starts) / counts
        covariances[:, i, j] = covariances[:, j, i] = moment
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


def _perimeters(ids: np.ndarray, sizes: np.ndarray, count: int) -> np.ndarray:
    """Measure outlines, those of holes too, by how often lines in four directions cross them.

    By Crofton's formula, a length is half of Σ crossings · gap between lines · angle, where the
    angle is the share of all directions for which one direction stands.
    """
    planes = np.pad(ids.reshape(-1, *ids.shape[-2:]), ((0, 0), (1, 1), (1, 1)))
    diagonal = math.atan2(*sizes)
    angles: dict[tuple[int, ...], float] = {(0, 1): diagonal, (1, 0): math.pi / 2 - diagonal}
    lengths = np.zeros(count + 1)
    for offset in offsets(2, 2):
        here, there = (planes[:, *end] for end in edge_ends(offset))
        crossed = here != there
        crossings = np.bincount(np.append(here[crossed], there[crossed]), minlength=count + 1)
        gap = math.prod(sizes) / math.hypot(*(sizes * offset))
        lengths += crossings * gap * angles.get(offset, math.pi / 4) / 2
    return lengths[1:]


def _intensities(values: np.ndarray, starts: np.ndarray, counts: np.ndarray) -> Table:
    """Summarise each channel over each object's finite pixels; NaN if it has none."""
    table: Table = {}
    for index, channel in enumerate(values.T):
        finite = np.isfinite(channel)
        known = np.where(finite, channel.astype(np.float64), np.nan)
        with np.errstate(invalid="ignore"):
            used = np.add.reduceat(finite, starts, dtype=np.int64)
            mean = np.add.reduceat(np.nan_to_num(known), starts) / used
            squares = np.nan_to_num(known - np.repeat(mean, counts)) ** 2
            spread = np.sqrt(np.add.reduceat(squares, starts) / used)
        suffix = f"-{index}" if values.shape[1] > 1 else ""
        table |= {
            f"intensity_mean{suffix}": mean,
            f"intensity_std{suffix}": spread,
            f"intensity_min{suffix}": np.fmin.reduceat(known, starts),
            f"intensity_max{suffix}": np.fmax.reduceat(known, starts),
        }
    return table
