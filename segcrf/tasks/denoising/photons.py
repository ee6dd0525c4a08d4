"""Noise that grows with the signal, as that of counted photons does."""

import math
from typing import NamedTuple

import numpy as np

from segcrf.tasks.denoising.noise import FINEST_STEP, clipped_moments

_TONES, _LEAST_PATCHES, _FLAT_SHARE = 12, 16, 0.25
_LEAST_GROWTH = 1.4  # of the variance, from the darkest plain tone to the brightest
_MOST_MISFIT = 0.2  # of the variance, at a typical tone
_MOST_LOW_POWER = 1.1  # over the high: with more, the flattest patches show texture


class PhotonNoise(NamedTuple):
    """A variance of ``gain · (value - black) + read_noise²``, in the units of a reading."""

    gain: float
    read_noise: float
    black: float

    def variances(self, means: np.ndarray) -> np.ndarray:
        """No patch is taken to expect less than one photon."""
        return self.gain * np.maximum(means - self.black, self.gain / 64) + self.read_noise**2

    def times(self, factor: float) -> "PhotonNoise":
        """Return noise of so many times the variance."""
        return PhotonNoise(self.gain * factor, self.read_noise * math.sqrt(factor), self.black)


class Tones(NamedTuple):
    """The noise in the flattest patches of each brightness, and how far each is trusted."""

    means: np.ndarray
    variances: np.ndarray
    textures: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, powers: np.ndarray, top: float) -> "Tones":
        """Sort `patch_powers` by brightness, leaving out the tones that are clipped at `top`."""
        low, high, means = powers
        roots, rows = np.sqrt(means - means.min(initial=np.inf)), []
        tones = (roots * (_TONES / (roots.max(initial=0) or 1))).astype(int)
        for members in (np.flatnonzero(tones == tone) for tone in range(_TONES)):
            if len(members) >= _LEAST_PATCHES:
                flattest = members[low[members] <= np.quantile(low[members], _FLAT_SHARE)]
                mean, variance, texture = (each[flattest].mean() for each in (means, high, low))
                if variance and mean + 2 * math.sqrt(variance) < top:
                    texture /= variance
                    doubt = (
                        0.3 / len(flattest) + 0.03**2 + (0.4 * np.clip(texture - 0.8, 0, 2)) ** 2
                    )
                    rows.append((mean, variance, texture, 1 / doubt))
        return cls(*np.reshape(rows, (-1, 4)).T)

    def fitted(self, zero: float, gain: float | None, read_noise: float | None) -> PhotonNoise:
        """Fit what is not given. `zero` is the reading of a value of 0.

        The noise can't tell a camera's black level from its read noise. So black is taken to be
        0, unless the noise would vanish well above that: then it is the darkest tone.
        """
        if not len(self.means):
            return PhotonNoise(gain or 0, read_noise or 0, zero)
        trust, lights = np.sqrt(self.weights) / self.variances, self.means - zero
        columns = np.stack([lights, np.ones_like(lights)], axis=1)
        line = np.array([gain or 0, (read_noise or 0) ** 2], float)
        free = np.array([gain is None, read_noise is None])
        rest = (self.variances - columns @ line) * trust
        line[free] = np.linalg.lstsq(columns[:, free] * trust[:, None], rest)[0]
        slope, offset = max(line[0], 0), line[1] if line[0] >= 0 else self.variances.mean()
        if offset < -self.variances.min() / 2:
            return PhotonNoise(slope, math.sqrt(max(offset + slope * lights[0], 0)), self.means[0])
        return PhotonNoise(slope, math.sqrt(max(offset, 0)), zero)

    def show(self, photons: PhotonNoise, sigma: float, bottom: float, is_white: bool) -> bool:
        """Say whether the noise grows as `photons` say, and not as if clipped at `bottom`."""
        # Texture can grow with the brightness too. Only white noise can be told from it here.
        plain = self.means[self.textures < (_MOST_LOW_POWER if is_white else np.inf)]
        if len(plain) < 3:
            return False
        darkest, brightest = photons.variances(plain[[0, -1]])
        growing, (_, shown, left) = photons.variances(self.means), clipped_moments(-3)
        clipped = np.interp((self.means - bottom) / (sigma or FINEST_STEP), shown, left)
        misfits = [np.log(self.variances / np.maximum(each, 1e-30)) for each in (growing, clipped)]
        ours, theirs = (math.sqrt(np.cov(each, aweights=self.weights, ddof=0)) for each in misfits)
        return brightest > _LEAST_GROWTH * darkest and ours < min(_MOST_MISFIT, theirs / 2)
