"""Segmenting a photo from hints: cues at working size, beside each pixel's color."""

from dataclasses import replace

import numpy as np

from segcrf.base.memo import remembered
from segcrf.base.windows import whole
from segcrf.costs.appearance.colors import photo_space
from segcrf.costs.appearance.mixtures import Mixtures, count_shares, fit_mixtures
from segcrf.costs.appearance.model import Model
from segcrf.costs.edges import fit_contrast
from segcrf.costs.terms import Prior, Term, Weighted
from segcrf.costs.weights import Floor, Hinted, Plain, WithNetwork
from segcrf.costs.working_image import WorkingImage, probabilities
from segcrf.imaging.resample import scattered
from segcrf.problem.problem import Problem
from segcrf.problem.result import full_mask
from segcrf.solvers.start import cheapest
from segcrf.tasks.segmenting.case import Case
from segcrf.tasks.segmenting.evidence import Evidence, weigh_hints, weigh_main_object
from segcrf.tasks.segmenting.hints import Hints
from segcrf.tasks.segmenting.learnt import Learnt
from segcrf.tasks.segmenting.network import network_name, require_fit_for_network, view_of
from segcrf.tasks.segmenting.survey import Survey

# The colours of a distinct object differ from its background's by at least this total variation.
_DISTINCT = 0.2
_THINNING = 3


def learn_cues(case: Case) -> Learnt:
    assert case.hints is not None
    thing, network = None, _network(case)
    if case.hints.is_one_object and case.hints.pins.box is None and case.is_picture:
        from segcrf.tasks.segmenting.closing_in import closed_in  # it loads SciPy

        case, thing = closed_in(case)
    assert case.hints is not None
    return _learnt(case.survey, case.hints, weigh_hints(case.survey, case.hints, network, thing))


def learn_main_object(case: Case) -> Learnt:
    """A box says which object is meant. Any other hints correct the one that the networks find."""
    hints, network = case.hints or Hints.none(), _network(case)
    assert network is not None
    if hints.pins.box is not None:
        return learn_cues(case)
    return _learnt(case.survey, hints, weigh_main_object(case.survey, hints, network))


def _network(case: Case) -> str | None:
    if network := network_name(case.request.network):
        require_fit_for_network(case.survey.image, len(case.hints.class_ids) if case.hints else 2)
    return network


def _learnt(survey: Survey, hints: Hints, evidence: Evidence) -> Learnt:
    space, small = remembered(photo_space)(survey.space), survey.shrunk(survey.cells)
    working = survey.working
    members, certain = probabilities(evidence.total), np.eye(len(hints.class_ids))
    pins = hints.pins.within(survey.window).scaled(survey.shape, small.shape)
    pins.impose(np.moveaxis(members, 0, -1), certain[pins.labels], certain[0])
    mixtures = survey.mixtures(space, small, members)

    # A pixel costs its cell's scores, plus what its colour says beyond that of the cell.
    cells = _costs(evidence.scores) - Hinted.color * mixtures.color_costs(working.colors)
    cells -= cells.min(axis=-1, keepdims=True)
    terms: list[Term] = [Weighted(mixtures, Hinted.color), Prior(cells, survey.window)]
    smoothness = max(1.0, Hinted.smoothness * working.side) * survey.scale(small)
    alone = _standalone(survey, members, mixtures)
    model = Model._of(alone, hints.class_ids, round(smoothness, 2), Floor.photo)
    if evidence.logits is not None:
        terms.append(Prior(_costs(evidence.logits), view_of(survey)))
        smoothness *= WithNetwork.smoothness
    edges = fit_contrast(space, survey.image, Floor.photo, survey.window)
    return Learnt(
        Problem(survey.image, hints.class_ids, (*terms,), edges, round(smoothness, 2), hints.pins),
        model,
        is_distinct=bool(hints.pins and evidence.logits is not None)
        or _is_distinct(working, members),
    )


def learn_like_object(case: Case, marked: Learnt) -> Learnt:
    """Learn the colors of what is marked, and then look for them everywhere."""
    survey, hints, model = case.survey, case.hints, marked.model
    assert model is not None and hints is not None
    # The look-alikes were taken for another class. Unless that gains by its size, they change over.
    mixtures, pixels = model._mixtures, survey.sample.valid_pixels()
    mixtures = replace(mixtures, shares=count_shares(mixtures.shares, doubt=0))
    labels = cheapest(mixtures.color_costs(mixtures.space.colors(pixels)))
    mixtures = fit_mixtures(mixtures.space, pixels, np.equal.outer(range(mixtures.classes), labels))
    model = Model._of(mixtures, hints.class_ids, Plain.most_smoothness, Floor.plain)
    return Learnt.of(survey, model, hints.pins)


def _costs(scores: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(np.moveaxis(scores.max(axis=0) - scores, 0, -1), np.float32)


def _standalone(survey: Survey, members: np.ndarray, mixtures: Mixtures) -> Mixtures:
    """Return mixtures that can do without the hints: they know all the background, and sizes."""
    image, sample = survey.image, survey.sample
    sizes = members.mean(axis=tuple(range(1, members.ndim)))
    if survey.window != whole(image.shape) and sample.shape == members.shape[1:]:
        # The image's sample and the window's, each thinned as they serve only for a palette.
        some = (slice(None, None, _THINNING),) * len(image.shape)
        picks = scattered(image.shape, sample.crop(some).shape, survey.seed)
        sides = zip(picks, survey.window, strict=True)
        inside = np.all([(side.start <= at) & (at < side.stop) for at, side in sides], axis=0)
        picked, mask = image.at(picks)
        beyond = full_mask(mask, inside.shape) & ~inside
        pixels = np.vstack([sample.crop(some).valid_pixels(), picked[beyond]])
        members = members[:, *some][:, full_mask(sample.mask, sample.shape)[some]]
        members = np.hstack([members, np.outer([1, 0], np.ones(beyond.sum()))])
        mixtures, sizes = fit_mixtures(mixtures.space, pixels, members), members.mean(axis=1)
    # Half the log of each class's size: all of it would let smoothing erase the small ones.
    return replace(mixtures, shares=mixtures.shares * np.sqrt(sizes + 1e-6)[:, np.newaxis])


def _is_distinct(working: WorkingImage, members: np.ndarray) -> bool:
    counts = working.counts(members)
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1e-9)
    return bool(np.abs(shares[0] - shares[1]).sum() / 2 > _DISTINCT)
