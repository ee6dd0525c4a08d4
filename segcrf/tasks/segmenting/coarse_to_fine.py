"""From labels at working size to labels at full size, by solving near the boundaries."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from segcrf.base.scene import Scene
from segcrf.base.threads import parallel_map
from segcrf.costs.edges import Edges, connectivity_of, fit_edges
from segcrf.costs.mixtures import Mixtures
from segcrf.costs.resample import enlarged, interpolated
from segcrf.energy.grid import GridCRF
from segcrf.energy.neighbours import edge_ends, offsets
from segcrf.problem.solving import SolverChoice
from segcrf.solvers.solution import Solution
from segcrf.tasks.segmenting.hints import Hints
from segcrf.tasks.segmenting.windows import (
    Packing,
    cover,
    cropped,
    packed,
    packed_scene,
    require_room,
    whole,
)

# Up to this many pixels, all are open in the last energy.
ALL_OPEN = 400_000
_PITCH = 32  # of windows: a few times the band's width
# Costs are multiples of this, so that their sum is exact and the same in any order.
_QUANTUM = np.float32(2**-12)
_STRIP = 1 << 16  # pixels
EXACT = SolverChoice()


@dataclass(frozen=True, eq=False)
class Field:
    """An energy that can be posed on any level: ``colour_weight · mixtures + prior``, and edges.

    `prior` holds costs ``(*cells, K)`` on a coarse grid. `smoothness` is for a level of `size`
    pixels, and grows with the side, since areas grow faster than their outlines.
    """

    mixtures: Mixtures
    edges: Edges
    smoothness: float
    size: int
    color_weight: float = 1.0
    prior: np.ndarray | None = None

    def on(self, level: Scene) -> "Field":
        size = math.prod(level.shape)
        if size == self.size:
            return self
        edges = fit_edges(self.edges.space, level.pixels, level.mask, self.edges.floor)
        smoothness = self.smoothness * (size / self.size) ** (1 / len(level.shape))
        return replace(self, edges=edges, smoothness=smoothness, size=size)


class Solved(NamedTuple):
    """The last energy, packed, with its solution; the labels of all pixels, and of `before`."""

    packing: Packing
    crf: GridCRF
    solution: Solution
    labels: np.ndarray
    before: np.ndarray
    before_energy: float | None


def solve_all(
    scene: Scene, field: Field, hints: Hints, start: np.ndarray | None, choice: SolverChoice
) -> Solved:
    """Solve every pixel that the hints leave open. `start` may be labels of a coarser level."""
    require_room(math.prod(scene.shape), len(field.mixtures.shares))
    labels = np.zeros(scene.shape, label_type(field))
    if start is not None:
        labels = enlarged(start, scene.shape)
    open_pixels = np.ones(scene.shape, bool)
    _settle(hints, labels, open_pixels)
    packing = Packing([whole(scene.shape)])
    crf = _energy(scene, field, packing, labels, open_pixels)
    solution = choice.solve(crf, init=labels if start is not None and field.smoothness else None)
    before = crf.unary.argmin(axis=-1).astype(labels.dtype)
    return Solved(
        packing, crf, solution, solution.labels.astype(labels.dtype), before, crf.energy(before)
    )


def solve_band(
    levels: list[Scene],
    field: Field,
    hints: Hints,
    start: np.ndarray,
    before: np.ndarray,
    choice: SolverChoice,
) -> Solved:
    """Carry the labels `start` of a coarser level through `levels`, solving near boundaries."""
    labels = start
    for level in levels:
        here, level_field = hints.on(level.shape), field.on(level)
        band = _near_boundaries(labels, hints.on(labels.shape))
        labels = enlarged(labels, level.shape)
        # A second pass, on shifted windows, mends the seams of the first.
        passes = [(_PITCH // 2, EXACT), (0, choice)] if level is levels[-1] else [(0, EXACT)]
        for shift, solver in passes:
            open_pixels = enlarged(band, level.shape)
            _settle(here, labels, open_pixels)
            packing = cover(open_pixels, _PITCH, shift)
            if len(packing.windows) == 1 and shift:
                continue  # no seams to mend
            crf, solution = _solve_windows(level, level_field, packing, labels, open_pixels, solver)
    before = enlarged(before, labels.shape)
    hints.impose(before, hints.labels, 0)
    return Solved(packing, crf, solution, labels, before, None)


def solve_specks(scene: Scene, field: Field, hints: Hints, choice: SolverChoice) -> Solved:
    """Solve under light smoothing, which leaves a pixel alone if all round it prefer its class."""
    if field.size <= ALL_OPEN or field.smoothness == 0:
        return solve_all(scene, field, hints, None, choice)
    best = best_labels(scene, field)
    return solve_band([scene], field, hints, best, best, choice)


def best_labels(scene: Scene, field: Field) -> np.ndarray:
    """Return each pixel's likeliest class, holding the costs of only a strip at a time."""
    labels = np.empty(scene.shape, label_type(field))
    rows = max(1, _STRIP * len(labels) // labels.size)

    def fill(top: int) -> None:
        costs = field.mixtures.costs(scene.pixels[top : top + rows], None, scene.spacing)
        labels[top : top + rows] = costs.argmin(axis=-1)

    parallel_map(fill, range(0, len(labels), rows))
    return labels


def label_type(field: Field) -> np.dtype:
    return np.min_scalar_type(len(field.mixtures.shares) - 1)


def _settle(hints: Hints, labels: np.ndarray, open_pixels: np.ndarray) -> None:
    hints.impose(labels, hints.labels, 0)
    hints.impose(open_pixels, False, False)


def _near_boundaries(labels: np.ndarray, hints: Hints) -> np.ndarray:
    """Return the cells within two of another label, or next to a mark that contradicts theirs."""
    band = np.zeros(labels.shape, bool)
    band[*hints.points[:, labels[*hints.points] != hints.labels]] = True
    ends = [edge_ends(offset) for offset in offsets(labels.ndim)]
    for here, there in ends:
        differs = labels[here] != labels[there]
        band[here] |= differs
        band[there] |= differs
    for here, there in ends:
        either = band[here] | band[there]
        band[here] |= either
        band[there] |= either
    return band


def _solve_windows(
    scene: Scene,
    field: Field,
    packing: Packing,
    labels: np.ndarray,
    open_pixels: np.ndarray,
    choice: SolverChoice,
) -> tuple[GridCRF, Solution]:
    """Solve the open pixels, and write their labels in place."""
    require_room(math.prod(packing.shape), len(field.mixtures.shares))
    start = packed([labels[window] for window in packing.windows], labels.ndim)
    opened = packed([open_pixels[window] for window in packing.windows], labels.ndim)
    crf = _energy(scene, field, packing, start, opened)
    solution = choice.solve(crf, init=start)
    for window, place in packing.places:
        labels[window] = solution.labels[place]
    return crf, solution


def _energy(
    scene: Scene, field: Field, packing: Packing, labels: np.ndarray, open_pixels: np.ndarray
) -> GridCRF:
    """Pose the packed energy. A settled pixel costs nothing, nor does an edge between two."""
    part = packed_scene([cropped(scene, window) for window in packing.windows])
    if part.mask is not None:
        open_pixels = open_pixels & part.mask
    where = np.nonzero(open_pixels)
    costs = field.mixtures.costs(part.pixels[where], None, part.spacing)
    costs *= np.float32(field.color_weight)
    if field.prior is not None:
        costs += interpolated(field.prior, packing.origins(where), scene.shape)
    only = np.where(np.eye(costs.shape[1], dtype=bool), np.float32(0), np.float32(np.inf))
    unary = only.take(labels, axis=0)
    unary[where] = np.rint(costs / _QUANTUM) * _QUANTUM

    connectivity = connectivity_of(labels.ndim)
    weights = field.edges.weights(part.pixels, part.mask, part.spacing)
    weights *= np.float32(field.smoothness) / _QUANTUM
    np.rint(weights, out=weights)
    for plane, offset in zip(weights, offsets(labels.ndim, connectivity), strict=True):
        here, there = edge_ends(offset)
        plane[here] *= (open_pixels[here] | open_pixels[there]) * _QUANTUM
    return GridCRF(unary, weights, connectivity=connectivity)
