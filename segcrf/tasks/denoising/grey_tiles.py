"""Denoising grey levels whole, or in tiles that overlap by more than the smoothing reaches."""

import math
import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from segcrf.base.errors import InputError
from segcrf.base.scene import Image, Scene
from segcrf.base.windows import Tiles, Window, grown, outside, placed_in, within
from segcrf.problem.result import solution_fields
from segcrf.problem.solving import SolverChoice
from segcrf.problem.strategy import Strategy
from segcrf.solvers.solution import HistoryEntry, Solution
from segcrf.tasks.denoising.grey import GreyPlan
from segcrf.tasks.denoising.patch_field import PATCH_REACH

# Pixels of overlap beyond the filters' reach, at smoothness 1, by the number of axes. Flat patches
# grow with the smoothness, and are narrower in a volume.
_OVERLAP = {1: 16, 2: 16, 3: 4}
_MOST_OVERLAPS = 8


def restore_grey(
    plan: GreyPlan, image: Image, choice: SolverChoice, strategy: Strategy, tiles: Tiles
) -> tuple[Any, dict[str, Any]]:
    """Return the denoised pixels, and the fields of a result that tell of their energy."""
    if strategy.is_tiled and choice != SolverChoice(maxflow=choice.maxflow):
        raise InputError(
            "in tiles, grey levels take one pass of exact cuts and have no bound: leave out "
            "solver, certify and max_iter"
        )
    started, levels = time.perf_counter(), None
    if plan.prior == "patches":
        halo = plan.halo + PATCH_REACH
        pixels, parts = strategy.mapped(plan.by_patches, image, tiles, halo, plan.dtype)
        return pixels, _unproven("patches", started, *map(math.fsum, zip(*parts, strict=True)))
    if len(tiles) > 1:
        levels = strategy.array(tiles, np.dtype(np.int32), (len(plan.planes),))
    overlap = _OVERLAP[len(image.shape)] * min(max(plan.smoothness, 1), _MOST_OVERLAPS)
    job, halo = partial(_restored, plan, choice, levels), plan.halo + math.ceil(overlap)
    pixels, (fields, *others) = strategy.mapped(job, image, tiles, halo, plan.dtype)
    if levels is None:
        return pixels, fields
    shares = strategy.each(partial(_share, plan, image, levels), tiles)
    strategy.discard(levels)
    energy, before_energy = map(math.fsum, zip(*shares, strict=True))
    outliers = sum(each["outliers"] for each in (fields, *others))
    return pixels, _unproven(choice.solver, started, energy, before_energy, outliers)


def _unproven(
    solver: str, started: float, energy: float, before_energy: float, outliers: float
) -> dict[str, Any]:
    return {
        "solver": solver,
        "energy": energy,
        "before_energy": before_energy,
        "outliers": int(outliers),
        "status": "converged",
        "history": (HistoryEntry(1, time.perf_counter() - started, energy, None),),
    }


def _restored(
    plan: GreyPlan, choice: SolverChoice, levels: Any, scene: Scene, own: Window
) -> tuple[np.ndarray, dict[str, Any]]:
    """Solve a scene, and keep the `levels` of its `own` part, if they are wanted."""
    restored = plan.solve(scene, choice)
    if levels is not None:
        planes = zip(restored.solutions, restored.lowest, strict=True)
        found = [plane.labels[own] + lowest for plane, lowest in planes]
        levels[placed_in(own, scene.window)] = np.stack(found, axis=-1)
    return restored.pixels, {
        "before_energy": restored.before_energy,
        "outliers": int(np.count_nonzero(restored.outliers[own])),
        **solution_fields(_summed(restored.solutions)),
    }


def _share(plan: GreyPlan, image: Image, levels: Any, tile: Window) -> tuple[float, float]:
    """Return the energies, after and before, of a tile's pixels and the edges from them."""
    window = grown(tile, 1, image.shape)
    scene = image.crop(grown(window, plan.halo, image.shape))
    found, is_own, crop = levels[window], ~outside(tile, window), within(window, scene.window)
    after = before = 0.0
    for index, field in enumerate(plan.fields(plan.sensor.read(scene), scene.spacing)):
        share = replace(
            field.energy,
            centres=field.energy.centres[crop],
            stiffness=field.energy.stiffness[crop] * is_own,
            weights=field.energy.weights[:, *crop] * is_own,
        )
        after += share.energy(found[..., index] - field.lowest)
        before += share.energy(field.before[crop])
    return after, before


def _summed(solutions: Sequence[Solution]) -> Solution:
    """Report on independent energies as on one, whose iterations take all of them a step on."""

    def total(bounds: list[float | None]) -> float | None:
        return None if None in bounds else math.fsum(filter(None, bounds))

    history = []
    for index in range(max(len(part.history) for part in solutions)):
        entries = [part.history[min(index, len(part.history) - 1)] for part in solutions]
        _, seconds, energies, bounds = zip(*entries, strict=True)
        history.append(HistoryEntry(index + 1, sum(seconds), math.fsum(energies), total([*bounds])))
    least_finished = ("time_limit", "max_iter", "converged", "optimal").index
    return replace(
        min(solutions, key=lambda part: least_finished(part.status)),
        energy=math.fsum(part.energy for part in solutions),
        lower_bound=total([part.lower_bound for part in solutions]),
        history=tuple(history),
        _least_unary=math.fsum(part._least_unary for part in solutions),
    )
