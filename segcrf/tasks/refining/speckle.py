"""How hard to smooth a classifier's output, judged by its specks.

A lone pixel has no neighbour of its class, diagonals included. A pair is two pixels that have only
each other, or two lone ones side by side. Lone pixels need just enough smoothing to remove them.
Pairs show that the errors come in clumps, and so that there are larger ones too. Straight runs one
pixel wide show the opposite: noise seldom makes them, so the map has fine detail, and its specks
may be the dots of a text.
"""

from collections.abc import Iterator, Sequence
from itertools import combinations, product

import numpy as np

from segcrf.base.checks import has_frames
from segcrf.base.windows import Window
from segcrf.energy.neighbours import edge_ends, joining, offsets
from segcrf.tasks.refining.scores import Scores, margins

Steps = Sequence[tuple[int, ...]]

# A map is full of clumps when it has a pair for every three lone pixels: about 8% of random flips.
_FULL_CLUMPING = 1 / 3
# Ragged outlines in a clean map shed a few specks. So many, plus so many a pixel, say little.
_STRAY_SPECKS = 8
_STRAY_SPECKS_PER_PIXEL = 5e-4
# A lone pixel's edges weigh 6.8, and each pixel of a line adds at most 5.4: there is room for this.
_OVERSHOOT = 1.2
# A lone pixel with less than this share of the mean outline is on the grid's border, or is a dot
# that the image shows too. Smoothing that removed it would remove lines as well.
_ORDINARY_OUTLINE = 0.7
_WEAK_QUANTILE = 0.1  # the image's noise weakens some outlines, and those specks should go too
_BENDS = (0.02, 0.05)  # the most that thin true regions give, and the least that classifiers do


def speckliness(samples: Sequence[Scores]) -> float:
    """Return 0 for a map without clumps of specks, up to 1 for one that is full of them.

    A volume is judged by its cleanest set of slices: a fibre is a speck only in those across it.
    """
    ndim = samples[0].best.ndim
    pixels = sum(s.best.size if s.mask is None else np.count_nonzero(s.mask) for s in samples)
    strays = _STRAY_SPECKS + _STRAY_SPECKS_PER_PIXEL * pixels
    clumping = _FULL_CLUMPING
    first = 1 if has_frames(samples[0].spacing) else 0
    for plane in combinations(range(first, ndim), min(ndim, 2)):
        across = [axis for axis in range(ndim) if axis not in plane]
        steps = [step for step in offsets(ndim, ndim) if not any(step[axis] for axis in across)]
        lone, pairs, runs = np.sum([_census(scores, steps) for scores in samples], axis=0)
        clumping = min(clumping, min(lone, pairs) / (lone + runs + strays))
    return float(clumping / _FULL_CLUMPING) ** 2  # slow to start, as a few pairs say little


def independence(samples: Sequence[Scores]) -> float:
    """Return 1 if each pixel errs by itself, down to 0 if neighbours err together.

    How often two pixels differ then rises evenly with their distance, since only true outlines
    add to it. Clumps of errors make it rise fast at first.
    """
    differing, compared = np.zeros((2, 3))
    for scores, lag in product(samples, range(3)):
        for axis in range(scores.best.ndim)[-2:]:
            best = scores.best.swapaxes(0, axis)
            differs = best[:-3] != best[lag + 1 :][: len(best[:-3])]
            if scores.mask is not None:
                mask = scores.mask.swapaxes(0, axis)
                differs = differs[mask[:-3] & mask[lag + 1 :][: len(differs)]]
            differing[lag] += np.count_nonzero(differs)
            compared[lag] += differs.size
    if samples[0].best.ndim == 1 or not differing.all():
        return 0.0
    near, middle, far = differing / compared
    return float(np.interp((2 * middle - near - far) / near, _BENDS, (1, 0)))


def least_smoothness(
    samples: Sequence[Scores], weights: Sequence[np.ndarray], steps: Steps, most_cost: float
) -> float:
    """Return the factor on each sample's edge `weights` that removes a typical lone pixel."""
    at_stake, outlines = [], []
    for scores, planes in zip(samples, weights, strict=True):
        around = joining(offsets(scores.best.ndim, scores.best.ndim), scores.spacing)
        lone = _surrounded(scores, around) & (_companions(scores, around) == 0)
        outline = planes.sum(axis=0)
        for plane, (here, there) in zip(planes, map(edge_ends, steps), strict=True):
            outline[there] += plane[here]
        lone &= outline > _ORDINARY_OUTLINE * outline.sum() / max(1, np.count_nonzero(outline))
        at_stake.append(np.minimum(margins(scores.costs[lone]), most_cost))
        outlines.append(outline[lone])
    if not any(map(len, outlines)):
        return 0.0
    weak_outline = np.quantile(np.concatenate(outlines), _WEAK_QUANTILE)
    return float(_OVERSHOOT * np.median(np.concatenate(at_stake)) / weak_outline)


def _census(scores: Scores, steps: Steps) -> tuple[int, int, int]:
    """Count lone pixels, pairs, and edges in the middle of a straight, thin run of four."""
    companions, counted = _companions(scores, steps), _surrounded(scores, steps)
    has_one, has_two = counted & (companions == 1), companions == 2
    has_two &= companions.max() > 2  # in a single row, no run is thinner than another
    lone, pairs, runs = counted & (companions == 0), 0, 0
    for step, (here, there, agree) in zip(steps, _agreements(scores, steps), strict=True):
        pairs += int(np.count_nonzero(agree & has_one[here] & has_one[there]))
        pairs += int(np.count_nonzero(lone[here] & lone[there]))
        in_line = has_two & (_companions(scores, [step]) == 2)
        runs += int(np.count_nonzero(agree & in_line[here] & in_line[there]))
    return int(np.count_nonzero(lone)), pairs, runs


def _surrounded(scores: Scores, steps: Steps) -> np.ndarray:
    """Return the pixels with no masked neighbour; the others may be the tips of hidden regions."""
    surrounded = np.ones(scores.best.shape, bool)
    if scores.mask is not None:
        surrounded &= scores.mask
        for here, there in map(edge_ends, steps):
            surrounded[here] &= scores.mask[there]
            surrounded[there] &= scores.mask[here]
    return surrounded


def _companions(scores: Scores, steps: Steps) -> np.ndarray:
    """Count the neighbours that share each pixel's best class."""
    count = np.zeros(scores.best.shape, np.uint8)
    for here, there, agree in _agreements(scores, steps):
        count[here] += agree
        count[there] += agree
    return count


def _agreements(scores: Scores, steps: Steps) -> Iterator[tuple[Window, Window, np.ndarray]]:
    for here, there in map(edge_ends, steps):
        agree = scores.best[here] == scores.best[there]
        if scores.mask is not None:
            agree &= scores.mask[here] & scores.mask[there]
        yield here, there, agree
