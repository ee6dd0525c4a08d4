"""Denoising grey levels in tiles that overlap by more than the smoothing reaches."""

import math
import time
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from segcrf.base.errors import InputError
from segcrf.base.windows import Window, grown, outside, whole, within
from segcrf.io.scratch import Scratch, ScratchArray
from segcrf.problem.solving import SolverChoice
from segcrf.solvers.solution import HistoryEntry
from segcrf.tasks.denoising.grey import GreyPlan
from segcrf.tiled.passes import Tiling, each_tile
from segcrf.tiled.source import Source

# Measured at the peak of a tile's solve, with its margin.
_BYTES_PER_PIXEL, _BYTES_PER_CHANNEL = 280, 45
# Pixels of overlap beyond the filters' reach, at smoothness 1, by the number of axes. Flat patches
# grow with the smoothness, and are narrower in a volume.
_OVERLAP = {2: 16, 3: 4}
_MOST_OVERLAPS = 8


def restore_grey(
    plan: GreyPlan, source: Source, choice: SolverChoice, tile: int | None, scratch: Scratch
) -> tuple[ScratchArray, dict[str, Any]]:
    """Return the denoised pixels, and the fields of a result that tell of their energy."""
    if choice != SolverChoice(maxflow=choice.maxflow):
        raise InputError(
            "in tiles, grey levels take one pass of exact cuts and have no bound: leave out "
            "solver, certify and max_iter"
        )
    started, channels = time.perf_counter(), len(plan.planes)
    tiles = Tiling(source.shape, tile, _BYTES_PER_PIXEL + _BYTES_PER_CHANNEL * channels).tiles
    dtype = source.scene(whole((1,) * len(source.shape))).pixels.dtype
    pixels = scratch.array(tiles, dtype, (channels,) if channels > 1 else ())
    levels = scratch.array(tiles, np.dtype(np.int32), (channels,))
    job = _Grey(plan, source, choice, pixels, levels)
    outliers = sum(each_tile(job.restore, tiles))
    energy, before_energy = map(math.fsum, zip(*each_tile(job.score, tiles), strict=True))
    levels.remove()
    return pixels, {
        "solver": choice.solver,
        "energy": energy,
        "before_energy": before_energy,
        "outliers": outliers,
        "status": "converged",
        "history": (HistoryEntry(1, time.perf_counter() - started, energy, None),),
    }


@dataclass(frozen=True, eq=False)
class _Grey:
    plan: GreyPlan
    source: Source
    choice: SolverChoice
    pixels: ScratchArray
    levels: ScratchArray

    def restore(self, tile: Window) -> int:
        """Write a tile's pixels and levels, and count its outliers."""
        overlap = _OVERLAP[len(tile)] * min(max(self.plan.smoothness, 1), _MOST_OVERLAPS)
        padded = grown(tile, self.plan.halo + math.ceil(overlap), self.source.shape)
        restored, own = (
            self.plan.solve(self.source.scene(padded), self.choice),
            within(tile, padded),
        )
        planes = zip(restored.solutions, restored.lowest, strict=True)
        self.levels[tile] = np.stack([plane.labels[own] + lowest for plane, lowest in planes], -1)
        self.pixels[tile] = restored.pixels[own]
        return int(np.count_nonzero(restored.outliers[own]))

    def score(self, tile: Window) -> tuple[float, float]:
        """Return the energies, after and before, of a tile's pixels and the edges from them."""
        window = grown(tile, 1, self.source.shape)
        context = grown(window, self.plan.halo, self.source.shape)
        scene, crop = self.source.scene(context), within(window, context)
        levels, is_own = self.levels[window], ~outside(tile, window)
        after = before = 0.0
        for index, field in enumerate(
            self.plan.fields(self.plan.sensor.read(scene), scene.spacing)
        ):
            share = replace(
                field.energy,
                centres=field.energy.centres[crop],
                stiffness=field.energy.stiffness[crop] * is_own,
                weights=field.energy.weights[:, *crop] * is_own,
            )
            after += share.energy(levels[..., index] - field.lowest)
            before += share.energy(field.before[crop])
        return after, before
