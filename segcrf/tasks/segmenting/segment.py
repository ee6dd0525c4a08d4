"""Segmenting an image, with no hints or from a box, scribbles or a model."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from segcrf.base.checks import ChannelAxis, channels_last
from segcrf.base.errors import InputError, warn
from segcrf.base.memory import require_memory
from segcrf.base.scene import Scene, checked_scene
from segcrf.base.windows import Window
from segcrf.costs.model import Model
from segcrf.problem.result import Segmentation, full_mask, solution_fields
from segcrf.problem.solving import SolverChoice
from segcrf.tasks.segmenting.coarse_to_fine import (
    Solved,
)
from segcrf.tasks.segmenting.hinted import segment_hinted
from segcrf.tasks.segmenting.hints import Hints, checked_hints
from segcrf.tasks.segmenting.plan import SegmentPlan, check_options, plan_segment
from segcrf.tasks.segmenting.planned import solve_plan
from segcrf.tasks.segmenting.windows import WAY_OUT, unpacked_energy, whole

# For the labels, the band and `before`, besides a copy of the image.
_BYTES_PER_PIXEL = 16


def segment(
    image: ArrayLike,
    *,
    classes: int | None = None,
    box: Sequence[float] | None = None,
    scribbles: ArrayLike | None = None,
    model: Model | None = None,
    smoothness: float | None = None,
    solver: str = "graphcut",
    certify: bool = False,
    max_iter: int | None = None,
    time_limit: float | None = None,
    maxflow: str | None = None,
    mask: ArrayLike | None = None,
    spacing: ArrayLike | None = None,
    channel_axis: ChannelAxis = "auto",
    seed: int = 0,
) -> Segmentation:
    """Give each pixel of an image a class, by minimising the energy of a CRF.

    To clean up the scores of another classifier, use `refine` instead.

    Parameters
    ----------
    image : array_like
        A 1-D to 3-D image of any real dtype, with or without channels.
    classes : int, optional
        How many classes to find with no hints. They are labelled 1..K, dark to light. By default
        their number is chosen from the image.
    box : (left, top, right, bottom), optional
        A box round one object, which is labelled 1 and the rest 0. Right and bottom are exclusive.
        In a volume it is ``(x0, y0, z0, x1, y1, z1)``.
    scribbles : array_like of int, optional
        A class id at the marked pixels and 0 elsewhere; the result keeps the ids. Beside a box, 1
        marks the object and 2 the background.
    model : Model, optional
        Classes from `train` or from another result.
    smoothness : float, optional
        The cost of a boundary between two like pixels. By default it is chosen from the data.
    solver, certify, max_iter, time_limit, maxflow
        As in `solve`. They apply to the last energy, ``result.crf``.
    mask : array_like of bool, optional
        False at pixels that must influence nothing. They are labelled 0.
    spacing : sequence of float, optional
        The pixel size along each axis.
    channel_axis : int, None or "auto"
        The axis of the channels. "auto" takes a last axis of length 1 to 4, beyond 2-D.
    seed : int
        Chooses the pixels that colours are learnt from.

    Returns
    -------
    Segmentation

    Examples
    --------
    >>> segment([[9, 8, 1, 2], [8, 9, 2, 1]], classes=2).labels.tolist()
    [[2, 2, 1, 1], [2, 2, 1, 1]]
    """
    choice = SolverChoice(solver, certify, max_iter, time_limit, maxflow)
    check_options(classes, model, smoothness, seed)
    hinted = box is not None or scribbles is not None
    if hinted and (classes is not None or model is not None):
        option = "classes" if model is None else "model"
        hint = "scribbles" if box is None else "box"
        raise InputError(f"{option} can't be used with {hint}, which defines the classes itself")
    _require_room(channels_last(image, channel_axis))
    scene = checked_scene(image, channel_axis, mask, spacing)
    if hinted:
        hints, ids = checked_hints(scene, box, scribbles)
        return _from_hints(scene, hints, ids, smoothness, choice, seed)
    plan = plan_segment([scene], classes=classes, model=model, smoothness=smoothness, seed=seed)
    dictated = classes is not None or smoothness is not None
    return _from_plan(scene, plan, dictated, model is None, choice, seed)


def _from_plan(
    scene: Scene,
    plan: SegmentPlan,
    dictated: bool,
    found_here: bool,
    choice: SolverChoice,
    seed: int,
) -> Segmentation:
    """Warn of an erased class if the caller `dictated` classes or smoothness; else drop it."""
    solved = solve_plan(scene, plan, choice, seed)
    present = _sizes(solved.labels, scene, len(plan.class_ids)) > 0
    if dictated and not present.all():
        expected = found_here or _sizes(solved.before, scene, len(present)) > 0
        warn_of_erased(np.array(plan.class_ids)[expected & ~present])
    elif found_here and not present.all():
        plan = plan.keeping(present)
        solved = solve_plan(scene, plan, choice, seed)
    return _result(scene, whole(scene.shape), solved, plan.model, plan.smoothness)


def _from_hints(
    scene: Scene,
    hints: Hints,
    ids: np.ndarray,
    smoothness: float | None,
    choice: SolverChoice,
    seed: int,
) -> Segmentation:
    crop = hints.surroundings()
    solved, found = segment_hinted(scene, hints, len(ids), smoothness, choice, seed)
    if smoothness is not None and hints.box is None:
        marked = np.bincount(hints.labels, minlength=len(ids))
        after, before = (
            _sizes(labels, scene, len(ids)) for labels in (solved.labels, solved.before)
        )
        warn_of_erased(ids[(after == marked) & (before > 2 * marked)])
    used = found.smoothness if smoothness is None else float(smoothness)
    return _result(scene, crop, solved, found.model(ids), used)


def _require_room(pixels: np.ndarray) -> None:
    count = math.prod(pixels.shape[:-1])
    require_memory(
        _BYTES_PER_PIXEL * count + pixels.nbytes, f"segmenting {count:,} pixels", WAY_OUT
    )


def _result(
    scene: Scene, crop: Window, solved: Solved, model: Model, smoothness: float
) -> Segmentation:
    ids, valid = np.array(model.class_ids), full_mask(scene.mask, scene.shape)
    if np.array_equal(ids, narrow := ids.astype(np.int32)):
        ids = narrow

    def named(indices: np.ndarray) -> np.ndarray:
        labels = np.zeros(scene.shape, ids.dtype)
        if (np.diff(ids) == 1).all():
            np.add(indices, ids[0], out=labels[crop], casting="unsafe")  # faster than a look-up
        else:
            labels[crop] = ids[indices]
        return labels if scene.mask is None else np.multiply(labels, valid, out=labels)

    labels = named(solved.labels)
    return Segmentation(
        labels=labels,
        before=named(solved.before),
        before_energy=solved.before_energy,
        class_ids=model.class_ids,
        mask=valid,
        model=model,
        smoothness=smoothness,
        _build_crf=partial(unpacked_energy, solved.crf, solved.packing, crop, labels, ids, valid),
        **solution_fields(solved.solution),
    )


def _sizes(labels: np.ndarray, scene: Scene, count: int) -> np.ndarray:
    valid = labels if scene.mask is None else labels[scene.mask]
    return np.array([np.count_nonzero(valid == label) for label in range(count)])


def warn_of_erased(ids: np.ndarray) -> None:
    if len(ids):
        warn(f"smoothing erased class {', '.join(map(str, ids))}: lower smoothness to keep it")
