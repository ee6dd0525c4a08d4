"""A smaller problem whose answer is a good start for a large one.

A cell costs the sum of its pixels. A boundary between two cells will take the cheapest way between
them, so their edge weighs, on each line from one to the other, as much as its lightest edge.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from segcrf.base.scene import Scene
from segcrf.base.windows import Tiles, Window, area, extent, grown, placed_in, within
from segcrf.costs.edges import offsets_of
from segcrf.energy.neighbours import edge_ends
from segcrf.imaging.resample import enlarged
from segcrf.problem.problem import Costs, Problem

WHOLE_CELLS = 400_000  # up to this many, solving all is about as quick as solving a band
_FEWEST_CELLS = 40_000  # below this, no start saves time
_MOST_CELLS = 1 << 22  # a level is held in memory, whatever the size of the image
_MOST_SHRINKING = 16  # pixels to a cell, unless memory needs more
# Above this smoothness a cut must move flow a long way, and a coarse start pays.
_STRONG = 6.0
# Pixels. Of two edges side by side, cells may favour one, and their pixels the other.
_LEAST_REACH = 16


class Start(NamedTuple):
    """Labels of cells that cover a window of a problem."""

    cells: np.ndarray
    covered: Window

    @property
    def reach(self) -> int:
        """How many pixels a boundary may be off: two cells, or more where that costs little."""
        two_cells = 2 * extent(self.covered)[0] // len(self.cells)
        return two_cells if self.cells.ndim == 3 else max(two_cells, _LEAST_REACH)

    def labels(self, problem: Problem, window: Window) -> np.ndarray:
        labels, pins = enlarged(self.cells, self.covered, window), problem.pins.within(window)
        pins.impose(labels, pins.labels, 0)
        return labels


class Pooled(NamedTuple):
    """The costs of a tile's cells."""

    unary: np.ndarray
    weights: np.ndarray


def wants_coarse_start(problem: Problem) -> bool:
    return problem.smoothness > _STRONG and area(problem.region) > _FEWEST_CELLS


class Coarsening:
    """Pools a problem's region into cells, in `tiles` of about a given side."""

    def __init__(self, problem: Problem, side: int) -> None:
        self.problem, region = problem, problem.region
        size, shrinking, self.halvings = area(region), 2 ** len(region), 1
        while (cells := size / shrinking**self.halvings) > WHOLE_CELLS and (
            cells > _MOST_CELLS or shrinking ** (self.halvings + 1) <= _MOST_SHRINKING
        ):
            self.halvings += 1
        self.factor = 1 << self.halvings
        self.side = max(self.factor, side - side % self.factor)
        self.tiles = [placed_in(tile, region) for tile in Tiles.regular(extent(region), self.side)]

    def costs(self, tile: Window) -> Costs:
        return self.problem.costs(grown(tile, 1, self.problem.shape))

    def pooled(self, tile: Window, costs: Costs | None = None) -> Pooled:
        costs = costs or self.costs(tile)
        own = within(tile, costs.window)
        pooled = Pooled(costs.unary[own], costs.weights[:, *own])
        for _ in range(self.halvings):
            pooled = _halved(*pooled)
        return pooled

    def level(self, parts: Sequence[Pooled]) -> Problem:
        """Return the problem of the cells, given those of each tile."""
        problem = self.problem
        shape = tuple(math.ceil(length / self.factor) for length in extent(problem.region))
        unary = np.empty((*shape, problem.n_labels), np.float32)
        weights = np.empty((len(parts[0].weights), *shape), np.float32)
        for tile, part in zip(self.tiles, parts, strict=True):
            sides = within(tile, problem.region)
            cells = [slice(s.start // self.factor, math.ceil(s.stop / self.factor)) for s in sides]
            unary[*cells], weights[:, *cells] = part
        unary[np.isinf(unary).all(axis=-1)] = 0  # these cells hold pins of several labels
        given = _Given(unary, weights / np.float32(problem.smoothness))
        blank = Scene(np.broadcast_to(0, (*shape, 1)), None, problem.image.spacing)
        ids, smoothness = problem.class_ids, problem.smoothness
        return Problem(blank, ids, (given,), given, smoothness, pairwise=problem.pairwise)

    def start(self, cells: np.ndarray) -> Start:
        sides = tuple(slice(0, count * self.factor) for count in cells.shape)
        return Start(cells.astype(self.problem.label_dtype), placed_in(sides, self.problem.region))


@dataclass(frozen=True, eq=False)
class _Given:
    halo: ClassVar[int] = 0

    unary: np.ndarray
    edges: np.ndarray

    def costs(self, scene: Scene) -> np.ndarray:
        return self.unary[scene.window].copy()

    def weights(self, scene: Scene) -> np.ndarray:
        return self.edges[:, *scene.window].copy()


def _halved(unary: np.ndarray, weights: np.ndarray) -> Pooled:
    axes, planes = range(unary.ndim - 1), []
    for plane, offset in zip(weights, offsets_of(len(axes)), strict=True):
        lightest, (here, there) = plane.copy(), edge_ends(offset)
        np.minimum(plane[here], plane[there], out=lightest[here])
        along = offset.index(1)
        lines = lightest[(slice(None),) * along + (slice(None, None, 2),)]
        planes.append(_pair_sums(lines, [axis for axis in axes if axis != along]))
    return Pooled(_pair_sums(unary, axes), np.stack(planes))


def _pair_sums(array: np.ndarray, axes: Sequence[int]) -> np.ndarray:
    for axis in axes:
        leading = (slice(None),) * axis
        odd, array = array[*leading, 1::2], array[*leading, ::2].copy()
        array[*leading, : odd.shape[axis]] += odd
    return array
