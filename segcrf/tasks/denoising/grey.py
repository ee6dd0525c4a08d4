"""Denoising grey levels and colours: a field for each decorrelated channel."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.ndimage import distance_transform_edt

from segcrf.base.scene import Scene
from segcrf.base.windows import Window
from segcrf.energy.levels import LevelEnergy
from segcrf.imaging.blur import FILL_REACH, filled
from segcrf.imaging.hot_pixels import HOT_REACH
from segcrf.problem.solving import SolverChoice
from segcrf.solvers.cuts.levels import solve_levels
from segcrf.solvers.pairwise import maxflow_backend
from segcrf.solvers.run import Run
from segcrf.solvers.solution import Solution
from segcrf.tasks.denoising.contexts import REACH
from segcrf.tasks.denoising.filters import SIDE
from segcrf.tasks.denoising.flatness import is_flat
from segcrf.tasks.denoising.grey_field import FIELD_REACH, PILOT_REACH, grey_field, pilot
from segcrf.tasks.denoising.noise import FINEST_STEP, clipping_bias, typical_step
from segcrf.tasks.denoising.noise_model import NoiseModel, learn_noise
from segcrf.tasks.denoising.patch_field import patch_noise
from segcrf.tasks.denoising.request import DenoiseRequest, Prior, SolverWish
from segcrf.tasks.denoising.sensor import Sensor

_LEVELS_PER_SIGMA = 32  # rounding to them costs under 0.01 dB
_MOST_TABULATED_LEVELS = 256
_MIDDLE_BAND = 4
_DIM_LEVELS = 32
_FEW_COUNTS = 8  # their noise is skewed, and undoing its clipping or total variation would bias it
_NOISELESS_SIGMA = 1 / 16  # of a fill's error: so small that it holds the known pixels in place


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
    """What denoising grey levels learns from the whole image. Its fields are local."""

    sensor: Sensor
    noise: NoiseModel
    planes: tuple[Plane, ...]
    smoothness: float
    dtype: np.dtype
    prior: Prior = "total-variation"
    # Impulses, hot pixels, dots, the fill, clipping and the field each read the last's outcome.
    halo: int = 2 * REACH + HOT_REACH + FILL_REACH + PILOT_REACH + FIELD_REACH

    def by_patches(self, scene: Scene, own: Window) -> tuple[np.ndarray, tuple[float, float, int]]:
        """Return the pixels, and of their `own` part the energy after and before, and outliers."""
        seen = self.sensor.read(scene)
        values, unknown = self._completed(seen, scene.spacing)
        if unknown.any() and not unknown.all():
            values = values[*distance_transform_edt(unknown, scene.spacing, False, True)]
        noise, energies = patch_noise(values, scene, self.noise, self.smoothness)
        values -= noise
        after, before = energies[own].reshape(-1, 2).sum(axis=0, dtype=np.float64).tolist()
        outliers = int(np.count_nonzero(_outliers(seen, scene)[own]))
        return self.sensor.write(values, scene, self.dtype), (after, before, outliers)

    def solve(self, scene: Scene, choice: SolverChoice) -> Restoration:
        """Minimise total variation."""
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
        pixels = self.sensor.write(restored @ self.noise.basis.T, scene, self.dtype)
        if not (self.noise.sigma and self.smoothness):  # spare the known pixels even the rounding
            np.copyto(pixels, scene.pixels, where=~np.isnan(seen))
        return Restoration(pixels, solutions, lowest_levels, before_energy, _outliers(seen, scene))

    def fields(
        self, seen: np.ndarray, spacing: Sequence[float], is_tabulated: bool = False
    ) -> Iterator[PlaneField]:
        """Yield the energy of each plane of the sensor's reading `seen`."""
        missing = np.isnan(seen)
        values, unknown = self._completed(seen, spacing)
        for plane, mix in zip(self.planes, self.noise.basis.T, strict=True):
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
        sigma = math.sqrt(np.mean(self.noise.sigmas**2))
        for index, limits in enumerate(self.noise.limits.T):
            channel, unreached = filled(seen[..., index], spacing)
            if sigma and np.isfinite(limits).any():
                bias = clipping_bias(pilot(channel, spacing), sigma, limits)
                channel = channel + min(self.smoothness, 1) * bias
            values[..., index] = channel
            unknown |= unreached
        return values, unknown


def plan_grey(samples: Sequence[Scene], sensor: Sensor, request: DenoiseRequest) -> GreyPlan:
    """Learn the noise, and choose the field."""
    seen, like = [sensor.read(scene) for scene in samples], samples[0].pixels
    spacing = samples[0].spacing
    noise = learn_noise(seen, sensor, spacing, request)
    is_whole = like.dtype.kind != "f"
    dimmest = np.abs(noise.usual * sensor.span + sensor.origin).min() if is_whole else math.inf
    if dimmest < _FEW_COUNTS:
        noise = replace(noise, limits=np.array([[-np.inf], [np.inf]]).repeat(like.shape[-1], 1))
    finest = FINEST_STEP
    if is_whole and not request.float_output:
        # Whole numbers are too coarse for mixed channels, which are rounded twice, and dim ones.
        level = 1 if np.isin(noise.basis, (0, 1)).all() else 1 / 2
        if noise.sigma and dimmest < _DIM_LEVELS:
            level = 1 / _DIM_LEVELS
        finest = max(finest, level / sensor.span)
    planes = []
    for mix, spectrum in zip(noise.basis.T, noise.spectra, strict=True):
        # Total variation takes the noise for white, at the level that it has in middle frequencies.
        sigma = math.sqrt(spectrum[_MIDDLE_BAND])
        fill_error = max(
            typical_step([each[..., mix != 0] @ mix[mix != 0] for each in seen]), finest
        )
        step = max((sigma or fill_error) / _LEVELS_PER_SIGMA, finest)
        planes.append(Plane(sigma, fill_error, step))
    dtype = np.promote_types(like.dtype, np.float32) if request.float_output else like.dtype
    plan = GreyPlan(sensor.for_noise(noise.sigma), noise, tuple(planes), request.strength, dtype)
    # With nothing to smooth there are only pixels to fill in, and a line holds no patch.
    if not (noise.sigma and request.strength and sum(n >= SIDE for n in like.shape[:-1]) > 1):
        return plan
    if request.prior is not None or request.solving != SolverWish():
        return replace(plan, prior=request.prior or plan.prior)
    if noise.may_be_grain and request.sigma is None:  # total variation takes less of it away
        return plan
    is_white = not (noise.photons or noise.is_correlated or dimmest < _FEW_COUNTS)
    if is_white and is_flat([each @ noise.basis[:, 0] for each in seen], planes[0].sigma, spacing):
        return plan
    return replace(plan, prior="patches")


def _outliers(seen: np.ndarray, scene: Scene) -> np.ndarray:
    return np.isnan(seen).any(axis=-1) & (True if scene.mask is None else scene.mask)


def _solved(energy: LevelEnergy, choice: SolverChoice) -> Solution:
    if choice.solver != "graphcut":
        return choice.solve(energy.tabulated())
    run = Run(time_limit=choice.time_limit)
    solve_levels(energy, run, maxflow_backend(choice.maxflow))
    return run.solution(choice.solver, energy.centres.shape)
