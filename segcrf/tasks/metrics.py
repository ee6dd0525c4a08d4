"""Measures of how well one labelling agrees with another."""

import numpy as np
from scipy import ndimage
from skimage.measure import label as connected_components

from segcrf.imaging.regions import boundaries


def class_overlap(
    labels: np.ndarray, truth: np.ndarray
) -> tuple[list[int], np.ndarray, np.ndarray]:
    """Return the classes of two flat labellings, the pixels they share, and their summed sizes."""
    ids = np.union1d(np.unique(labels), np.unique(truth))

    def count(values: np.ndarray) -> np.ndarray:
        return np.bincount(np.searchsorted(ids, values), minlength=len(ids))

    return ids.tolist(), count(labels[labels == truth]), count(labels) + count(truth)


def boundary_f(
    labels: np.ndarray, truth: np.ndarray, tolerance: float, spacing: tuple[float, ...]
) -> float:
    """Return the harmonic mean of the share of each boundary that lies near the other."""
    found, true = boundaries(labels), boundaries(truth)
    if not (found.any() and true.any()):
        return float(found.any() == true.any())

    def share_near(boundary: np.ndarray, other: np.ndarray) -> float:
        distances = ndimage.distance_transform_edt(~other, spacing)
        return float(np.mean(distances[boundary] <= tolerance))

    precision, recall = share_near(found, true), share_near(true, found)
    return 2 * precision * recall / (precision + recall) if precision else 0.0


def regions(labels: np.ndarray) -> np.ndarray:
    """Number from 0 the connected regions of equal label. Pixels that share a corner connect."""
    return connected_components(labels, background=int(labels.min()) - 1) - 1


def region_scores(found: np.ndarray, true: np.ndarray) -> tuple[float, float, float]:
    """Return covering, Rand index and variation of information of two flat arrays of `regions`.

    All three follow from the sizes of the regions and of their intersections (Arbeláez, Maire,
    Fowlkes and Malik 2011).
    """
    _, of_true, shared, found_size, true_size = _intersections(found, true)
    true_sizes, pixels = np.bincount(true), len(found)

    best_iou = np.zeros(len(true_sizes))
    np.maximum.at(best_iou, of_true, shared / (found_size + true_size - shared))
    covering = best_iou @ true_sizes / pixels

    # Each pixel disagrees with those that share one of its two regions but not the other.
    disagreements = shared @ (found_size + true_size - 2.0 * shared)
    rand_index = 1 - disagreements / max(1, pixels * (pixels - 1))

    information = shared @ np.log2((found_size / shared) * (true_size / shared)) / pixels
    return float(covering), float(rand_index), float(information)


def object_scores(found: np.ndarray, true: np.ndarray) -> tuple[float, float, float]:
    """Return the precision, recall and F1 of two flat arrays of object ids, where 0 is none.

    Two objects match if their IoU is above a half, so no object can match twice. Where there is
    nothing to find, or nothing was found, the share of it that is right counts as 1.
    """
    of_found, of_true, shared, found_size, true_size = _intersections(found, true)
    matches = (of_found > 0) & (of_true > 0) & (2 * shared > found_size + true_size - shared)
    hits = int(np.count_nonzero(matches))
    claimed, present = (int(np.count_nonzero(np.unique(ids))) for ids in (of_found, of_true))

    def share(part: int, whole: int) -> float:
        return part / whole if whole else 1.0

    return share(hits, claimed), share(hits, present), share(2 * hits, claimed + present)


def _intersections(found: np.ndarray, true: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return, for each two regions that overlap: both ids, the size they share, and both sizes."""
    found_sizes, true_sizes = np.bincount(found), np.bincount(true)
    pairs, shared = np.unique(found.astype(np.int64) * len(true_sizes) + true, return_counts=True)
    of_found, of_true = np.divmod(pairs, len(true_sizes))
    return of_found, of_true, shared, found_sizes[of_found], true_sizes[of_true]
