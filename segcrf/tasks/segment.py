"""Segmenting an image, with no hints or from a box, scribbles or a model."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from segcrf.appearance.colours import fit_colour_space
from segcrf.appearance.gaussians import fit_palette
from segcrf.appearance.mixtures import Mixtures, count_shares, cross_counts
from segcrf.base.checks import ChannelAxis
from segcrf.energy.grid import GridCRF
from segcrf.tasks.model import Model
from segcrf.tasks.result import Segmentation, full_mask, solution_fields
from segcrf.tasks.scene import checked_scene
from segcrf.tasks.segment_plan import plan_segment, sample_pixels
from segcrf.tasks.solving import SolverChoice


def segment(
    image: ArrayLike,
    *,
    classes: int | None = None,
    box: Sequence[int] | None = None,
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
    """Give each pixel of an image a class."""
    choice = SolverChoice(solver, certify, max_iter, time_limit, maxflow)
    scene = checked_scene(image, channel_axis, mask, spacing)
    marks = np.zeros(scene.shape, np.int64) if scribbles is None else np.asarray(scribbles)
    known = np.full(scene.shape, -1)
    if box is not None:
        ids = np.arange(2)
        start = np.zeros(scene.shape, np.int64)
        start[max(box[1], 0) : box[3], max(box[0], 0) : box[2]] = 1
        known[(start == 0) | (marks == 2)], known[marks == 1] = 0, 1
    elif scribbles is not None:
        ids = np.unique(marks[marks > 0])
        start = known = np.where(marks > 0, np.searchsorted(ids, marks), -1)
    if box is not None or scribbles is not None:
        pixels = sample_pixels(scene, 20000, seed)
        space = fit_colour_space(pixels)
        palette = fit_palette(space.colours(pixels), 16)
        words = palette.costs(space.colours(scene.pixels[start >= 0])).argmin(axis=0)
        counts = cross_counts(start[start >= 0], words, (len(ids), len(palette)))
        model = Model(
            Mixtures(space, palette, count_shares(counts, 0.01)), tuple(ids.tolist()), 1, 9
        )
    plan = plan_segment([scene], classes=classes, model=model, smoothness=smoothness, seed=seed)
    crf = plan.energy(scene)
    forbidden = (known[..., None] >= 0) & (known[..., None] != np.arange(crf.n_labels))
    crf = GridCRF(
        np.where(forbidden, np.inf, crf.unary), crf.weights, crf.pairwise, crf.connectivity
    )
    solution, before = choice.solve(crf), crf.unary.argmin(axis=-1)
    valid, ids = full_mask(scene.mask, scene.shape), np.array(plan.class_ids, np.int32)
    return Segmentation(
        labels=ids[solution.labels] * valid,
        before=ids[before] * valid,
        before_energy=crf.energy(before),
        class_ids=plan.class_ids,
        mask=valid,
        model=plan.model,
        smoothness=plan.smoothness,
        _build_crf=lambda: crf,
        **solution_fields(solution),
    )
