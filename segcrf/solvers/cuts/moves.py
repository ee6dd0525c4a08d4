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
from functools import partial
from typing import Protocol, TypeAlias

import numpy as np

from segcrf.base.errors import keyword
from segcrf.base.memory import require_memory
from segcrf.energy.graph_crf import GraphCRF, PairwiseCRF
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
from segcrf.solvers.units import Units, excess_of, precisions

# A late cycle costs as much as the first and gains next to nothing. So a large grid stops once a
# cycle gained little and the next, if gains keep shrinking at the same rate, will gain less still.
# Both are parts of `energy - Σ min unary`.
_SMALL_GAIN, _SMALL_NEXT_GAIN = 0.01, 0.0005
_LARGE_GRID = 1 << 16
_LENIENCE = 64  # moves prove nothing, so they may round this many times as much as one cut

Move: TypeAlias = tuple[int, int]  # the label on the sink's side, and the one on the source's


class Mover(Protocol):
    """Makes moves on one energy, in one kind of `Units`."""

    paid: np.ndarray  # the unary cost of each label, in units

    @property
    def labels(self) -> np.ndarray: ...

    def __call__(self, move: Move, out_of_time: Callable[[], bool]) -> bool:
        """Make the best move of this kind. Return whether any label changed."""


def expansions(n_labels: int) -> list[Move]:
    return [(CURRENT, alpha) for alpha in range(n_labels)]


def swaps(n_labels: int) -> list[Move]:
    job = f"swapping {n_labels:,} labels"
    require_memory(32 * n_labels**2, job, f"use fewer, or {keyword('solver', 'trws')}")
    return list(itertools.combinations(range(n_labels), 2))


def improve(
    crf: PairwiseCRF, run: Run, moves: list[Move], new_mover: Callable[[Units, np.ndarray], Mover]
) -> None:
    """Cycle through the moves, and go on in finer units if the answer turns out to need them."""
    units, *finer = precisions(crf)
    mover = new_mover(units, run.labels.copy())
    may_stop_early = _is_large(crf) and run.max_iter is None
    are_swaps, gains = len(moves) > 0 and moves[0][0] != CURRENT, []
    idle = 0  # moves since the last change, that one included: repeating them would gain nothing
    for _ in run.iterations():
        before = run.energy
        in_use = set(np.flatnonzero(np.bincount(mover.labels)).tolist()) if are_swaps else {CURRENT}
        for move in moves:
            if idle == len(moves):
                break
            idle += 1
            if in_use.isdisjoint(move):  # a swap of two labels that no pixel has
                continue
            if run.out_of_time():
                break
            if mover(move, run.out_of_time):
                idle = 1
                in_use.update(move)
        run.offer(mover.labels, crf._flat_energy(mover.labels))
        gains.append(before - run.energy)
        excess = excess_of(crf, run.energy)
        # Stopping at no gain also ends a cycle of changes between equally good labellings.
        done = idle == len(moves) or gains[-1] == 0 or (may_stop_early and _dwindled(gains, excess))
        if done and finer:
            terms = np.count_nonzero(mover.paid) + crf._count_cut_edges(mover.labels)
            if not units.suffice(terms / units.scale / _LENIENCE, excess):
                units, gains, idle, done = finer.pop(0), [], 0, False
                mover = new_mover(units, run.labels.copy())
        run.converged = done and not run.out_of_time()


class GridMover:
    """A `Mover` for a grid."""

    def __init__(self, crf: GridCRF, backend: Backend, units: Units, labels: np.ndarray) -> None:
        self._field = MoveField.of(crf, units, labels)
        self._graph = FlowGraph.empty(len(labels), crf._steps, units.ceiling.dtype)
        self._cut = backend(self._graph)
        self.labels, self.paid = labels, self._field.paid

    def __call__(self, move: Move, out_of_time: Callable[[], bool]) -> bool:
        pose_move = pose_expansion if move[0] == CURRENT else pose_swap
        pose = partial(pose_move, self._graph, self._field, *move)
        return self._cut(out_of_time, pose) and apply_move(self._graph.side, self._field, *move) > 0


def _is_large(crf: PairwiseCRF) -> bool:
    """A graph also is if it has as many edges as a large grid of 4 neighbours."""
    has_many_edges = isinstance(crf, GraphCRF) and len(crf.edges) >= 2 * _LARGE_GRID
    return has_many_edges or len(crf._flat_unary) >= _LARGE_GRID


def _dwindled(gains: list[float], excess: float) -> bool:
    next_gain = gains[-1] * (gains[-1] / gains[-2] if len(gains) > 1 else 1)
    return gains[-1] <= _SMALL_GAIN * excess and next_gain <= _SMALL_NEXT_GAIN * excess
