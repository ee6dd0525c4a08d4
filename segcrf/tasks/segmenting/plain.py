"""Segmenting a plain image: one of a few flat tones, such as a scan, a drawing or a micrograph."""

import math
from dataclasses import replace

import numpy as np

from segcrf.base.memo import remembered
from segcrf.base.scene import Scene
from segcrf.costs.box import surround
from segcrf.costs.colors import even_space
from segcrf.costs.edges import connectivity_of, fit_contrast
from segcrf.costs.mixtures import Mixtures
from segcrf.costs.model import Model
from segcrf.costs.tones import Tones, tone_mixtures, tone_owners
from segcrf.costs.weights import Floor, Plain
from segcrf.energy.grid import GridCRF
from segcrf.energy.neighbours import edge_ends, joining, offsets
from segcrf.problem.result import full_mask
from segcrf.solvers.solve import solve
from segcrf.tasks.segmenting.hints import Hints
from segcrf.tasks.segmenting.learnt import Learnt
from segcrf.tasks.segmenting.survey import Survey

_REFITS = 2
_COHERENT_ODDS = 6.0  # below this, regions are only a few samples wide


def sampled_tones(survey: Survey, with_neighbours: bool = False) -> Tones:
    """Return the tones of the sample; if asked, with noise averaged among true neighbours first."""
    space, sample = even_space(survey.space), survey.sample
    around = survey.neighbours if with_neighbours else None
    return Tones(
        space.colors(sample.pixels), sample.mask, None if around is None else space.colors(around)
    )


def fit_tones(survey: Survey, groups: np.ndarray) -> tuple[Mixtures, float]:
    """Return a Gaussian for each group of the sample, and the smoothness that suits them.

    They are refitted alternately with the solver, for as long as none vanishes.
    """
    space, sample, scale = even_space(survey.space), survey.sample, survey.scale(survey.sample)
    valid, colors = full_mask(sample.mask, sample.shape), space.colors(sample.valid_pixels())
    labels, count = np.zeros(sample.shape, np.int64), groups.max() + 1
    labels[valid] = groups
    weights = fit_contrast(space, sample, Floor.plain).weights(sample)
    for _ in range(_REFITS):
        smoothness = _sample_smoothness(_agreement_odds(labels, sample), scale)
        mixtures = tone_mixtures(space, colors, labels[valid])
        solved = improved(sample, mixtures, np.float32(smoothness) * weights, labels)
        if not np.bincount(solved[valid], minlength=count).all():
            break
        labels = solved
    mixtures = tone_mixtures(space, colors, labels[valid])
    return mixtures, _smoothness(_agreement_odds(labels, sample) * scale)


def learn_hinted_tones(survey: Survey, hints: Hints) -> Learnt | None:
    """Return the problem if colour alone decides the image, as with ink on paper.

    Distance from the hints then has nothing to add, and would lose the letters left unmarked.
    Colour decides if the image is plain and the hints give each of its tones to just one class.
    """
    if (plain := _plain_tones(survey)) is None:
        return None
    (tones, mixtures, smoothness), sample, classes = plain, survey.sample, len(hints.class_ids)
    pins, outside = hints.pins.within(survey.window), None
    if (box := pins.scaled(survey.shape, sample.shape).box) is not None:
        valid = full_mask(sample.mask, sample.shape)
        outside = mixtures.color_costs(tones.smooth[:, surround(valid, box)[valid]])
    points = [at + side.start for at, side in zip(pins.points, survey.window, strict=True)]
    marks = mixtures.color_costs(mixtures.space.colors(survey.image.at(points)[0]))
    owners = tone_owners(marks, pins.labels, outside, classes)
    if owners is None:
        return None
    shares = np.equal.outer(range(classes), owners) @ mixtures.shares
    mixtures = replace(mixtures, shares=shares / shares.sum(axis=1, keepdims=True))
    model = Model._of(mixtures, hints.class_ids, smoothness, Floor.plain)
    return Learnt.of(survey, model, hints.pins)


@remembered
def _plain_tones(survey: Survey) -> tuple[Tones, Mixtures, float] | None:
    if not sampled_tones(survey).are_plain():
        return None
    tones = sampled_tones(survey, True)
    return tones, *fit_tones(survey, tones.classes(None))


def improved(
    small: Scene, mixtures: Mixtures, weights: np.ndarray, labels: np.ndarray
) -> np.ndarray:
    """Return the labels of a small scene after one cycle of cuts."""
    crf = GridCRF(mixtures.costs(small), weights, connectivity=connectivity_of(labels.ndim))
    return solve(crf, init=labels, max_iter=1).labels


def _agreement_odds(labels: np.ndarray, sample: Scene) -> float:
    """Return how many pairs of neighbours there are for each pair whose labels differ."""
    edges = differing = 1
    valid = full_mask(sample.mask, sample.shape)
    for here, there in map(edge_ends, joining(offsets(labels.ndim), sample.spacing)):
        exists = valid[here] & valid[there]
        edges += int(np.count_nonzero(exists))
        differing += int(np.count_nonzero(exists & (labels[here] != labels[there])))
    return edges / differing


def _smoothness(odds: float) -> float:
    return min(max(round(math.log(odds) / 2, 2), Plain.least_smoothness), Plain.most_smoothness)


def _sample_smoothness(odds: float, scale: float) -> float:
    """Pixels picked `scale` apart may step over whole regions, which smoothing would then blend."""
    return 0.0 if scale > 1 and odds < _COHERENT_ODDS else _smoothness(odds)
