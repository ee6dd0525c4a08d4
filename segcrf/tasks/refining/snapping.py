"""Letting the image decide where scores are unsure over a wide area, as along a blurred outline."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from segcrf.base.checks import has_frames
from segcrf.base.scene import Image
from segcrf.base.threads import each_alone
from segcrf.base.windows import Tiles, Window, extent, side_for, thinned, whole
from segcrf.costs.appearance.colors import fit_color_space
from segcrf.costs.appearance.nearby import NearbyColors
from segcrf.costs.weights import Snap
from segcrf.energy.neighbours import edge_ends, offsets
from segcrf.problem.band import widened
from segcrf.solvers.start import cheapest
from segcrf.tasks.refining.scores import Scores, margins

_UNSURE = math.log(3)  # odds of under 3 to 1
_MOST_SAMPLES = 1 << 22
_PIXELS_AT_ONCE = 1 << 22
_REACH = {1: 4, 2: 4, 3: 2}  # in samples on each side, by the number of axes


def unsure_width(maps: Sequence[Scores]) -> float:
    """Return the pixels amid unsure ones, for each edge between two classes.

    That is about the width of an unsure band along the outlines, and near 0 for mere noise.
    """
    amid = outline = 0
    for scores in maps:
        sure = margins(scores.costs) > _UNSURE
        valid = np.ones_like(sure) if scores.mask is None else scores.mask
        amid += int(np.count_nonzero(~widened(sure | ~valid, 1)))
        for here, there in map(edge_ends, offsets(sure.ndim)):
            differs = scores.best[here] != scores.best[there]
            outline += int(np.count_nonzero(differs & valid[here] & valid[there]))
    return amid / outline if outline else 0.0


def snapping_bonus(surveyed: np.ndarray) -> float:
    """Return the most that the rarest class may gain, given some pixels' costs in rows.

    It must not outweigh a ground that is itself unsure, nor decide a trimap's band of ties.
    """
    each = margins(surveyed)
    unsure = each[each < Snap.sure / 2]
    typical = np.median(unsure) if unsure.size else 0
    return float(min(Snap.most_bonus, typical, np.median(each) / 2))


def nearby_colors(
    guide: Image, read: Callable[[Window], Scores], bonuses: np.ndarray, width: float
) -> NearbyColors:
    """Sample the image so sparsely that a pixel's samples reach across a band of `width`."""
    read = partial(_balanced, read, bonuses)
    ndim, is_stack = len(guide.shape), has_frames(guide.spacing)
    reach = (0, _REACH[2], _REACH[2]) if is_stack else (_REACH[ndim],) * ndim
    step = min(max(Snap.least_reach, Snap.reach * width), max(guide.shape) / 2) / max(reach)
    step = max(step, (math.prod(guide.shape) / _MOST_SAMPLES) ** (1 / (ndim - is_stack)))
    steps = tuple(max(1, round(step / size)) for size in guide.spacing)
    counts = extent(thinned(whole(guide.shape), steps))
    side = side_for(guide.shape, _PIXELS_AT_ONCE)
    tiles = Tiles.regular(counts, [max(1, side // step) for step in steps])

    def sampled(tile: Window) -> tuple[np.ndarray, ...]:
        spans = zip(tile, steps, strict=True)
        window = tuple(slice(at.start * n, (at.stop - 1) * n + 1, n) for at, n in spans)
        scores = read(window)
        return guide.crop(window).pixels, scores.best, _sureness(scores, masked=0)

    parts = each_alone(sampled, tiles)
    pixels, labels, sureness = (np.empty(counts + a.shape[ndim:], a.dtype) for a in parts[0])
    for tile, part in zip(tiles, parts, strict=True):
        pixels[tile], labels[tile], sureness[tile] = part
    space = fit_color_space(pixels[sureness > 0] if sureness.any() else pixels[(0,) * ndim][None])
    colors = np.ascontiguousarray(np.moveaxis(space.colors(pixels), 0, -1))
    doubt = partial(_doubt, read)
    return NearbyColors(space, len(bonuses), steps, reach, colors, labels, sureness, doubt)


def _balanced(read: Callable[[Window], Scores], bonuses: np.ndarray, window: Window) -> Scores:
    """Return the scores as they stand once each class has its bonus."""
    scores = read(window)
    costs = scores.costs - bonuses
    best = cheapest(costs)
    return replace(scores, costs=costs - np.take_along_axis(costs, best[..., None], -1), best=best)


def _doubt(read: Callable[[Window], Scores], window: Window) -> np.ndarray:
    return np.minimum(2 * (1 - _sureness(read(window), masked=1)), 1)


def _sureness(scores: Scores, masked: int) -> np.ndarray:
    sureness = np.minimum(margins(scores.costs) / np.float32(Snap.sure), 1)
    return sureness if scores.mask is None else np.where(scores.mask, sureness, np.float32(masked))
