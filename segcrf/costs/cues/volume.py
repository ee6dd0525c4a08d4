"""How likely each voxel is to be the object that marks or a box mean, in log-odds.

A small perceptron weighs the cues of each voxel. Some come from the hints alone, and the rest from
the current belief, so each stage sees what the last one found (auto-context; Tu and Bai 2010).
Lengths count in units of the object's radius, and tones in units of their spread, so the same
weights serve any anatomy and voxel size. benchmarks/fit_volumes.py fits them.
"""

from collections.abc import Sequence
from functools import cache
from importlib.resources import files

import numpy as np
from scipy import ndimage
from scipy.special import expit

from segcrf.base.windows import Window, outside, whole
from segcrf.costs.cues import slices
from segcrf.costs.cues.paths import at_seeds, barrier_distance, diffused, geodesic_distance
from segcrf.imaging.blur import blurred
from segcrf.imaging.distances import distance_to, signed_distance

STAGES = 4
_BINS = 48
_TINY = 1e-4


class VolumeCues:
    """The cues of `colors` ``(planes, *grid)`` with voxels marked `on` and `off` the object."""

    def __init__(
        self,
        colors: np.ndarray,
        spacing: Sequence[float],
        on: np.ndarray,
        off: np.ndarray,
        box: Window | None,
    ) -> None:
        self.spacing, self.on = spacing, on
        self.off = off | outside(box or whole(on.shape), whole(on.shape))
        round_radius, square_radius = _box_radii(box, on.shape)
        seeds = on if on.any() else round_radius <= max(0.3, round_radius.min())
        self.tones = _tones(colors, seeds, spacing)
        self.smooth = blurred(self.tones, 1.0, spacing)
        boxed = np.zeros_like(self.smooth)
        if box is not None:
            boxed = _log_ratio(self.smooth, square_radius < 1, square_radius > 1)[0]
        if not on.any():  # the middle of a box misses what is bent or hollow
            merit = np.where(
                self.off, -np.inf, blurred(boxed, 1.5, spacing) - 0.5 * round_radius**2
            )
            seeds = merit >= np.sort(merit, axis=None)[-seeds.sum()]
        self.steps = _steps(self.smooth)
        self.lengths = _edge_lengths(self.steps, spacing)
        unlike = np.abs(self.smooth - np.median(self.smooth[seeds]))
        paths = [
            barrier_distance(seeds, unlike[np.newaxis], self.lengths),
            geodesic_distance(at_seeds(seeds), self.lengths),
            geodesic_distance(at_seeds(seeds), _edge_lengths(np.stack([unlike**2] * 3), spacing)),
        ]
        grown = [_over_best_level(distance, unlike, self.off) for distance in paths]
        bounds = slices.between_slices(on, off, spacing)
        if box is not None:
            first = round_radius < 0.85
        elif bounds is not None and off.any():
            first = (bounds[0] + bounds[1] > 0) & (bounds[5] == 0)
        else:
            first = np.sum(grown, axis=0) < 0
        self.first = (first & ~self.off | seeds).astype(np.float32)
        radius = self._radius(self.first)
        to_on, to_off = distance_to(seeds, spacing), distance_to(self.off, spacing)
        has_off = self.off.any()
        from_off = geodesic_distance(at_seeds(self.off), self.lengths)
        barrier = barrier_distance(self.off, self.smooth[np.newaxis], self.lengths)
        self.fixed = [
            *np.arcsinh(np.zeros(slices.CUES) if bounds is None else bounds * (3 / radius)),
            *grown,
            np.log1p(unlike),
            2 * boxed,
            np.log1p(3 * to_on / radius),
            has_off * np.log1p(3 * to_off / radius),
            has_off * _balance(to_off, to_on),
            has_off * _balance(from_off, paths[1]),
            has_off * _balance(barrier, paths[0]),
            has_off * np.log1p(barrier),
            *(np.minimum(each, 2) for each in (round_radius, square_radius)),
            *map(float, (box is not None, bounds is not None, has_off)),
            np.log1p(on.sum()) / 4,
        ]

    def given(self, belief: np.ndarray) -> np.ndarray:
        """Return all cues as ``(cues, voxels)``, beside a probability of the object."""
        spacing = self.spacing
        belief = np.where(self.on, 1, np.where(self.off, 0, belief)).astype(np.float32)
        radius = self._radius(belief)
        depth = signed_distance(belief > min(0.5, belief.max() / 2), spacing)
        # What lies just round the object is what it must be told from.
        around = (1 - belief) * (np.exp(np.minimum(depth, 0) / (1 + 0.4 * radius)) + 0.01)
        sharp, _ = _log_ratio(self.tones, belief, around)
        soft, distinctness = _log_ratio(self.smooth, belief, around)
        marked, _ = _log_ratio(self.tones, self.on + 0.01 * belief, self.off + 0.01 * around)
        reach = 1.5 + 0.2 * radius
        inner, outer = (self._local_mean(weights, reach) for weights in (belief, around))
        contrast = (inner - outer) / (1 + np.square(inner - outer))
        core = (belief > 0.8) & (depth > 0.3 * depth.max()) | self.on
        sure_off = (belief < 0.1) & (depth < -1.5 - 0.3 * radius) | self.off
        from_core = geodesic_distance(at_seeds(core), self.lengths)
        from_off = geodesic_distance(at_seeds(sure_off), self.lengths)
        step = np.median(np.abs(self.steps[np.isfinite(self.steps)])) if belief.size > 1 else 0
        conductance = 0.8 * np.exp(-np.abs(self.steps) / (3 * step + _TINY))
        conductance **= np.reshape(spacing, (3, 1, 1, 1))
        cues = [
            *self.fixed,
            2 * belief - 1,
            *(4 * blurred(belief, sigma, spacing) - 2 for sigma in (1.2, reach)),
            *(diffused(np.stack([4 * belief - 2, sharp]), conductance)),
            np.arcsinh(3 * depth / radius),
            np.arcsinh(depth / 2),
            sharp,
            soft,
            marked,
            blurred(soft, reach / 2, spacing),
            *(
                np.arcsinh(2 * contrast * (t - (inner + outer) / 2))
                for t in (self.tones, self.smooth)
            ),
            np.log1p(np.abs(inner - outer)),
            np.log1p(np.abs(self.smooth - inner)),
            _balance(from_off, from_core),
            np.log1p(np.minimum(from_core, 100)),
            2 * distinctness,
            np.log(radius / 6),
            np.log((1 + max(depth.max(), 0)) / radius),
        ]
        return np.stack([np.broadcast_to(c, belief.shape).ravel() for c in cues], dtype=np.float32)

    def distinctness(self, region: np.ndarray) -> float:
        """Return from 0 to 1 how unlike a region's tones are to those just round it."""
        around = ndimage.maximum_filter(region, 7) & ~region
        return _log_ratio(self.tones, region, around)[1] if region.any() else 0

    def _radius(self, belief: np.ndarray) -> float:
        """Return that of a ball as large as the object."""
        return max(1.5, 0.62 * float(belief.sum() * np.prod(self.spacing)) ** (1 / 3))

    def _local_mean(self, weights: np.ndarray, reach: float) -> np.ndarray:
        mean = (weights * self.tones).sum() / (weights.sum() + _TINY)
        near = blurred(weights * self.tones, reach, self.spacing) + 0.01 * mean
        return near / (blurred(weights, reach, self.spacing) + 0.01)


def object_odds(cues: VolumeCues) -> np.ndarray:
    belief = cues.first
    for stage in range(STAGES):
        odds = perceptron(cues.given(belief), _stages()[stage]).reshape(belief.shape)
        belief = expit(odds)
    return odds


def perceptron(cues: np.ndarray, layers: Sequence[np.ndarray]) -> np.ndarray:
    """Apply layers of rectified units, each a matrix whose last column is the bias."""
    for number, layer in enumerate(layers):
        cues = layer[:, :-1] @ (np.maximum(cues, 0) if number else cues) + layer[:, -1:]
    return cues[0]


@cache
def _stages() -> list[tuple[np.ndarray, ...]]:
    with (files(__package__) / "volume.npz").open("rb") as file, np.load(file) as layers:
        return list(zip(*layers.values(), strict=True))


def _tones(colors: np.ndarray, seeds: np.ndarray, spacing: Sequence[float]) -> np.ndarray:
    """Return one plane, in units of its noise and texture.

    Of several, it is the mix that best tells the seeds from the rest: Fisher's discriminant.
    """
    flat = colors.reshape(len(colors), -1) - colors.mean(axis=(1, 2, 3))[:, np.newaxis]
    spread = flat @ flat.T / flat.shape[1]
    mix = np.linalg.pinv(spread + 0.05 * spread.trace() * np.eye(len(flat))) @ (
        flat[:, seeds.ravel()].mean(axis=1) + 1e-9
    )
    tones = (mix @ flat).reshape(seeds.shape).astype(np.float32)
    tones /= tones.std() or 1
    detail = np.abs(tones - blurred(tones, 1.0, spacing))
    return tones / np.float32(2 * np.median(detail) + 0.08)


def _box_radii(box: Window | None, shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """Return the distances from a box's centre that are 1 on its ellipsoid, and on its faces."""
    if box is None:
        return np.zeros(shape, np.float32), np.zeros(shape, np.float32)
    starts, stops = np.array([(side.start, side.stop) for side in box]).T.reshape(2, 3, 1, 1, 1)
    places = np.abs((2 * np.indices(shape) + 1 - starts - stops) / (stops - starts))
    return np.linalg.norm(places, axis=0), places.max(axis=0)


def _steps(values: np.ndarray) -> np.ndarray:
    """Return the rise along each edge, in the layout of weights; infinite off the grid."""
    return np.stack([np.diff(values, axis=axis, append=np.float32(np.inf)) for axis in range(3)])


def _edge_lengths(steps: np.ndarray, spacing: Sequence[float]) -> np.ndarray:
    """A path pays for its changes of tone, and a little for its length."""
    lengths = np.abs(steps) + np.float32(0.05) * np.reshape(spacing, (3, 1, 1, 1))
    lengths[0, -1] = lengths[1, :, -1] = lengths[2, :, :, -1] = np.inf
    return lengths.astype(np.float32)


def _over_best_level(distance: np.ndarray, unlike: np.ndarray, off: np.ndarray) -> np.ndarray:
    """Return the log of `distance` over the level at which a region grown by it looks whole.

    There the tones rise most steeply across its rim, beside how much they vary within it.
    """
    ordered = np.sort(distance.ravel())
    fewest = min(int((ordered == 0).sum()) + 20, len(ordered))
    levels = ordered[np.geomspace(fewest, max(fewest, 0.7 * len(ordered)), 32).astype(int) - 1]
    ranks = np.searchsorted(levels, distance)
    rises, edges = np.zeros((2, len(levels) + 1))
    for axis in range(3):
        along, tones = ranks.swapaxes(0, axis), unlike.swapaxes(0, axis)
        for at, sign in ((along[:-1], 1), (along[1:], -1)):  # cut from one rank up to the other
            rises += sign * np.bincount(at.ravel(), np.diff(tones, axis=0).ravel(), len(rises))
            edges += sign * np.bincount(
                at.ravel(), np.sign(np.diff(along, axis=0)).ravel(), len(rises)
            )
    sizes, within, wrong = (
        np.bincount(ranks.ravel(), np.ravel(each), len(rises)).cumsum()[:-1]
        for each in (np.ones(ranks.size), unlike, off)
    )
    merit = rises.cumsum()[:-1] / (edges.cumsum()[:-1] + 20) / (0.5 + within / sizes)
    level = levels[np.argmax(merit / (1 + 10 * wrong / sizes))]
    return np.log((distance + 0.1) / (level + 0.1 + _TINY)).clip(-2, 2)


def _log_ratio(tones: np.ndarray, ours: np.ndarray, theirs: np.ndarray) -> tuple[np.ndarray, float]:
    """Return the log-ratio of two weighted histograms at each voxel, and their total variation."""
    low, high = np.quantile(tones.ravel()[::7], [0.001, 0.999])
    bins = ((tones - low) * (_BINS / (high - low + _TINY))).clip(0, _BINS - 1).astype(np.intp)
    counts = np.array([np.bincount(bins.ravel(), w.ravel(), _BINS) for w in (ours, theirs)])
    shares = ndimage.gaussian_filter1d(counts / (counts.sum(1, keepdims=True) + _TINY), 1.0)
    ratio = np.log((shares[0] + 1e-3) / (shares[1] + 1e-3)) / 2
    return ratio.astype(np.float32)[bins], np.abs(shares[0] - shares[1]).sum() / 2


def _balance(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return from -2 to 2 how much greater the first distance is."""
    return 2 * (first - second) / (first + second + 0.2)
