"""A flow that nearly solves every threshold of a `LevelEnergy` at once.

The dual of total variation is a flow within the edges' capacities, and it is the same for all
thresholds. A few primal-dual steps (Chambolle and Pock 2011) come close to it, in loops that
vectorise. Cuts that start from it have a quarter of the work left. Any flow within the capacities
leaves the minimum cuts as they are, so nothing here can change the answer.
"""

import math

import numpy as np

from segcrf.base.jit import kernel, step
from segcrf.base.threads import parallel_map, spans
from segcrf.energy.levels import SUBLEVELS, LevelEnergy

_ITERATIONS = 60  # more save less in the cuts than they cost
_FIRST_STEP = 1.0


def approximate_flow(energy: LevelEnergy, steps: np.ndarray) -> np.ndarray:
    """Return the flow along each edge, as int32 of shape ``(len(steps), pixels)``."""
    centres, stiffness = energy.centres.ravel(), energy.stiffness.ravel()
    weights = energy.weights.reshape(len(steps), -1)
    flow = np.empty_like(weights)
    stiffest = max(int(stiffness.max()), 1)
    scale = np.float32(SUBLEVELS * stiffest)  # so that the stiffest parabola is (x - centre)² / 2

    def fill(span: tuple[int, int]) -> None:
        part = slice(*span)  # the edges between strips are left to the cuts
        limits = weights[:, part].astype(np.float32) / scale
        dual = np.zeros_like(limits)
        centre = centres[part].astype(np.float32) / SUBLEVELS
        curvature = stiffness[part].astype(np.float32) / stiffest
        _iterate(centre, curvature, limits, steps, dual, np.tile(centre, (3, 1)))
        flow[:, part] = np.clip(
            (dual * scale).astype(np.int32), -weights[:, part], weights[:, part]
        )

    parallel_map(fill, spans(centres.size))
    return flow


@kernel
def _iterate(
    centres: np.ndarray,
    curvature: np.ndarray,
    limits: np.ndarray,
    steps: np.ndarray,
    flow: np.ndarray,
    scratch: np.ndarray,
) -> None:
    """Improve `flow`. Each of the three rows of `scratch` starts as `centres`."""
    levels, ahead, outflow = scratch[0], scratch[1], scratch[2]
    level_step = np.float32(_FIRST_STEP)
    for _ in range(_ITERATIONS):
        # The two steps may multiply to one over the squared norm of the differences.
        flow_step = np.float32(1 / (4 * len(steps) * level_step))
        outflow[:] = 0
        for d in range(len(steps)):
            _follow_slopes(flow[d], limits[d], ahead, steps[d], flow_step, outflow)
        momentum = np.float32(1 / math.sqrt(1 + level_step))
        for p in range(len(levels)):
            force = curvature[p] * (centres[p] - levels[p]) - outflow[p]
            move = level_step * force / (np.float32(1) + level_step * curvature[p])
            levels[p] += move
            ahead[p] = levels[p] + momentum * move
        level_step *= momentum


@step
def _follow_slopes(
    flow: np.ndarray,
    limits: np.ndarray,
    levels: np.ndarray,
    distance: int,
    rate: np.float32,
    outflow: np.ndarray,
) -> None:
    """Send more flow downhill along one direction, and add it to each pixel's `outflow`."""
    far_levels, far_outflow = levels[distance:], outflow[distance:]
    for p in range(len(far_levels)):
        flow[p] = min(max(flow[p] + rate * (levels[p] - far_levels[p]), -limits[p]), limits[p])
        outflow[p] += flow[p]
    for p in range(len(far_levels)):
        far_outflow[p] -= flow[p]
