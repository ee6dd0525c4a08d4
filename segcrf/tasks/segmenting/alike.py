"""Hints on an image that color alone decides, where marking one letter or cell finds them all.

Distance from the hints has nothing to add there, and would lose the things left unmarked.
"""

from dataclasses import replace

import numpy as np

from segcrf.base.windows import Window, area, grown, hull, placed_in
from segcrf.costs.appearance.colors import even_space
from segcrf.costs.appearance.fields import field_groups
from segcrf.costs.appearance.model import Model
from segcrf.costs.appearance.tones import are_few, contrary, tone_owners
from segcrf.costs.cues.box import surround
from segcrf.costs.cues.claims import Claim, Claimed
from segcrf.problem.pins import Pins
from segcrf.problem.problem import Problem
from segcrf.problem.result import full_mask
from segcrf.solvers.solve import solve
from segcrf.tasks.segmenting.hints import Hints
from segcrf.tasks.segmenting.learnt import Learnt
from segcrf.tasks.segmenting.plain import (
    fit_class_gaussians,
    fit_tones,
    is_plain,
    sampled_tones,
    without_blends,
)
from segcrf.tasks.segmenting.survey import Survey

_ABSENT = 1e-6  # the share of each tone in a class that owns none
_MOST_CLAIMS = 64
_FIRST_REACH, _LARGEST_WINDOW = 16, 300_000  # pixels, in the search for a marked object's outline
_FRINGE = 2  # pixels round an object, whose blended colors go with it


def learn_color_only(survey: Survey, hints: Hints) -> Learnt | None:
    """Return the problem if the image is a few flat tones, or a field of like things."""
    pins, are_tones = hints.pins, is_plain(survey)
    if not are_tones and pins.box is not None:
        return None
    tones = sampled_tones(survey, True) if are_tones else sampled_tones(survey)
    points = list(pins.points) if len(pins.labels) else [np.zeros(0, np.intp)] * len(survey.shape)
    colors = even_space(survey.space).colors(survey.image.at(points)[0])

    def as_tones() -> Learnt | None:
        model = fit_tones(survey, None)
        if pins.box is not None:  # else a blend would be object, being rare outside the box
            model = without_blends(survey, model)
        return _with_owners(survey, hints, model, colors, tones.smooth)

    def as_field() -> Learnt | None:
        valid = full_mask(survey.sample.mask, survey.sample.shape)
        if (groups := field_groups(tones.smooth, valid, colors, pins.labels)) is None:
            return None
        model = fit_class_gaussians(survey, groups, are_graded=True)
        return _with_owners(survey, hints, model, colors, tones.smooth)

    if pins.box is not None:
        return as_tones()
    if not are_tones:
        return as_field()
    return (as_tones() or as_field()) if tones.are_flat else (as_field() or as_tones())


def _with_owners(
    survey: Survey, hints: Hints, model: Model, colors: np.ndarray, sampled: np.ndarray
) -> Learnt | None:
    """Give each tone of `model` to a class, given the `colors` of the marks and of the sample."""
    mixtures, pins, classes = model._mixtures, hints.pins, len(hints.class_ids)
    marks, outside = mixtures.color_costs(colors), None
    if pins.box is not None:
        valid = full_mask(survey.sample.mask, survey.sample.shape)
        box = pins.within(survey.window).scaled(survey.shape, valid.shape).box
        assert box is not None
        outside = mixtures.color_costs(sampled[:, surround(valid, box)[valid]])
    if (owners := tone_owners(marks, pins.labels, outside, classes)) is None:
        return None
    shares = np.equal.outer(range(classes), owners) @ mixtures.shares
    shares = np.maximum(shares / np.maximum(shares.sum(axis=1, keepdims=True), 1), _ABSENT)
    owned = replace(mixtures, shares=shares)
    learnt = Learnt.of(survey, replace(model, _appearance=owned, class_ids=hints.class_ids), pins)
    strays = contrary(marks, owners == pins.labels[:, np.newaxis])
    claims: list[Claim] = []
    if pins.box is None and strays.any():
        sizes = np.bincount(owned.color_costs(sampled).argmin(axis=1), minlength=classes)
        looks = owners[marks.argmin(axis=1)]
        claims, settled = _claims(learnt.problem, strays & (looks != sizes.argmax()), looks)
        strays &= ~settled
    if not all(are_few(strays[pins.labels == label]) for label in range(classes)):
        return None
    if not claims:
        return learnt
    return replace(learnt, problem=replace(learnt.problem, terms=(Claimed(owned, tuple(claims)),)))


def _claims(
    problem: Problem, strays: np.ndarray, looks: np.ndarray
) -> tuple[list[Claim], np.ndarray]:
    """Return the objects under the marks `strays`, and which marks lie on them.

    Each mark `looks` like a class. Marks of several classes on one object part it between them.
    """
    from scipy import ndimage

    pins, unpinned = problem.pins, replace(problem, pins=Pins())
    claims, settled = [], np.zeros_like(strays)
    for _ in range(_MOST_CLAIMS):
        if not (left := np.flatnonzero(strays & ~settled)).size:
            break
        owner = int(looks[left[0]])
        if (found := object_at(unpinned, pins.points[:, left[0]], owner)) is None:
            break
        window, body = found
        corner = [[side.start] for side in window]
        places = pins.points - corner
        on_it = ((places >= 0) & (places < np.reshape(body.shape, (-1, 1)))).all(axis=0)
        on_it[on_it] = body[*places[:, on_it]]
        settled |= on_it
        marked = np.full(body.shape, -1)
        marked[*places[:, on_it]] = pins.labels[on_it]
        nearest = ndimage.distance_transform_edt(
            marked < 0, return_distances=False, return_indices=True
        )
        fringed = ndimage.binary_dilation(body, iterations=_FRINGE)
        claims += [
            Claim(np.argwhere(fringed & (marked[*nearest] == label)).T + corner, owner, label)
            for label in set(pins.labels[on_it].tolist()) - {owner}
        ]
    return claims, settled


def object_at(problem: Problem, point: np.ndarray, label: int) -> tuple[Window, np.ndarray] | None:
    """Return a window, and in it the connected pixels of `label` at `point`; None if too many."""
    from scipy import ndimage

    pixel, reach = tuple(slice(int(at), int(at) + 1) for at in point), _FIRST_REACH
    while area(window := grown(pixel, reach, problem.shape)) <= _LARGEST_WINDOW:
        inside = solve(problem.crf(window), max_iter=1).labels == label
        place = tuple(point - [side.start for side in window])
        inside[place] = True
        parts = ndimage.label(inside, np.ones((3,) * inside.ndim))[0]
        body = parts == parts[place]
        needed = grown(placed_in(hull(body), window), _FRINGE, problem.shape)
        if all(
            w.start <= n.start and n.stop <= w.stop for w, n in zip(window, needed, strict=True)
        ):
            return window, body
        reach *= 2
    return None
