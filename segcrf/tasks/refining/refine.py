"""Cleaning up the output of any classifier."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np
from numpy.typing import ArrayLike

from segcrf.base.checks import ChannelAxis, grid_spacing, one_of, real_array
from segcrf.base.errors import InputError, keyword, warn
from segcrf.base.scene import Scene, checked_mask, checked_scene, without_missing
from segcrf.base.windows import Shape, Window, whole
from segcrf.energy.pairwise import Pairwise, Potts, Table
from segcrf.imaging.resample import enlarged
from segcrf.io.scores import ScoreFile
from segcrf.problem.in_memory import require_room, solve_in_memory
from segcrf.problem.problem import Problem
from segcrf.problem.result import Labelling, Segmentation, full_mask, id_array
from segcrf.problem.solving import SolverChoice
from segcrf.tasks.refining.batches import looks_like_batch, picture, stacked
from segcrf.tasks.refining.dense import DenseSettings, dense_marginals
from segcrf.tasks.refining.enlarging import Enlarged, side_of
from segcrf.tasks.refining.layout import find_layout
from segcrf.tasks.refining.learning import Refinement, guide_of
from segcrf.tasks.refining.scores import KINDS, Scores, find_coding

_LARGEST_SPECK = 25  # pixels; erasing regions up to 5×5 is what smoothing is for


def refine(
    probabilities: ArrayLike,
    image: ArrayLike | None = None,
    *,
    kind: str | None = None,
    class_axis: int | None = -1,
    batch: bool | None = None,
    pairwise: Pairwise | ArrayLike | None = None,
    smoothness: float | None = None,
    balance: float | None = None,
    snap: bool | None = None,
    dense: bool = False,
    gaussian_sigma: float | None = None,
    gaussian_weight: float | None = None,
    bilateral_sigma: float | None = None,
    bilateral_weight: float | None = None,
    color_sigma: float | None = None,
    solver: str = "graphcut",
    certify: bool = False,
    max_iter: int | None = None,
    time_limit: float | None = None,
    maxflow: str | None = None,
    mask: ArrayLike | None = None,
    spacing: ArrayLike | None = None,
    channel_axis: ChannelAxis = "auto",
) -> Segmentation:
    """Turn a classifier's scores into clean labels.

    By default a speckled map is smoothed hard, and a clean one barely. Where scores are unsure
    over a wide area, the image decides.

    Parameters
    ----------
    probabilities : array_like
        Scores on a 1-D to 3-D grid, with or without a class axis. If they are smaller than the
        image, they are stretched over it.
    image : array_like, optional
        The image that was classified. Boundaries then follow its edges.
    kind : {"probabilities", "logits", "labels"}, optional
        What the scores are. The default is probabilities (uint8 and uint16 scale to 0..1), but
        refuses integers that look like class ids. Log-probabilities are logits.
    class_axis : int or None
        The axis of the classes. A 2-D map, one of the image's grid shape, or None has no class
        axis, and scores label 1 against label 0.
    batch : bool, optional
        Whether the first axis holds pictures, each to be refined alone, or a volume's slices. None
        tells that from the scores if they are ``(N, K, H, W)`` with no `spacing`; else slices.
    pairwise : array_like of shape (K, K), Table, Linear or Quadratic, optional
        The cost of two classes side by side. The default is 1 for any two that differ.
    smoothness : float, optional
        The strength of smoothing; 0 gives each pixel's best class. None chooses it from the scores.
    balance : float, optional
        From 0 to 1: how much of each class's rarity is forgiven, as smoothing shrinks rare
        classes. None grows from 0 under light smoothing to 0.5 under hard.
    snap : bool, optional
        Whether unsure pixels take the class that has their colour close by. None does that for
        enlarged scores, a trimap or a blurred outline, unless `smoothness` is 0.
    dense : bool
        Use a fully connected CRF (Krähenbühl and Koltun 2011), solved by mean field.
    gaussian_sigma, bilateral_sigma : float, optional
        With `dense`: the reach in pixels of the kernel on position, and of that on position and
        colour.
    color_sigma : float, optional
        With `dense`: the reach of the bilateral kernel in the image's own units.
    gaussian_weight, bilateral_weight : float, optional
        With `dense`: the weights of the two kernels, in place of `smoothness` and `balance`.
        The scores then count as they are, as in pydensecrf.
    solver, certify, max_iter, time_limit, maxflow
        As in `solve`. With `dense`, only `max_iter` (default 5) and `time_limit` apply.
    mask : array_like of bool, optional
        False pixels influence nothing and keep their best class. So do those with NaN.
    spacing : sequence of float, optional
        The pixel size along each axis.
    channel_axis : int, None or "auto"
        The axis of the image's channels. "auto" takes a last axis of length 1 to 4, beyond 2-D.

    Returns
    -------
    Segmentation
        Its labels are indices on the class axis, or the given ids with ``kind="labels"``. With
        `dense` it has `probabilities` of shape ``(*grid, K)``, and no `crf` or energies. `guesses`
        has what was chosen, and `changed` counts the labels that differ from the scores' own.

    Examples
    --------
    >>> chance = np.full((9, 9), 0.1)
    >>> chance[:, 5:] = chance[4, 1] = 0.9
    >>> result = refine(chance, smoothness=1)
    >>> result.before[4].tolist(), result.labels[4].tolist()
    ([0, 1, 0, 0, 0, 1, 1, 1, 1], [0, 0, 0, 0, 0, 1, 1, 1, 1])
    """
    choice = SolverChoice(solver, certify, max_iter, time_limit, maxflow)
    settings = DenseSettings(
        gaussian_sigma, gaussian_weight, bilateral_sigma, bilateral_weight, color_sigma
    )
    automatic = {"smoothness": smoothness, "balance": balance, "snap": snap}
    settings.check(dense, image is not None, choice, **automatic)
    if image is None and channel_axis != "auto":
        raise InputError("channel_axis describes the image; for the scores, pass class_axis")
    wanted = Refinement(checked_pairwise(pairwise), smoothness, balance, snap, image is not None)
    scene = None if image is None else checked_scene(image, channel_axis, mask, spacing)
    has_score = None
    if isinstance(probabilities, ScoreFile):
        probabilities, has_score = probabilities.values, probabilities.mask
    given = real_array(probabilities, "probabilities")
    scores, cells = _checked_scores(
        given, has_score, scene, kind, class_axis, wanted, mask, spacing
    )
    cell_side = side_of(cells, scores.best.shape)
    solved = partial(_refined, wanted, settings if dense else None, choice, cell_side)
    guesses = {}
    if batch is None and scores.best.ndim == 3 and spacing is None and class_axis in (1, -3):
        guesses["batch"] = batch = looks_like_batch(scores)
    if not batch:
        result = solved(scores, scene)
    elif scores.best.ndim == 3:
        if cells[0] != len(scores.best):
            raise InputError(
                f"the scores are of {cells[0]} pictures, but there are {len(scores.best)} images: "
                f"if they are the slices of a volume, pass {keyword('batch', False)}"
            )
        result = stacked([solved(*picture(scores, scene, n)) for n in range(len(scores.best))])
    elif scores.best.ndim == 2 and given.ndim > 2 and len(given) == 1:
        result = stacked([solved(scores, scene)])
    else:
        raise InputError(
            f"{keyword('batch', True)} takes pictures along the first axis; got {given.shape}"
        )
    return replace(result, guesses={**guesses, **result.guesses})


def checked_pairwise(pairwise: Pairwise | ArrayLike | None) -> Pairwise:
    """Return the `pairwise` keyword of `refine` as a pairwise cost."""
    if pairwise is None:
        return Potts()
    return pairwise if isinstance(pairwise, Pairwise) else Table(real_array(pairwise, "pairwise"))


def _checked_scores(
    given: np.ndarray,
    has_score: np.ndarray | None,
    scene: Scene | None,
    kind: str | None,
    class_axis: int | None,
    wanted: Refinement,
    mask: ArrayLike | None,
    spacing: ArrayLike | None,
) -> tuple[Scores, Shape]:
    """Return the scores on the image's grid and the grid that they came on."""
    if kind is not None:
        one_of(kind, "kind", KINDS)
    layout = find_layout(given, None if scene is None else scene.shape, kind, class_axis)
    values, cells = layout.arrange(given), whole(layout.grid)
    require_room(layout.grid, 4 * values.shape[-1])
    valid = checked_mask(mask, layout.grid) if scene is None else scene.mask
    if valid is not None and valid.shape != layout.grid:
        valid = enlarged(valid, cells, cells)
    has_voids = kind == "labels" and has_score is not None  # whose value is no class
    coding = find_coding([values[has_score] if has_voids else values], kind, wanted.pairwise)
    wanted.pairwise.costs(len(coding.class_ids))  # refuses a table of another size
    missing = coding.missing(values)
    valid = without_missing(valid, missing, "probabilities")
    scores = coding.read(values, valid, grid_spacing(spacing, len(layout.grid)))
    if scene is None or scene.shape == layout.grid:
        return scores, layout.grid
    require_room(scene.shape, 12 * len(coding.class_ids))
    has_score = ~missing if has_score is None else has_score & ~missing
    small = replace(scores, mask=None if has_score.all() else has_score)
    read = Enlarged(small.crop, coding, layout.grid, scene)
    return read(whole(scene.shape)), layout.grid


def _refined(
    wanted: Refinement,
    dense: DenseSettings | None,
    choice: SolverChoice,
    cell_side: float,
    scores: Scores,
    scene: Scene | None,
) -> Segmentation:
    learn = partial(wanted.learn, guide_of(scene, scores), scores.crop, cell_side)
    if dense is not None:
        result = _on_all_pairs(scores, scene, wanted.pairwise, learn, dense, choice)
    else:
        problem, guesses = learn()
        result = solve_in_memory(problem, choice).describing(problem, guesses=guesses).result()
    warn_if_emptied(result, [whole(result.labels.shape)])
    return result


def _on_all_pairs(
    scores: Scores,
    scene: Scene | None,
    pairwise: Pairwise,
    learn: Callable[[], tuple[Problem, dict[str, object]]],
    settings: DenseSettings,
    choice: SolverChoice,
) -> Segmentation:
    smoothness, guesses = None, dict[str, object]()
    if not settings.has_weights:
        problem, guesses = learn()
        smoothness, costs = problem.smoothness, problem.evidence(guide_of(scene, scores))
        scores, settings = replace(scores, costs=costs), settings.completed(smoothness)
    elif settings.gaussian_weight is None or (scene and settings.bilateral_weight is None):
        settings = settings.completed(learn()[0].smoothness)
    q, status = dense_marginals(scores, scene, pairwise, settings, choice)
    ids = id_array(scores.class_ids)
    return Segmentation(
        labels=ids[q.argmax(axis=-1)],
        before=ids[scores.best],
        class_ids=scores.class_ids,
        mask=full_mask(scores.mask, scores.best.shape),
        probabilities=q,
        smoothness=smoothness,
        guesses=guesses,
        solver="meanfield",
        status=status,
    )


def warn_if_emptied(found: Labelling | Segmentation, parts: Iterable[Window]) -> None:
    """Warn if only one class is left in all the `parts`, unless the others were mere specks."""
    left: set[int] = set()
    for part in parts:
        labels = found.labels[part][found.mask[part]]
        left |= {labels.min(), labels.max()} if labels.size else set()
        if len(left) > 1:
            return
    from scipy import ndimage

    for last, part in product(left, parts):
        changed = found.mask[part] & (found.before[part] != last)
        erased, _ = ndimage.label(changed, np.ones((3,) * changed.ndim))
        if np.bincount(erased.ravel())[1:].max(initial=0) > _LARGEST_SPECK:
            advice = f"lower {keyword('smoothness')} to keep the others"
            warn(f"smoothing erased every class but {last}: {advice}")
            return
