"""Classes that are each one tone plus noise, as in scans, drawings and microscope images."""

import numpy as np

from segcrf.appearance.colours import ColourSpace
from segcrf.appearance.edges import colour_steps
from segcrf.appearance.gaussians import LEAST_SPREAD, fit_gaussians, moments, split_colours
from segcrf.appearance.mixtures import Mixtures, count_shares
from segcrf.appearance.paths import diffused

_FIRST_TONES = 24
# Two tones are distinct if their means lie this many times their summed deviations apart. Two
# halves of an even ramp reach √3, and two of a Gaussian less.
_DISTINCT = 2.2
# One pixel may cost up to -log of this: enough to keep a thin line, too little for any lone pixel
# that has no strong edge round it.
_DOUBT = 1e-5
# Colours within this share of the range of one another look like one ground, as paper does.
_GROUND_WIDTH, _GROUND_SHARE = 0.22, 0.75
# A flat tone varies less than this share of the range, besides noise.
_FLAT = 0.03
# Edges blend two tones and strokes stray, so not all pixels can be close to their own.
_CLOSE, _MOSTLY, _NEARLY_ALL = 0.4, 0.8, 0.92


class Tones:
    """Clusters the colours ``(planes, *grid)`` of an image, after averaging its noise away.

    Attributes
    ----------
    smooth : ndarray, shape (planes, n)
        The averaged colours of the valid pixels. Outliers, such as thin lines, keep their own.
    noise : float
        The typical distance of a pixel from its true colour.
    """

    def __init__(self, colours: np.ndarray, mask: np.ndarray | None) -> None:
        valid = np.ones(colours.shape[1:], bool) if mask is None else mask
        squares = colour_steps(colours, mask)[: valid.ndim]
        steps = squares[np.isfinite(squares)]
        # The lower quartile of a squared step is (0.1, 0.29, 0.4) of its mean for 1, 2, 3 planes.
        quartile = max(0.1, 1 - 1.05 / len(colours) ** 0.5)
        variance = np.quantile(steps, 0.25) / quartile / 2 if len(steps) else 0.0
        self.noise = float(variance) ** 0.5
        # Steps of up to about 4 deviations conduct.
        limit = np.float32(max(variance, 1e-8) * (4 + 12 / len(colours)))
        conductance = 0.6 * np.exp(-(np.minimum(squares / limit, 9) ** 2)) * np.isfinite(squares)
        self.smooth = diffused(colours, conductance)[:, valid]
        self._raw = colours[:, valid]

    def classes(self, count: int | None) -> np.ndarray:
        """Return each valid pixel's class, from 0: `count` of them, or as many as are distinct."""
        groups = split_colours(self.smooth, max(_FIRST_TONES, 2 * (count or 0)))
        groups = _settled(self.smooth, groups)
        while (tones := groups.max() + 1) > (count or 1):
            a, b = np.triu_indices(tones, 1)
            loss, distance = _differences(moments(self.smooth, groups), a, b)
            if count is None:
                loss[distance > _DISTINCT] = np.inf
                if np.isinf(loss.min()) or (tones == 2 and self._varies()):
                    break
            kept, gone = a[loss.argmin()], b[loss.argmin()]
            groups = np.where(groups == gone, kept, groups - (groups > gone))
            if tones <= 2 * (count or 3):
                groups = _settled(self.smooth, groups)
        return groups

    def are_flat(self, groups: np.ndarray) -> bool:
        """Say whether the classes leave nothing but noise unexplained in most pixels."""
        residuals = self.smooth - moments(self.smooth, groups)[1].T[:, groups]
        usual = np.quantile(np.linalg.norm(residuals, axis=0), 0.8)
        return bool(usual < max(_FLAT, 0.7 * self.noise))

    def have_ground(self) -> bool:
        """Say whether most of the image is of about one colour."""
        offsets = self.smooth - np.median(self.smooth, axis=1, keepdims=True)
        return bool(np.mean(np.linalg.norm(offsets, axis=0) < _GROUND_WIDTH) > _GROUND_SHARE)

    def are_grey(self) -> bool:
        """Say whether the colours all lie on one line."""
        covariance = moments(self.smooth, np.zeros(self.smooth.shape[1], np.int64))[2][0]
        return bool(np.linalg.eigvalsh(covariance)[:-1].sum() < LEAST_SPREAD**2)

    def _varies(self) -> bool:
        """Say whether there is more to the image than noise, of which averaging leaves little."""
        return bool(self.smooth.var(axis=1).sum() > 0.3 * self._raw.var(axis=1).sum())


def tone_mixtures(space: ColourSpace, colours: np.ndarray, groups: np.ndarray) -> Mixtures:
    """Return one Gaussian for each group of the colours ``(planes, n)``."""
    palette = fit_gaussians(colours, groups)
    return Mixtures(space, palette, count_shares(np.eye(len(palette)), _DOUBT))


def _settled(colours: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Do two rounds of k-means, unless a cluster would die."""
    for _ in range(2):
        means = moments(colours, groups)[1].astype(np.float32)
        nearest = (np.square(means).sum(axis=1) - 2 * colours.T @ means.T).argmin(axis=1)
        if np.bincount(nearest, minlength=len(means)).all():
            groups = nearest
    return groups


def _differences(
    tones: tuple[np.ndarray, np.ndarray, np.ndarray], a: np.ndarray, b: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the scatter that merging each pair adds, and its distance in deviations."""
    sizes, means, covariances = tones
    gaps = means[a] - means[b]
    squares = np.square(gaps).sum(axis=1)
    covariances = covariances + LEAST_SPREAD**2 * np.eye(means.shape[1])
    spread = sum(np.sqrt(np.einsum("pi,pij,pj->p", gaps, covariances[t], gaps)) for t in (a, b))
    distance = squares / np.maximum(spread, 1e-30)
    # Distinct tones merge last, however rare one of them is.
    return squares * sizes[a] * sizes[b] / (sizes[a] + sizes[b]), distance


def decisive_groups(
    known: np.ndarray, groups: np.ndarray, count: int, colours: np.ndarray
) -> np.ndarray | None:
    """Return the group of each of `colours` if the `known` ones make that plain, else None.

    It is plain if nearly all colours of both kinds lie close to one group's median, where close is
    measured against the gap to the next median.
    """
    if not np.bincount(groups, minlength=count).all():
        return None
    centres = np.array([np.median(known[:, groups == group], axis=1) for group in range(count)])
    gaps = np.linalg.norm(centres[:, np.newaxis] - centres, axis=2) + np.diag([np.inf] * count)
    reach = _CLOSE * gaps.min(axis=1)
    on_own = np.linalg.norm(known.T - centres[groups], axis=1) < reach[groups]
    if (np.bincount(groups, on_own) < _MOSTLY * np.bincount(groups)).any():
        return None
    distances = np.array([np.linalg.norm(colours.T - centre, axis=1) for centre in centres])
    nearest = distances.argmin(axis=0)
    return nearest if np.mean(distances.min(axis=0) < reach[nearest]) > _NEARLY_ALL else None
