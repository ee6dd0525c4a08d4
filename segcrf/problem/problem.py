"""One energy over a whole image, of which any window can be built.

A task learns a `Problem`. A strategy solves it, and never changes it.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from operator import iadd

import numpy as np

from segcrf.base.jit import kernel
from segcrf.base.memory import require_memory
from segcrf.base.scene import Image, Scene
from segcrf.base.windows import Shape, Window, area, extent, grown, overlap, whole, within
from segcrf.costs.edges import connectivity_of, heaviest_edge, offsets_of
from segcrf.costs.terms import EdgeTerm, Term
from segcrf.energy.grid import GridCRF
from segcrf.energy.pairwise import Pairwise, Potts
from segcrf.problem.pins import Pins
from segcrf.solvers.start import cheapest

WAY_OUT = "work in tiles (--tile, or segcrf.tiled)"
# Costs are multiples of this, so that their sum is exact, and the same in any order of windows.
QUANTUM = np.float32(2**-16)


@dataclass(frozen=True, eq=False)
class Problem:
    """The energy ``Σ terms + smoothness · Σ edges · pairwise``, with the `pins` held.

    A pinned pixel costs nothing. Label i stands for ``class_ids[i]``.

    Attributes
    ----------
    blanks_masked : bool
        Whether masked pixels cost nothing and get the id 0. If not, the terms decide them.
    observed : callable, optional
        Gives the labels before smoothing from a scene and its costs; by default the cheapest.
    """

    image: Image
    class_ids: tuple[int, ...]
    terms: tuple[Term, ...]
    edges: EdgeTerm
    smoothness: float
    pins: Pins = field(default_factory=Pins)
    pairwise: Pairwise = field(default_factory=Potts)
    blanks_masked: bool = True
    observed: Callable[[Scene, np.ndarray], np.ndarray] | None = None

    @property
    def shape(self) -> Shape:
        return self.image.shape

    @property
    def n_labels(self) -> int:
        return len(self.class_ids)

    @property
    def label_dtype(self) -> np.dtype:
        return np.min_scalar_type(self.n_labels)

    @property
    def halo(self) -> int:
        return max(self.edges.halo, *(term.halo for term in self.terms))

    @property
    def reach(self) -> float:
        """The most that changing one pixel's label can change the costs of its edges."""
        heaviest = float(np.float32(self.smoothness * heaviest_edge(self.image.spacing)))
        spread = float(np.ptp(self.pairwise.costs(self.n_labels)))
        return 2 * len(offsets_of(len(self.shape))) * (heaviest + float(QUANTUM)) * spread

    @property
    def region(self) -> Window:
        """The window beyond which all is pinned to label 0, and so adds nothing to the energy."""
        return grown(self.pins.box or whole(self.shape), 1, self.shape)

    def costs(self, window: Window) -> "Costs":
        return Costs(self, window)

    def crf(self, window: Window | None = None) -> GridCRF:
        """Return the energy of a window's pixels and the edges between them; by default of all."""
        window = window or whole(self.shape)
        self.require_room(window, 60 + 12 * self.n_labels)
        return self.costs(window).crf()

    def evidence(self, scene: Scene) -> np.ndarray:
        """Return the sum of the terms."""
        unary = reduce(iadd, (term.costs(scene) for term in self.terms))
        if self.blanks_masked and scene.mask is not None:
            unary[~scene.mask] = 0
        return unary

    def require_room(self, window: Window, bytes_per_pixel: int) -> None:
        job = f"an energy of {area(window):,} pixels and {self.n_labels:,} classes"
        require_memory(area(window) * bytes_per_pixel + 24 * self.n_labels**2, job, WAY_OUT)


@dataclass(frozen=True, eq=False)
class Costs:
    """A problem's costs in one window. Each part is computed when it is first used."""

    problem: Problem
    window: Window

    @cached_property
    def unary(self) -> np.ndarray:
        problem, only = self.problem, _only(self.problem.n_labels)
        if area(overlap(self.window, problem.pins.box or self.window)) == 0:
            return np.full((*extent(self.window), problem.n_labels), only[0])
        unary = _quantised(np.ascontiguousarray(problem.evidence(self._scene)[self._inner]), 1)
        if problem.pins:
            pins = problem.pins.within(self.window)
            pins.impose(unary, only[pins.labels], only[0])
        return unary

    @cached_property
    def weights(self) -> np.ndarray:
        """Edges that leave the window weigh nothing."""
        weights = np.ascontiguousarray(self.problem.edges.weights(self._scene)[:, *self._inner])
        for plane, offset in zip(weights, offsets_of(len(self.window)), strict=True):
            for axis in np.flatnonzero(offset):
                plane.swapaxes(0, axis)[-1 if offset[axis] > 0 else 0] = 0
        return _quantised(weights, self.problem.smoothness)

    @cached_property
    def cheapest(self) -> np.ndarray:
        return cheapest(self.unary)

    @cached_property
    def least(self) -> np.ndarray:
        return reduce(np.minimum, np.moveaxis(self.unary, -1, 0))  # `min` is slow on a short axis

    @cached_property
    def before(self) -> np.ndarray:
        if self.problem.observed is None:
            return self.cheapest
        scene = replace(self._scene.crop(self._inner), window=self.window)
        return self.problem.observed(scene, self.unary)

    @property
    def mask(self) -> np.ndarray | None:
        return None if self._scene.mask is None else self._scene.mask[self._inner]

    @property
    def connectivity(self) -> int:
        return connectivity_of(len(self.window))

    def crf(self, unary: np.ndarray | None = None) -> GridCRF:
        """Return the window's energy, perhaps with other `unary` costs."""
        return self._grid(self.unary if unary is None else unary, self.weights)

    def share(self, tile: Window) -> GridCRF:
        """Return the energy of a tile's pixels and the edges from them, on the whole window.

        The window must reach one pixel past the tile. The shares of all tiles add up to the whole.
        """
        own = within(tile, self.window)
        unary, weights = np.zeros_like(self.unary), np.zeros_like(self.weights)
        unary[own], weights[:, *own] = self.unary[own], self.weights[:, *own]
        return self._grid(unary, weights)

    def _grid(self, unary: np.ndarray, weights: np.ndarray) -> GridCRF:
        return GridCRF(unary, weights, self.problem.pairwise, self.connectivity)

    @cached_property
    def _scene(self) -> Scene:
        return self.problem.image.crop(grown(self.window, self.problem.halo, self.problem.shape))

    @property
    def _inner(self) -> Window:
        return within(self.window, self._scene.window)


def pinned(unary: np.ndarray, where: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return costs in which the pixels `where` can take only their `labels`, at no cost."""
    held = np.array(unary, order="C")
    _pin(held.reshape(where.size, -1), where.ravel(), labels.astype(np.int32).ravel())
    return held


def _only(n_labels: int) -> np.ndarray:
    """Return in row i the costs of a pixel that is pinned to label i."""
    return np.where(np.eye(n_labels, dtype=bool), np.float32(0), np.float32(np.inf))


def _quantised(costs: np.ndarray, factor: float) -> np.ndarray:
    _quantise(costs.reshape(-1), np.float32(factor) / QUANTUM)
    return costs


@kernel
def _quantise(costs: np.ndarray, quanta: np.float32) -> None:
    for at in range(len(costs)):
        costs[at] = np.rint(costs[at] * quanta) * QUANTUM


@kernel
def _pin(unary: np.ndarray, where: np.ndarray, labels: np.ndarray) -> None:
    for p in range(len(unary)):
        if where[p]:
            for label in range(unary.shape[1]):
                unary[p, label] = 0 if label == labels[p] else np.inf
