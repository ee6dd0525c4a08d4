"""Classes that are each one tone plus noise, as in scans, drawings and microscope images."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from segcrf.costs.appearance.colors import ColorSpace
from segcrf.costs.appearance.gaussians import (
    LEAST_SPREAD,
    Gaussians,
    fit_gaussians,
    moments,
    split_colors,
)
from segcrf.costs.appearance.mixtures import Mixtures, count_shares
from segcrf.costs.cues.paths import diffused
from segcrf.costs.edges import color_steps
from segcrf.costs.weights import Plain
from segcrf.imaging.noise import noise_in_steps

_FIRST_TONES = 24
_LEFT_BY_AVERAGING = 0.45  # of the noise, at most, in the mean of a pixel and its like neighbours
# In ranges of the image. Beyond this all is one outlying tone, and hot pixels weigh no more.
_FARTHEST = 2.0
# Two tones are distinct if their means lie this many times their summed deviations apart. Two
# halves of an even ramp reach √3, and two of a Gaussian less.
_DISTINCT = 2.2
# Colours within this share of the range of one another look like one ground, as paper does.
_GROUND_WIDTH = 0.25
# A flat tone varies less than this share of the range, besides noise.
_FLAT = 0.03
_LIKE_NOISE = 1.3  # times the noise, which is measured only roughly
_MOST = 0.8  # of the pixels: the rest may be edges, which blend tones
# A mark contradicts its class if another's tone is this many nats likelier. This share of the
# marks may, or one in five or more.
_FIRM, _STRAY = 6.0, 0.01
_BOX_CLAIM = 0.1  # the background has a tone if this share of it does; less may be noise
_RARE = 20  # pixels
_FEW = 8  # with more tones than this, the boundaries between them are about to go anyway


class Tones:
    """Clusters the colours ``(planes, *grid)`` of an image, after averaging its noise away.

    If the grid is a sample of a larger one, it may step over whole regions, which averaging along
    it would blend. `around` then gives each pixel's true neighbours, as ``(planes, n, *grid)``.

    Attributes
    ----------
    smooth : ndarray, shape (planes, n)
        The averaged colours of the valid pixels. Outliers, such as thin lines, keep their own.
    noise : float
        The typical distance of a pixel from its true colour.
    """

    def __init__(
        self, colors: np.ndarray, mask: np.ndarray | None, around: np.ndarray | None = None
    ) -> None:
        valid = np.ones(colors.shape[1:], bool) if mask is None else mask
        self._raw = colors[:, valid]
        planes, self.noise = len(colors), np.inf
        if around is not None:
            squares = np.where(valid, np.square(around - colors[:, np.newaxis]).sum(axis=0), np.inf)
            self.noise = noise_in_steps(squares, planes)
            shares = _conductance(squares, self.noise, planes)
            colors = (colors + (shares * around).sum(axis=1)) / (1 + shares.sum(axis=0))
        squares = color_steps(colors, mask)[: valid.ndim]
        left = min(noise_in_steps(squares, planes), _LEFT_BY_AVERAGING * self.noise)
        self.noise = left if around is None else self.noise
        smooth = diffused(colors, 0.6 * _conductance(squares, left, planes))
        self.smooth = smooth[:, valid].clip(-_FARTHEST, _FARTHEST)

    def classes(self, count: int | None) -> np.ndarray:
        """Return each valid pixel's class, from 0: `count` of them, or as many as are distinct."""
        if count is None:
            return self._distinct
        groups = self._distinct
        if groups.max() + 1 < count:
            groups = self._fine if count <= _FIRST_TONES else self._split(count)
        while groups.max() + 1 > count:
            groups = self._merged(groups, np.inf)
        return groups

    @cached_property
    def are_plain(self) -> bool:
        """Say whether the image is a few flat tones, or grey marks on a ground such as paper."""
        if self.are_grey() and self._have_ground():
            return True
        # A photo most often fails before any merging.
        return self._are_flat(self._fine) and self._are_flat(self._distinct)

    @cached_property
    def are_flat(self) -> bool:
        """Say whether each of several tones, however rare, varies no more than noise does."""
        groups = self._distinct
        residuals = self._raw - moments(self.smooth, groups)[1].T.take(groups, axis=1)
        squares = np.minimum(np.square(residuals).sum(axis=0), 1)
        spreads = np.sqrt(np.bincount(groups, squares) / np.bincount(groups))
        return bool(groups.any() and spreads.max() < max(_FLAT, _LIKE_NOISE * self.noise))

    def are_grey(self) -> bool:
        """Say whether the colours all lie on one line."""
        covariance = moments(self.smooth, np.zeros(self.smooth.shape[1], np.int64))[2][0]
        return bool(np.linalg.eigvalsh(covariance)[:-1].sum() < LEAST_SPREAD**2)

    @cached_property
    def _fine(self) -> np.ndarray:
        return self._split(_FIRST_TONES)

    @cached_property
    def _distinct(self) -> np.ndarray:
        groups, fewest = self._fine, 2 if self._varies() else 1
        while (
            groups.max() + 1 > fewest and (merged := self._merged(groups, _DISTINCT)) is not groups
        ):
            groups = merged
        return groups

    def _split(self, count: int) -> np.ndarray:
        return _settled(self.smooth, split_colors(self.smooth, count))

    def _merged(self, groups: np.ndarray, limit: float) -> np.ndarray:
        """Join the two tones that add least scatter, of those within `limit` deviations, if any."""
        a, b = np.triu_indices(groups.max() + 1, 1)
        scatter, distance = _differences(moments(self.smooth, groups), a, b, self.noise)
        if distance.min() > limit:
            return groups
        pair = np.where(distance > limit, np.inf, scatter).argmin()
        numbers = np.arange(groups.max() + 1)
        numbers = np.where(numbers == b[pair], a[pair], numbers - (numbers > b[pair]))
        return _settled(self.smooth, numbers[groups]) if len(numbers) <= _FEW else numbers[groups]

    def _are_flat(self, groups: np.ndarray) -> bool:
        """Say whether the groups leave nothing but noise unexplained in most pixels."""
        means = moments(self.smooth, groups)[1].astype(np.float32)
        residuals = np.linalg.norm(self.smooth - means.T.take(groups, axis=1), axis=0)
        return bool(np.mean(residuals < max(_FLAT, 0.7 * self.noise)) > _MOST)

    def _have_ground(self) -> bool:
        offsets = self.smooth - np.median(self.smooth, axis=1, keepdims=True)
        return bool(np.mean(np.linalg.norm(offsets, axis=0) < _GROUND_WIDTH) > _MOST)

    def _varies(self) -> bool:
        """Say whether there is more to the image than noise, of which averaging leaves little."""
        return bool(self.smooth.var(axis=1).sum() > 0.3 * self._raw.var(axis=1).sum())


def tone_mixtures(space: ColorSpace, colors: np.ndarray, groups: np.ndarray) -> Mixtures:
    """Return one Gaussian for each group of the colours ``(planes, n)``."""
    palette = fit_gaussians(colors, groups)
    return Mixtures(space, palette, count_shares(np.eye(len(palette)), Plain.doubt))


def graded_mixtures(space: ColorSpace, colors: np.ndarray, groups: np.ndarray) -> Mixtures:
    """Like `tone_mixtures`, for tones that shade into each other.

    They share one covariance, and so meet halfway. Else the wider would take all the blur.
    """
    mixtures = tone_mixtures(space, colors.clip(-_FARTHEST, _FARTHEST), groups)
    roots = np.linalg.inv(mixtures.palette.whiteners)
    covariance = (roots @ roots.transpose(0, 2, 1)).mean(axis=0)
    whiteners = np.stack([np.tril(np.linalg.inv(np.linalg.cholesky(covariance)))] * len(roots))
    return replace(mixtures, palette=Gaussians(mixtures.palette.means, whiteners))


def tone_owners(
    marks: np.ndarray, labels: np.ndarray, outside: np.ndarray | None, classes: int
) -> np.ndarray | None:
    """Return the class of each tone, or None if the hints leave one open or give all to one class.

    `marks` are the costs ``(n, tones)`` of the pixels marked with `labels`, and `outside` those of
    the pixels round a box, if there is one. A box's object has the tones that are rare outside it.
    """
    if outside is None:
        votes = np.zeros((classes, marks.shape[1]))
        np.add.at(votes, (labels, marks.argmin(axis=1)), 1)
        # A long stroke that merely crosses a tone has many votes, but a small share of its own.
        shares = votes / votes.sum(axis=1, keepdims=True)
        owners = np.argmax(votes * (2 * shares >= shares.max(axis=0)), axis=0)
        is_settled = bool(votes.any(axis=0).all())
    else:
        seen = np.bincount(outside.argmin(axis=1), minlength=outside.shape[1])
        owners = (seen <= _BOX_CLAIM * seen.sum()).astype(np.intp)
        is_settled = are_few(contrary(outside, owners == 0))
    return owners if is_settled and owners.min() < owners.max() else None


def contrary(costs: np.ndarray, own: np.ndarray) -> np.ndarray:
    """Say which pixels are far likelier in another tone than in their `own`, unlike noise."""
    return np.where(own, costs, np.inf).min(axis=1) - costs.min(axis=1) > _FIRM


def are_few(strays: np.ndarray) -> bool:
    return bool(strays.sum() <= max(_STRAY * len(strays), min(1, len(strays) / 5)))


def _conductance(squares: np.ndarray, noise: float, planes: int) -> np.ndarray:
    """Return from 1 for a squared step of 0 down to 0 for one of over about 4 deviations."""
    limit = np.float32(max(noise**2, 1e-8) * (4 + 12 / planes))
    return np.exp(-(np.minimum(squares / limit, 9) ** 2)) * np.isfinite(squares)


def nearest_centres(colors: np.ndarray, centres: np.ndarray) -> np.ndarray:
    return (np.square(centres).sum(axis=1) - 2 * colors.T @ centres.T).argmin(axis=1)


def _settled(colors: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Do two rounds of k-means, unless a cluster would die."""
    for _ in range(2):
        means = moments(colors, groups)[1].astype(np.float32)
        nearest = nearest_centres(colors, means)
        if np.bincount(nearest, minlength=len(means)).all():
            groups = nearest
    return groups


def _differences(
    tones: tuple[np.ndarray, np.ndarray, np.ndarray], a: np.ndarray, b: np.ndarray, noise: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the scatter that merging each pair adds, and its distance in deviations."""
    sizes, means, covariances = tones
    gaps = means[a] - means[b]
    squares = np.square(gaps).sum(axis=1)
    # A rare tone is made of outliers, whose noise is not averaged away, and too few to show it.
    least = LEAST_SPREAD**2 + noise**2 / means.shape[1] / (1 + sizes / _RARE)
    covariances = covariances + least[:, np.newaxis, np.newaxis] * np.eye(means.shape[1])
    spread = sum(np.sqrt(np.einsum("pi,pij,pj->p", gaps, covariances[t], gaps)) for t in (a, b))
    distance = squares / np.maximum(spread, 1e-30)
    return squares * sizes[a] * sizes[b] / (sizes[a] + sizes[b]), distance
