"""Cleaning up the output of any classifier."""

from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np
from numpy.typing import ArrayLike

from segcrf.base.checks import ChannelAxis
from segcrf.base.errors import InputError, keyword, warn
from segcrf.base.patches import census_tiles
from segcrf.base.scene import Scene
from segcrf.base.windows import tiles_of, window_of
from segcrf.energy.pairwise import Pairwise
from segcrf.problem.result import Segmentation
from segcrf.problem.solving import SolverChoice
from segcrf.problem.strategy import IN_MEMORY, Strategy
from segcrf.tasks.refining.batches import looks_like_batch, stacked
from segcrf.tasks.refining.dense import refine_densely
from segcrf.tasks.refining.learning import learn_problem
from segcrf.tasks.refining.request import Fit, Kind, RefineRequest
from segcrf.tasks.refining.score_map import ScoreMap, open_score_map

_LARGEST_SPECK = 25  # pixels; erasing regions up to 5×5 is what smoothing is for


def refine(
    probabilities: ArrayLike,
    image: ArrayLike | None = None,
    *,
    kind: Kind | None = None,
    class_axis: int | None = -1,
    fit: Fit | None = None,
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
        Scores on a 1-D to 3-D grid, with or without a class axis. They may have another size
        than the image.
    image : array_like, optional
        The image that was classified. Boundaries then follow its edges.
    kind : {"probabilities", "logits", "labels"}, optional
        What the scores are. The default is probabilities (uint8 and uint16 scale to 0..1), but
        refuses integers that look like class ids. Log-probabilities are logits.
    class_axis : int or None
        The axis of the classes. A 2-D map, one of the image's grid shape, or None has no class
        axis, and scores label 1 against label 0.
    fit : {"stretched", "letterboxed", "padded", "unscaled"}, optional
        How the image was fitted to the size of the scores: resized freely; resized in proportion,
        and padded on both sides or at its end; or only padded at its end, to a multiple of the
        network's stride. None tells that from the image's edges.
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
    request = RefineRequest(
        image=image,
        kind=kind,
        class_axis=class_axis,
        fit=fit,
        batch=batch,
        pairwise=pairwise,
        smoothness=smoothness,
        balance=balance,
        snap=snap,
        dense=dense,
        gaussian_sigma=gaussian_sigma,
        gaussian_weight=gaussian_weight,
        bilateral_sigma=bilateral_sigma,
        bilateral_weight=bilateral_weight,
        color_sigma=color_sigma,
        solving=SolverChoice(solver, certify, max_iter, time_limit, maxflow),
    )
    scores = open_score_map(request, probabilities, IN_MEMORY, mask, spacing, channel_axis)
    result = run_refine(request, scores, IN_MEMORY)
    return stacked([result]) if batch and result.labels.ndim == 2 else result


def run_refine(request: RefineRequest, scores: ScoreMap, strategy: Strategy) -> Segmentation:
    """Refine one picture or volume, or each picture of a batch. A batch of one is a picture."""
    grid, batch, guesses = scores.grid, request.batch, dict(scores.guesses)
    if request.dense and strategy.is_tiled:
        raise InputError(f"{keyword('dense', True)} joins all pixels, so it can't work in tiles")
    may_be_batch = len(grid.shape) == 3 and scores.layout.class_axis == 1
    if batch is None and may_be_batch and grid.placement.spacing is None:
        guesses["batch"] = batch = grid.shape[0] == 1 or looks_like_batch(scores)
    if not batch or (len(grid.shape) == 2 and scores.layout.has_batch_axis):
        result = _refined(request, scores, strategy)
    elif len(grid.shape) < 3:
        raise InputError(
            f"{keyword('batch', True)} takes pictures along the first axis; got {grid.shape}"
        )
    elif (count := scores.cells.shape[0]) != grid.shape[0]:
        raise InputError(
            f"the scores are of {count} pictures, but there are {grid.shape[0]} images: "
            f"if they are the slices of a volume, pass {keyword('batch', False)}"
        )
    else:
        pictures = (scores.picture(number, strategy) for number in range(count))
        result = stacked([_refined(request, picture, strategy) for picture in pictures])
    return replace(result, guesses={**guesses, **result.guesses})


def _refined(request: RefineRequest, scores: ScoreMap, strategy: Strategy) -> Segmentation:
    guide, read = strategy.image(scores.grid), scores.read
    if isinstance(guide, Scene):  # where the image is held, so are its costs
        read = read(guide.window).crop
    cell_side = 0 if scores.cover is None else scores.cover.cell_side
    learn = partial(learn_problem, request, guide, read, cell_side)
    if request.dense:
        assert isinstance(guide, Scene)
        result = refine_densely(request, read(guide.window), guide, learn)
    else:
        problem, guesses = learn()
        found = strategy.solve(problem, request.solving)
        result = found.describing(problem, guesses=guesses).result()
    _warn_if_emptied(result)
    return result


def _warn_if_emptied(result: Segmentation) -> None:
    """Warn if only one class is left, unless the others were mere specks."""
    left: set[int] = set()
    parts = tiles_of(result.mask) or census_tiles(result.mask.shape)
    for part in parts:
        labels = window_of(result.labels, part)[window_of(result.mask, part)]
        left |= {labels.min(), labels.max()} if labels.size else set()
        if len(left) > 1:
            return
    from scipy import ndimage

    for last, part in product(left, parts):
        changed = window_of(result.mask, part) & (window_of(result.before, part) != last)
        erased, _ = ndimage.label(changed, np.ones((3,) * changed.ndim))
        if np.bincount(erased.ravel())[1:].max(initial=0) > _LARGEST_SPECK:
            advice = f"lower {keyword('smoothness')} to keep the others"
            warn(f"smoothing erased every class but {last}: {advice}")
            return
