"""Scoring a labelling against the truth."""

import math
from dataclasses import dataclass
from statistics import fmean

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from segcrf.base.checks import finite_number, grid_spacing, integer_array, require_shape
from segcrf.base.errors import InputError, warn
from segcrf.base.memory import require_memory
from segcrf.base.scene import checked_mask
from segcrf.tasks.metrics import boundary_f, class_overlap, object_scores, region_scores, regions

# The share of the diagonal that the Berkeley benchmark allows between matching boundaries.
_TOLERANCE = 0.0075
_BYTES_PER_PIXEL = 80


@dataclass(frozen=True)
class Evaluation:
    """How well a labelling matches the truth. With several truths, each score is their mean.

    Attributes
    ----------
    iou, dice : dict of int to float
        Intersection over union, and Dice's coefficient, of each class in either labelling.
    mean_iou, mean_dice : float
        Their means over the classes.
    accuracy : float
        The share of pixels with the true class.
    boundary_f : float
        The F-measure of the boundaries between labels.
    covering : float
        The best IoU that a connected region reaches with each true region, weighted by size.
    pri : float
        The probabilistic Rand index: the share of pixel pairs rightly joined or rightly parted.
    voi : float
        The variation of information between the regions, in bits. Lower is better.
    object_precision, object_recall, object_f1 : float
        The shares of the objects found and of the true ones that match at an IoU above 0.5, and
        their harmonic mean. An object is a connected region of any label but 0.
    foreground_iou : float
        Intersection over union of all the pixels that are not 0.
    """

    iou: dict[int, float]
    dice: dict[int, float]
    accuracy: float
    boundary_f: float
    covering: float
    pri: float
    voi: float
    object_precision: float
    object_recall: float
    object_f1: float
    foreground_iou: float

    @property
    def mean_iou(self) -> float:
        return fmean(self.iou.values())

    @property
    def mean_dice(self) -> float:
        return fmean(self.dice.values())


def evaluate(
    labels: ArrayLike,
    truth: ArrayLike,
    *,
    ignore: ArrayLike | None = None,
    mask: ArrayLike | None = None,
    spacing: ArrayLike | None = None,
    tolerance: float | None = None,
) -> Evaluation:
    """Score a labelling by its classes, its boundaries, its connected regions and its objects.

    Classes are matched by id, except that a mask of 0 and 1 matches one of 0 and 255. The scores
    of boundaries and regions don't depend on ids, so they also suit results with no hints. Those
    of objects only tell 0 from the rest, so they suit the ids that `objects` gives.

    Parameters
    ----------
    labels : array_like of int
        A 1-D to 3-D labelling.
    truth : array_like of int
        The true labels, in the same shape; or a list of several truths.
    ignore : int or sequence of int, optional
        Values of `truth` whose pixels count for nothing.
    mask : array_like of bool, optional
        False at further pixels that count for nothing.
    spacing : sequence of float, optional
        The pixel size along each axis. Distances are in units of the smallest.
    tolerance : float, optional
        How far a boundary may lie from the true one. By default 0.75% of the diagonal, and at
        least 1.

    Returns
    -------
    Evaluation

    Examples
    --------
    >>> scores = evaluate([[0, 1, 1, 1, 1]], [[0, 0, 128, 255, 255]], ignore=128)
    >>> scores.accuracy, scores.iou[0]
    (0.75, 0.5)
    """
    found = integer_array(labels, "labels")
    if not 1 <= found.ndim <= 3:
        raise InputError(f"labels must have 1 to 3 axes; got shape {found.shape}")
    require_memory(_BYTES_PER_PIXEL * found.size, f"scoring {found.size:,} pixels", "score a part")
    valid = checked_mask(mask, found.shape)
    sizes = grid_spacing(spacing, found.ndim)
    if tolerance is None:
        tolerance = max(1.0, _TOLERANCE * math.hypot(*np.multiply(found.shape, sizes)))
    tolerance = finite_number(tolerance, "tolerance")
    return _mean(
        [
            _score(found, true, labelled_pixels(true, ignore, valid), sizes, tolerance)
            for true in _checked_truths(truth, found.shape)
        ]
    )


def labelled_pixels(
    truth: np.ndarray, ignore: ArrayLike | None, mask: np.ndarray | None
) -> np.ndarray:
    """Return True where `truth` has no value of `ignore` and `mask`, if any, is True."""
    values = () if ignore is None or np.size(ignore) == 0 else integer_array(ignore, "ignore")
    counted = ~np.isin(truth, values)
    return counted if mask is None else counted & mask


def in_ids_of(labels: np.ndarray, true_ids: np.ndarray) -> np.ndarray:
    """Return a mask of 0 and 1 as 0 and 255, or the reverse, if `true_ids` has only the other."""
    for own, other in ((1, 255), (255, 1)):
        if other in true_ids and own not in true_ids and np.isin(labels, (0, own)).all():
            return np.where(labels == 0, 0, other)
    return labels


def _checked_truths(truth: ArrayLike, shape: tuple[int, ...]) -> np.ndarray:
    truths = integer_array(truth, "truth")
    if truths.shape[1:] == shape:
        return truths
    require_shape(truths, shape, "truth", "labels")
    return truths[np.newaxis]


def _score(
    labels: np.ndarray,
    truth: np.ndarray,
    counted: np.ndarray,
    spacing: tuple[float, ...],
    tolerance: float,
) -> Evaluation:
    if not counted.any():
        raise InputError("truth has no pixel to score: all are ignored or masked")
    labels, truth = labels.astype(np.int64), truth.astype(np.int64)
    if not counted.all():
        # Ignored pixels often are the true boundary. Both labellings grow into them alike, so a
        # boundary that runs anywhere among them is exactly right.
        nearest = ndimage.distance_transform_edt(~counted, spacing, False, return_indices=True)
        labels, truth = labels[tuple(nearest)], truth[tuple(nearest)]
    true_ids = np.unique(truth)
    labels = in_ids_of(labels, true_ids)
    if not np.isin(labels, true_ids).any():
        warn("labels and truth share no class id: IoU, Dice and accuracy mean nothing")
    ids, shared, sizes = class_overlap(labels[counted], truth[counted])
    found, true = regions(labels)[counted], regions(truth)[counted]
    in_found, in_true = labels[counted] != 0, truth[counted] != 0
    in_either = in_found | in_true
    covering, pri, voi = region_scores(found, true)
    precision, recall, f1 = object_scores((found + 1) * in_found, (true + 1) * in_true)
    return Evaluation(
        iou=dict(zip(ids, (shared / (sizes - shared)).tolist(), strict=True)),
        dice=dict(zip(ids, (2 * shared / sizes).tolist(), strict=True)),
        accuracy=float(2 * shared.sum() / sizes.sum()),
        boundary_f=boundary_f(labels, truth, tolerance, spacing),
        covering=covering,
        pri=pri,
        voi=voi,
        object_precision=precision,
        object_recall=recall,
        object_f1=f1,
        foreground_iou=float((in_found & in_true)[in_either].mean()) if in_either.any() else 1.0,
    )


def _mean(evaluations: list[Evaluation]) -> Evaluation:
    def by_class(tables: list[dict[int, float]]) -> dict[int, float]:
        ids = sorted(set().union(*tables))
        return {id_: fmean(table[id_] for table in tables if id_ in table) for id_ in ids}

    iou, dice, *others = zip(*(vars(scores).values() for scores in evaluations), strict=True)
    return Evaluation(by_class(list(iou)), by_class(list(dice)), *map(fmean, others))
