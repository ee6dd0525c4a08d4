"""Alpha-expansion and alpha-beta swap (Boykov, Veksler and Zabih 2001).

A move offers each pixel a choice of two labels, and one cut finds the best choices for all. An
expansion offers every pixel the label α; a swap lets the pixels of α and β trade. An iteration
tries every move once, and the energy never rises.

Expansion needs ``V(a,b) + V(α,α) ≤ V(a,α) + V(α,b)``, as in a metric, takes K cuts an iteration,
and for Potts costs ends within twice the minimum. Swap needs only ``V(a,a) + V(b,b) ≤ 2·V(a,b)``,
takes K(K-1)/2 cuts, and has no such guarantee. Memory is that of a cut and 4K + 8 bytes a pixel.
"""

import itertools
from collections.abc import Callable

import numpy as np

from segcrf.base.threads import over_spans
from segcrf.energy.grid import GridCRF
from segcrf.solvers.cuts.flow_graph import Backend, FlowGraph
from segcrf.solvers.cuts.move_graphs import (
    CURRENT,
    MoveField,
    apply_move,
    pose_expansion,
    pose_swap,
)
from segcrf.solvers.run import Run

_ROUNDING = 1e-12
# A late cycle costs as much as the first and gains next to nothing. So a large grid stops once a
# cycle gained little and the next, if gains keep shrinking at the same rate, will gain less still.
# Both are parts of `energy - Σ min unary`.
_SMALL_GAIN, _SMALL_NEXT_GAIN = 0.01, 0.0005
_LARGE_GRID = 1 << 16


def allows_swap(costs: np.ndarray) -> bool:
    same = np.diag(costs)
    return bool((same[:, np.newaxis] + same <= 2 * costs + _ROUNDING * np.ptp(costs)).all())


def allows_expansion(costs: np.ndarray) -> bool:
    slack = _ROUNDING * np.ptp(costs)
    return all(
        (costs + row[alpha] <= row[:, np.newaxis] + row + slack).all()
        for alpha, row in enumerate(costs)
    )


def solve_expansion(crf: GridCRF, run: Run, backend: Backend) -> None:
    moves = [(CURRENT, alpha) for alpha in range(crf.n_labels)]
    _improve(crf, run, backend, pose_expansion, moves)


def solve_swap(crf: GridCRF, run: Run, backend: Backend) -> None:
    moves = list(itertools.combinations(range(crf.n_labels), 2))
    _improve(crf, run, backend, pose_swap, moves)


def _improve(
    crf: GridCRF, run: Run, backend: Backend, pose: Callable, moves: list[tuple[int, int]]
) -> None:
    """Cycle through moves, each the label on the sink's side and the one on the source's."""
    field = MoveField.of(crf, run.labels.copy())
    size = len(field.labels)
    graph = FlowGraph.empty(size, crf._steps, field.unary.dtype)
    cut = backend(graph)
    may_stop_early = size >= _LARGE_GRID and run.max_iter is None
    gains = []
    idle = 0  # moves since the last change, that one included: repeating them would gain nothing
    for _ in run.iterations():
        before = run.energy
        for move in moves:
            if idle == len(moves) or run.out_of_time():
                break
            idle += 1
            over_spans(pose, size, graph, field, *move)
            if cut(run.out_of_time) and apply_move(graph.side, field, *move):
                idle = 1
        run.offer(field.labels, crf._flat_energy(field.labels))
        gains.append(before - run.energy)
        # Stopping at no gain also ends a cycle of changes between equally good labellings.
        done = idle == len(moves) or gains[-1] == 0
        done = done or (may_stop_early and _dwindled(gains, abs(run.energy - run.least_unary)))
        run.converged = done and not run.out_of_time()


def _dwindled(gains: list[float], excess: float) -> bool:
    next_gain = gains[-1] * (gains[-1] / gains[-2] if len(gains) > 1 else 1)
    return gains[-1] <= _SMALL_GAIN * excess and next_gain <= _SMALL_NEXT_GAIN * excess
