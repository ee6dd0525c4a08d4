"""What a pixel's surroundings say of its true label, learnt from the noisy labels themselves.

Flips are independent, so the labels around a pixel say nothing of whether it flipped. How often
label k sits in a given context is therefore a known mixture of how often it belongs there and how
often noise puts it anywhere, and can be unmixed (Weissman, Ordentlich, Seroussi, Verdú and
Weinberger 2005). This is what tells the end of a thin stroke from a speck.
"""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from segcrf.energy.neighbours import edge_length
from segcrf.tasks.denoising.dots import DOT_REACH, dot_shares, places

UNKNOWN = 255  # in a uint8 array of labels: a masked pixel
_NEAR = 2  # how far a context extends along each axis
REACH = max(_NEAR, DOT_REACH)
_MOST_INKS = 3  # a map of more labels is no page
_CONTEXT_SIZE = 24  # a 5×5 square
# Contexts from coarse to fine: the exact pattern of so many nearest pixels, and the number of
# votes from the others, in bins of so many.
_DETAIL = ((0, 1), (4, 2), (8, 3), (12, 4))
_PSEUDO_COUNTS = (2, 8, 32, 128, 1024, 16384)
_BORROWED = 300  # pixels: the most that coarser contexts add to the proof that a label is rare
_TRUSTED_FLIPS = 8  # a label's own rate counts as much as the mean once so many flips are due
_LEAST_PRIOR = 1e-4
_LEAST_RATE = 1e-9  # keeps the costs of a clean image finite
_QUIET_SHARE = 0.2  # of the pixels; noise is counted where the neighbours agree most
# Of those, the share with the fewest specks in a box of this width, or at least so many.
_CALM_SHARE, _CALM_WIDTH, _LEAST_CALM = 0.3, 25, 10_000
# Under this rate the specks may be a scan's own, and removing them would add errors. So they are
# counted short by this many standard deviations.
_OWN_SPECKS, _DOUBT = 1e-3, 2.0
_SURE = 4.0  # standard deviations, which chance doesn't reach in any of a few thousand contexts


@dataclass(frozen=True, eq=False)
class LabelContexts:
    """The noise in a label map, and the prior of each label in each context.

    Attributes
    ----------
    rates : ndarray, shape (K,)
        The chance that noise turns a pixel of another label into label k.
    log_priors : ndarray, shape (K, 2, contexts)
        The log of the chance that a pixel truly has label k, given which neighbours show k: for
        a pixel that shows another label, and for one that shows k.
    log_dots : ndarray, shape (K, places), or None
        On a page, the same for a pixel that shows k while no neighbour does, by its place.
    """

    rates: np.ndarray
    log_priors: np.ndarray
    log_dots: np.ndarray | None

    def costs(self, labels: np.ndarray, spacing: Sequence[float], strength: float) -> np.ndarray:
        """Return ``-log P(seen | k) - strength · log P(k | context)``; 0 at unknown pixels."""
        rates = np.maximum(self.rates, _LEAST_RATE)
        around = _neighbours(labels, spacing)
        costs = np.empty((*labels.shape, len(rates)), np.float32)
        for label, log_prior in enumerate(self.log_priors):
            likelihood = np.ones(UNKNOWN + 1)
            likelihood[: len(rates)] = rates
            likelihood[label] += 1 - rates.sum()
            shows, codes = labels == label, _codes(around == label)
            prior = log_prior[shows.astype(np.uint8), codes]
            if self.log_dots is not None and (is_lone := shows & (codes == 0)).any():
                as_dots = self.log_dots[label, places(shows)[is_lone]]
                prior[is_lone] = np.maximum(prior[is_lone], as_dots)
            costs[..., label] = -np.log(likelihood)[labels] - strength * prior
        costs[labels == UNKNOWN] = 0
        return costs


def learn_contexts(
    samples: Sequence[np.ndarray], spacing: Sequence[float], rates: np.ndarray
) -> LabelContexts:
    """Count the contexts in uint8 label maps whose noise has the given `rates`."""
    seen, around = _known_pixels(samples, spacing)

    def unmixed(shown: np.ndarray, rate: float) -> np.ndarray:
        # shown = prior · (1 - Σ rates) + rate
        prior = (shown - rate) / (1 - rates.sum())
        return np.log(np.clip(prior, _LEAST_PRIOR, 1), dtype=np.float32)

    log_priors, log_dots = [], []
    for label, rate in enumerate(rates):
        codes, shows = _codes(around == label), seen == label
        log_priors.append(unmixed(_frequencies(codes, shows), rate))
        if len(spacing) == 2 and len(rates) <= _MOST_INKS:
            where = np.concatenate([places(each == label)[each != UNKNOWN] for each in samples])
            log_dots.append(unmixed(dot_shares(where[codes == 0], shows[codes == 0]), rate))
    return LabelContexts(rates, np.array(log_priors), np.array(log_dots) if log_dots else None)


def flip_rates(samples: Sequence[np.ndarray], spacing: Sequence[float], count: int) -> np.ndarray:
    """Return how often each of `count` labels turns up inside the flat areas of the others.

    Noise falls everywhere alike, while a picture's own specks gather in its rough parts. So flips
    are counted in the calmest places, which are chosen without a look at the pixel to be counted.
    """
    seen, around = _known_pixels(samples, spacing)
    votes = np.array([(around == label).sum(axis=0, dtype=np.uint8) for label in range(count)])
    agreement, expected = votes.max(axis=0), votes.argmax(axis=0)
    quiet = agreement >= np.quantile(agreement, 1 - _QUIET_SHARE, method="lower")
    roughness = _nearby(seen != expected, samples)
    share = np.clip(_LEAST_CALM / np.count_nonzero(quiet), _CALM_SHARE, 1)
    quiet &= roughness <= np.quantile(roughness[quiet], share)
    flips = np.bincount(seen[quiet & (seen != expected)], minlength=count)
    chances = np.count_nonzero(quiet) - np.bincount(expected[quiet], minlength=count)
    if 0 < flips.sum() < _OWN_SPECKS * np.count_nonzero(quiet):
        flips = flips * max(1 - _DOUBT / np.sqrt(flips.sum()), 0)
    ceilings = [_rarest(_codes(around == label), seen == label) for label in range(count)]
    return np.minimum(pooled_rates(flips, chances), ceilings)


def pooled_rates(hits: np.ndarray, chances: np.ndarray) -> np.ndarray:
    """Return ``hits / chances``, drawn to the mean rate where there are few chances.

    Text has no flat ink to count holes in, and a dark picture no light areas to show pepper.
    """
    mean = hits.sum() / max(chances.sum(), 1)
    trust = _TRUSTED_FLIPS / max(mean, _LEAST_RATE)
    return (hits + trust * mean) / (chances + trust)


def _nearby(marks: np.ndarray, samples: Sequence[np.ndarray]) -> np.ndarray:
    """Count the other `marks` in a wide box around each. They are listed as `_known_pixels` are."""
    from scipy.ndimage import uniform_filter

    counts, stop = [], 0
    for known in (labels != UNKNOWN for labels in samples):
        grid = np.zeros(known.shape, np.float32)
        start, stop = stop, stop + int(np.count_nonzero(known))
        grid[known] = marks[start:stop]
        total = uniform_filter(grid, _CALM_WIDTH, mode="constant") * _CALM_WIDTH**grid.ndim
        counts.append(np.rint(total - grid)[known])
    return np.concatenate(counts)


def _rarest(codes: np.ndarray, hits: np.ndarray) -> float:
    """Return a bound on the least share of `hits` in any context, which no noise rate can exceed.

    It tells a halftone, whose dots avoid each other, from noise.
    """
    totals = np.bincount(codes)
    # The square root of a Poisson count has a standard deviation of a half.
    most_hits = (np.sqrt(np.bincount(codes, hits) + 1) + _SURE / 2) ** 2
    return float(np.min(most_hits / np.maximum(totals, 1)))


def _known_pixels(
    samples: Sequence[np.ndarray], spacing: Sequence[float]
) -> tuple[np.ndarray, np.ndarray]:
    """Return the labels of all known pixels, and their neighbours' labels, a row for each."""
    seen = [labels[labels != UNKNOWN] for labels in samples]
    around = [_neighbours(labels, spacing)[:, labels != UNKNOWN] for labels in samples]
    return np.concatenate(seen), np.concatenate(around, axis=1)


def _neighbours(labels: np.ndarray, spacing: Sequence[float]) -> np.ndarray:
    """Return the labels around each pixel, nearest first, with shape ``(neighbours, *grid)``.

    The opposite neighbour, or else the one before, stands in for one that is unknown or off the
    grid. Padding would show a pixel a copy of itself, and so vouch for its noise.
    """
    padded = np.pad(labels, _NEAR, constant_values=UNKNOWN)

    def shifted(offset: Sequence[int]) -> np.ndarray:
        corner = (_NEAR + move for move in offset)
        return padded[tuple(slice(a, a + n) for a, n in zip(corner, labels.shape, strict=True))]

    around = [np.full_like(labels, UNKNOWN)]
    for offset in itertools.islice(_offsets_by_length(spacing), _CONTEXT_SIZE):
        neighbour = shifted(offset).copy()
        for stand_in in (shifted([-move for move in offset]), around[-1]):
            np.copyto(neighbour, stand_in, where=neighbour == UNKNOWN)
        around.append(neighbour)
    return np.array(around[1:])


def _offsets_by_length(spacing: Sequence[float]) -> Iterator[tuple[int, ...]]:
    box = itertools.product(range(-_NEAR, _NEAR + 1), repeat=len(spacing))
    return filter(any, sorted(box, key=lambda offset: edge_length(offset, spacing)))


def _codes(votes: np.ndarray) -> np.ndarray:
    """Number each pixel's context: a bit for each near neighbour, then the far ones' count."""
    near = _DETAIL[-1][0]
    codes = votes[near:].sum(axis=0, dtype=np.uint16) << near
    for bit, vote in enumerate(votes[:near]):
        codes |= vote.astype(np.uint16) << bit
    return codes


def _frequencies(codes: np.ndarray, hits: np.ndarray) -> np.ndarray:
    """Return the share of `hits` in every context, with one miss left out and with one hit.

    A pixel is judged without its own count, or noise in a rare context would vouch for itself. A
    context leans on the coarser one that holds it, as hard as predicts the left-out pixels best.
    """
    near = _DETAIL[-1][0]
    far_votes, pattern = np.divmod(np.arange((_CONTEXT_SIZE - near + 1) << near), 1 << near)
    counts = np.array([np.bincount(codes[part], minlength=len(pattern)) for part in (~hits, hits)])
    met = np.flatnonzero(counts.any(axis=0))
    share = np.tile((np.bitwise_count(pattern) + far_votes + 0.5) / (_CONTEXT_SIZE + 1), (2, 1))
    for bits, width in _DETAIL:
        votes = np.bitwise_count(pattern >> bits) + far_votes
        group = ((votes + width - 1) // width << bits) + pattern % (1 << bits)
        pooled = np.array([np.bincount(group, row)[group] for row in counts])
        trials = [_blended(pooled[:, met], share[:, met], pseudo) for pseudo in _PSEUDO_COUNTS]
        fits = [(counts[:, met] * np.log([1 - trial[0], trial[1]])).sum() for trial in trials]
        share = _blended(pooled, share, _PSEUDO_COUNTS[np.argmax(fits)])
    # n pixels can't show that a share is below 1/n.
    return np.maximum(share, 1 / (pooled.sum(axis=0) + _BORROWED))


def _blended(counts: np.ndarray, coarser: np.ndarray, pseudo_count: int) -> np.ndarray:
    """Return the share of hits in (misses, hits), less one of either, drawn towards `coarser`."""
    misses, hits = counts
    fewer_misses, fewer_hits = np.maximum(counts - 1, 0)
    totals = np.array([fewer_misses + hits, misses + fewer_hits]) + pseudo_count
    share = (np.array([hits, fewer_hits]) + pseudo_count * coarser) / totals
    return np.clip(share, _LEAST_RATE, 1 - _LEAST_RATE)
