"""Segmenting an image, with no hints or from a box, scribbles or a model."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from segcrf.appearance.edges import connectivity_of
from segcrf.appearance.mixtures import Mixtures
from segcrf.appearance.resample import enlarged, scattered, shrunk
from segcrf.base.checks import ChannelAxis, channels_last
from segcrf.base.errors import InputError, warn
from segcrf.base.memory import require_memory
from segcrf.energy.grid import GridCRF
from segcrf.energy.neighbours import Window
from segcrf.tasks.coarse_to_fine import (
    ALL_OPEN,
    EXACT,
    Field,
    Solved,
    best_labels,
    label_type,
    pyramid,
    solve_band,
    solve_specks,
)
from segcrf.tasks.hints import Hints, checked_hints
from segcrf.tasks.model import Model
from segcrf.tasks.result import Segmentation, full_mask, solution_fields
from segcrf.tasks.scene import Scene, checked_scene
from segcrf.tasks.segment_hinted import segment_hinted
from segcrf.tasks.segment_plan import SegmentPlan, check_options, model_of, plan_segment
from segcrf.tasks.solving import SolverChoice
from segcrf.tasks.windows import WAY_OUT, Packing, cropped, require_room, unpacked_energy, whole

# Above this smoothness a cut must move flow a long way, and a coarse start pays.
_STRONG = 6.0
# Under lighter smoothing, all pixels are open in the last energy up to this many.
_LIGHT_ALL_OPEN = 4_200_000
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
        option, hint = (
            "classes" if model is None else "model",
            "scribbles" if box is None else "box",
        )
        raise InputError(f"{option} can't be used with {hint}, which defines the classes itself")
    _require_room(channels_last(image, channel_axis))
    scene = checked_scene(image, channel_axis, mask, spacing)
    if not hinted:
        plan = plan_segment([scene], classes=classes, model=model, smoothness=smoothness, seed=seed)
        solved = _solve_plan(scene, plan, choice, seed)
        result = _result(scene, whole(scene.shape), solved, plan.model, plan.smoothness)
        if model is None:
            _warn_of_erased(solved, scene, plan.class_ids)
        return result

    hints, ids = checked_hints(scene, box, scribbles)
    crop = hints.surroundings()
    part = cropped(scene, crop)
    solved, field, suggested = segment_hinted(
        part, hints.within(crop), len(ids), smoothness, choice, seed
    )
    return _result(scene, crop, solved, model_of(field.mixtures, ids, suggested), field.smoothness)


def _require_room(pixels: np.ndarray) -> None:
    count = math.prod(pixels.shape[:-1])
    require_memory(
        _BYTES_PER_PIXEL * count + pixels.nbytes, f"segmenting {count:,} pixels", WAY_OUT
    )


def _solve_plan(scene: Scene, plan: SegmentPlan, choice: SolverChoice, seed: int) -> Solved:
    """Solve the plan's energy on all pixels, or on a large image only where it is in doubt."""
    size, mixtures, start = math.prod(scene.shape), plan.model._appearance, None
    if isinstance(mixtures, Mixtures) and plan.smoothness > 0:
        field, hints = Field(mixtures, plan.edges, plan.smoothness, size), Hints.none(scene.shape)
        if plan.smoothness > _STRONG and len(levels := pyramid(scene)) > 1:
            start = _coarse_labels(scene, levels[0], field, seed)
            if size > ALL_OPEN:
                return solve_band(
                    levels[1:], field, hints, start, best_labels(scene, field), choice
                )
            start = enlarged(start, scene.shape)
        elif size > _LIGHT_ALL_OPEN:
            return solve_specks(scene, field, hints, choice)
    require_room(size, len(plan.class_ids))
    crf = plan.energy(scene)
    solution, before = choice.solve(crf, init=start), crf.unary.argmin(axis=-1)
    return Solved(
        Packing([whole(scene.shape)]), crf, solution, solution.labels, before, crf.energy(before)
    )


def _coarse_labels(scene: Scene, small: Scene, field: Field, seed: int) -> np.ndarray:
    """Solve at working size. A cell costs the mean of some true pixels, not its mean colour."""
    cells = tuple(
        min(2 * count, length) for count, length in zip(small.shape, scene.shape, strict=True)
    )
    picks = scattered(scene.shape, cells, seed)
    costs = field.mixtures.costs(scene.pixels[picks], None, scene.spacing)
    costs *= full_mask(scene.mask, scene.shape)[picks][..., np.newaxis]
    coarse = field.on(small)
    weights = coarse.edges.weights(small.pixels, small.mask, small.spacing)
    weights *= np.float32(coarse.smoothness)
    unary = shrunk(costs, small.shape).astype(np.float32)
    crf = GridCRF(unary, weights, connectivity=connectivity_of(len(cells)))
    return EXACT.solve(crf).labels.astype(label_type(field))


def _result(
    scene: Scene, crop: Window, solved: Solved, model: Model, smoothness: float
) -> Segmentation:
    ids, valid = np.array(model.class_ids), full_mask(scene.mask, scene.shape)
    if np.array_equal(ids, narrow := ids.astype(np.int32)):
        ids = narrow

    def named(indices: np.ndarray) -> np.ndarray:
        labels = np.zeros(scene.shape, ids.dtype)
        if ids[-1] - ids[0] == len(ids) - 1 and (np.diff(ids) == 1).all():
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


def _warn_of_erased(solved: Solved, scene: Scene, ids: tuple[int, ...]) -> None:
    labels = solved.labels if scene.mask is None else solved.labels[scene.mask]
    erased = [str(class_id) for label, class_id in enumerate(ids) if not (labels == label).any()]
    if erased:
        warn(
            f"smoothing erased class {', '.join(erased)}: lower smoothness, or ask for fewer classes"
        )
