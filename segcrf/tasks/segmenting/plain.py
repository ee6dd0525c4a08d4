"""Segmenting a plain image: one of a few flat tones, such as a scan, a drawing or a micrograph."""

import math
from dataclasses import replace
from itertools import permutations

import numpy as np

from segcrf.base.memo import remembered
from segcrf.base.scene import Scene
from segcrf.costs.appearance.colors import even_space
from segcrf.costs.appearance.mixtures import Mixtures, count_shares
from segcrf.costs.appearance.model import Model
from segcrf.costs.appearance.tones import Tones, graded_mixtures, tone_mixtures
from segcrf.costs.edges import connectivity_of, fit_contrast
from segcrf.costs.weights import Floor, Plain
from segcrf.energy.grid import GridCRF
from segcrf.energy.neighbours import edge_ends, joining, offsets
from segcrf.problem.band import widened
from segcrf.problem.result import full_mask
from segcrf.solvers.solve import solve
from segcrf.solvers.start import cheapest
from segcrf.tasks.segmenting.survey import Survey

_REFITS = 2
_GLANCE = 1200  # pixels, at least
_COHERENT_ODDS = 6.0  # below this, regions are only a few samples wide
_DETOUR = 1.1  # a blend's color makes the way between two others at most this much longer
_MOSTLY, _BLUR = 0.8, 8  # and this share of it lies within this many pixels of both


@remembered
def sampled_tones(survey: Survey, with_neighbours: bool = False) -> Tones:
    """Return the tones of the sample; if asked, with noise averaged among true neighbours first."""
    space, sample = even_space(survey.space), survey.sample
    around = survey.neighbours if with_neighbours else None
    return Tones(
        space.colors(sample.pixels), sample.mask, None if around is None else space.colors(around)
    )


@remembered
def is_plain(survey: Survey) -> bool:
    """Say whether it is a few flat tones, or grey marks on one ground. A glance settles a photo."""
    sample = survey.sample
    step = int((math.prod(sample.shape) / _GLANCE) ** (1 / len(sample.shape)))
    if step > 1 and sample.mask is None:
        glance = sample.pixels[(slice(None, None, step),) * len(sample.shape)]
        if not Tones(even_space(survey.space).colors(glance), None).are_plain:
            return False
    return sampled_tones(survey).are_plain


@remembered
def fit_tones(survey: Survey, count: int | None) -> Model:
    """Return `count` tones, or the distinct ones, refitted in turn with the solver."""
    groups, sample = sampled_tones(survey, True).classes(count), survey.sample
    valid, labels = full_mask(sample.mask, sample.shape), np.zeros(sample.shape, np.int64)
    labels[valid] = groups
    model = fit_class_gaussians(survey, groups)
    for _ in range(_REFITS):
        smoothness = _sample_smoothness(_agreement_odds(labels, sample), survey.scale(sample))
        weights = fit_contrast(model._mixtures.space, sample, model._floor).weights(sample)
        labels = improved(sample, model._mixtures, np.float32(smoothness) * weights, labels)
        if not np.bincount(labels[valid], minlength=groups.max() + 1).all():
            break
        model = fit_class_gaussians(survey, labels[valid])
    return model


def fit_class_gaussians(survey: Survey, groups: np.ndarray, are_graded: bool = False) -> Model:
    """Return a Gaussian for each group of the sample, and the smoothing that suits them."""
    space, sample = even_space(survey.space), survey.sample
    labels = np.zeros(sample.shape, np.int64)
    labels[full_mask(sample.mask, sample.shape)] = groups
    fit = graded_mixtures if are_graded else tone_mixtures
    mixtures = fit(space, space.colors(sample.valid_pixels()), groups)
    smoothness = _smoothness(_agreement_odds(labels, sample) * survey.scale(sample))
    # Heavy noise hides any thin line, and has a long tail if it is clipped. Neither one wild pixel
    # nor the steep steps round it then prove much.
    noisiness = _noisiness(survey, mixtures)
    doubt = Plain.doubt ** (1 - noisiness) * Plain.noisy_doubt**noisiness
    mixtures = replace(mixtures, shares=count_shares(np.eye(mixtures.classes), doubt))
    floor = round(Floor.plain + noisiness * (Floor.noisy - Floor.plain), 2)
    return Model._of(mixtures, (), smoothness, floor)


def without_blends(survey: Survey, model: Model) -> Model:
    """Part between its two sides each tone that is only the blurred edge between them."""
    sample, means = survey.sample, model._mixtures.palette.means
    valid, labels = full_mask(sample.mask, sample.shape), cheapest(model._mixtures.costs(sample))
    areas = [valid & (labels == tone) for tone in range(len(means))]
    near = [widened(area, max(2, round(_BLUR / survey.scale(sample)))) for area in areas]
    sizes, pure = list(map(np.count_nonzero, areas)), set(range(len(means)))
    for tone, one, other in permutations(range(len(means)), 3):
        detour = math.dist(means[one], means[tone]) + math.dist(means[tone], means[other])
        is_between = detour < _DETOUR * math.dist(means[one], means[other])
        if not (is_between and {one, other} <= pure):
            continue
        if np.count_nonzero(areas[tone] & near[one] & near[other]) > _MOSTLY * sizes[tone]:
            pure.discard(tone)
    if len(pure) == len(means):
        return model
    colors = model._mixtures.space.colors(sample.valid_pixels()).T
    groups = np.square(colors[:, np.newaxis] - means[sorted(pure)]).sum(axis=-1).argmin(axis=1)
    return fit_class_gaussians(survey, np.unique(groups, return_inverse=True)[1], are_graded=True)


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
    return 0.0 if scale > 1 and odds < _COHERENT_ODDS else _smoothness(odds) / scale**0.5


def labels_beside(survey: Survey, mixtures: Mixtures) -> tuple[np.ndarray, np.ndarray]:
    """Return the best labels of the sample's valid pixels, and ``(n, pixels)`` beside them."""
    sample, ndim = survey.sample, len(survey.shape)
    labels, valid = cheapest(mixtures.costs(sample)), full_mask(sample.mask, sample.shape)
    if survey.neighbours is not None:
        beside = cheapest(mixtures.color_costs(mixtures.space.colors(survey.neighbours)))
    else:
        steps = [way * np.array(step) for way in (1, -1) for step in offsets(ndim, ndim)]
        beside = np.stack([labels] * len(steps))
        for plane, (here, there) in zip(beside, map(edge_ends, steps), strict=True):
            plane[here] = np.where(valid[there], labels[there], labels[here])
    return labels[valid], beside[:, valid]


def _noisiness(survey: Survey, mixtures: Mixtures) -> float:
    """Return from 0 to 1, by the share of the pixels that color alone leaves as lone specks."""
    labels, beside = labels_beside(survey, mixtures)
    specks = (beside != labels).all(axis=0).mean()
    return float(np.interp(math.log(specks + 1e-9), np.log(Plain.specks), (0, 1)))
