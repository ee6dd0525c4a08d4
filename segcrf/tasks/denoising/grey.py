"""Denoising grey levels and colours: one field of ordered levels for each decorrelated channel."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from segcrf.base.scene import Scene
from segcrf.energy.levels import LevelEnergy
from segcrf.imaging.blur import FILL_REACH, filled
from segcrf.imaging.hot_pixels import HOT_REACH, picture_range
from segcrf.problem.solving import SolverChoice
from segcrf.solvers.cuts.levels import solve_levels
from segcrf.solvers.pairwise import maxflow_backend
from segcrf.solvers.run import Run
from segcrf.solvers.solution import Solution
from segcrf.tasks.denoising.contexts import REACH
from segcrf.tasks.denoising.grey_field import FIELD_REACH, PILOT_REACH, grey_field, pilot
from segcrf.tasks.denoising.noise import clipping_bias, gaussian_sigma, typical_step
from segcrf.tasks.denoising.sensor import Sensor

_LEVELS_PER_SIGMA = 32  # rounding to them costs under 0.01 dB
_FINEST_STEP = 2.0**-20  # of the range of values
_MOST_SIGMA = 100.0  # ranges of values; this much noise already makes the answer flat
_MOST_TABULATED_LEVELS = 256
# Fewer impulses than this share of the pixels are blemishes: the rest is denoised as without them.
_MANY_IMPULSES = 0.005
# Beside many, Gaussian noise below this share of the range is the picture's own grain, and stays.
# That doesn't hold for a picture that fills under half of the range up to the impulses.
_GRAIN = 0.03
_NOISELESS_SIGMA = (
    1 / 16
)  # of a fill's error: a sigma so small that it holds the known pixels in place


class Plane(NamedTuple):
    """The scales of one decorrelated channel, as shares of the range of values."""

    sigma: float
    fill_error: float  # how far off a filled-in pixel may be
    step: float


class PlaneField(NamedTuple):
    """A plane's energy, whose level x stands for ``(lowest + x) · step``, and its noisy levels."""

    energy: LevelEnergy
    lowest: int
    step: float
    before: np.ndarray


class Restoration(NamedTuple):
    """Denoised pixels, each plane's solution and `lowest` level, and the noisy pixels' energy.

    `outliers` is True at the pixels that were taken for salt, pepper, hot or dead, and filled in.
    """

    pixels: np.ndarray
    solutions: list[Solution]
    lowest: list[int]
    before_energy: float
    outliers: np.ndarray


@dataclass(frozen=True, eq=False)
class GreyPlan:
    """What denoising grey levels learns from the whole image. Its fields are local.

    Attributes
    ----------
    basis : ndarray, shape (channels, channels)
        Orthonormal; each column mixes the channels into one of the `planes`.
    sigma : float
        Of the Gaussian noise, in the image's units.
    """

    sensor: Sensor
    basis: np.ndarray
    planes: tuple[Plane, ...]
    sigma: float
    smoothness: float
    # Impulses, hot pixels, the fill, clipping and the field each read the outcome of the last.
    halo: int = REACH + HOT_REACH + FILL_REACH + PILOT_REACH + FIELD_REACH

    @property
    def amount(self) -> float:
        """The share of the pixels that are salt or pepper."""
        return self.sensor.amount

    def solve(self, scene: Scene, choice: SolverChoice) -> Restoration:
        if choice.time_limit is not None:
            choice = replace(choice, time_limit=choice.time_limit / len(self.planes))
        seen = self.sensor.read(scene)
        restored, solutions, lowest_levels, before_energy = np.empty_like(seen), [], [], 0.0
        fields = self.fields(seen, scene.spacing, is_tabulated=choice.solver != "graphcut")
        for index, (energy, lowest, step, before) in enumerate(fields):
            solutions.append(_solved(energy, choice))
            lowest_levels.append(lowest)
            restored[..., index] = (solutions[-1].labels + float(lowest)) * step
            before_energy += energy.energy(before)
        pixels = self.sensor.write(restored @ self.basis.T, scene.pixels)
        if self.sigma == 0 or self.smoothness == 0:  # spare the known pixels even the rounding
            np.copyto(pixels, scene.pixels, where=~np.isnan(seen))
        outliers = np.isnan(seen).any(axis=-1) & (True if scene.mask is None else scene.mask)
        return Restoration(pixels, solutions, lowest_levels, before_energy, outliers)

    def fields(
        self, seen: np.ndarray, spacing: Sequence[float], is_tabulated: bool = False
    ) -> Iterator[PlaneField]:
        """Yield the energy of each plane of the sensor's reading `seen`."""
        missing = np.isnan(seen)
        values, unknown = self._completed(seen, spacing)
        for plane, mix in zip(self.planes, self.basis.T, strict=True):
            noisy = values @ mix
            sigma = plane.sigma or _NOISELESS_SIGMA * plane.fill_error
            guessed = missing[..., mix != 0].any(axis=-1)
            noise = np.where(guessed, math.hypot(sigma, plane.fill_error), sigma)
            field = grey_field(noisy, noise, unknown, spacing, self.smoothness)
            step = plane.step
            if is_tabulated:
                step *= math.ceil(np.ptp(field.centres) / step / (_MOST_TABULATED_LEVELS - 1)) or 1
            energy, lowest = field.on_levels(step, sigma)
            yield PlaneField(energy, lowest, step, np.rint(noisy / step).astype(np.int64) - lowest)

    def _completed(
        self, seen: np.ndarray, spacing: Sequence[float]
    ) -> tuple[np.ndarray, np.ndarray]:
        """Fill in the NaN and undo the bias of clipping. Also return what no fill reached."""
        values, unknown = np.empty_like(seen), np.zeros(seen.shape[:-1], bool)
        sigma = math.sqrt(np.mean([plane.sigma**2 for plane in self.planes]))
        for index, limits in enumerate(self.sensor.limits.T):
            channel, unreached = filled(seen[..., index], spacing)
            if sigma:
                bias = clipping_bias(pilot(channel, spacing), sigma, limits)
                channel = channel + min(self.smoothness, 1) * bias
            values[..., index] = channel
            unknown |= unreached
        return values, unknown


def plan_grey(
    samples: Sequence[Scene], sensor: Sensor, sigma: float | None, smoothness: float
) -> GreyPlan:
    """Learn how to decorrelate the channels, and the noise in each of the outcomes."""
    seen = [sensor.read(scene) for scene in samples]
    channels = seen[0].shape[-1]
    # An impulse hits one channel, and mixing would spread it to the others.
    has_many_impulses = sensor.amount >= _MANY_IMPULSES
    mixed = channels > 1 and not has_many_impulses
    basis = _principal_axes(seen) if mixed else np.eye(channels)
    rotated = [values @ basis for values in seen] if mixed else seen
    planes = [[values[..., index] for values in rotated] for index in range(channels)]
    if sigma is None:
        spacing = samples[0].spacing
        room = [sensor.headroom(values, spacing) for values in seen]
        sigmas = np.array([gaussian_sigma(plane, room, spacing) for plane in planes])
        keeps_grain = has_many_impulses and max(map(picture_range, planes)) > 0.5
        sigmas *= sigmas > (_GRAIN if keeps_grain else _FINEST_STEP)
        # Three digits are all that an estimate has, and the same on every machine.
        sigma = float(f"{math.sqrt(np.mean(sigmas**2)) * sensor.span:.3g}")
    else:
        sigmas = np.full(
            channels, sigma and np.clip(sigma / sensor.span, _FINEST_STEP, _MOST_SIGMA)
        )
    finest = _FINEST_STEP
    if samples[0].pixels.dtype.kind != "f":  # mixed channels are rounded twice
        finest = max(finest, (0.5 if mixed else 1) / sensor.span)
    scales = []
    for plane, noise in zip(planes, sigmas.tolist(), strict=True):
        fill_error = max(typical_step(plane), finest)
        step = max((noise or fill_error) / _LEVELS_PER_SIGMA, finest)
        scales.append(Plane(noise, fill_error, step))
    return GreyPlan(sensor.for_noise(sigma), basis, tuple(scales), sigma, smoothness)


def _principal_axes(samples: Sequence[np.ndarray]) -> np.ndarray:
    """Return the principal axes of the colours: most of the picture then lies along one."""
    colors = np.concatenate([values[~np.isnan(values).any(axis=-1)] for values in samples])
    axes = np.linalg.eigh(np.cov(colors.T, bias=True)).eigenvectors[:, ::-1]
    return axes.round(9)  # the last digits depend on how BLAS splits its sums


def _solved(energy: LevelEnergy, choice: SolverChoice) -> Solution:
    if choice.solver != "graphcut":
        return choice.solve(energy.tabulated())
    run = Run(time_limit=choice.time_limit)
    solve_levels(energy, run, maxflow_backend(choice.maxflow))
    return run.solution(choice.solver, energy.centres.shape)
