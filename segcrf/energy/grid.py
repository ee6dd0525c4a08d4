"""The energy of a labelled pixel grid."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from segcrf.base.checks import frozen, real_array
from segcrf.base.errors import InputError
from segcrf.base.jit import accumulate, kernel
from segcrf.base.memory import within_memory
from segcrf.base.threads import over_light_spans
from segcrf.energy.arrays import (
    all_whole,
    checked_costs,
    checked_labels,
    checked_unary,
    checked_weights,
    first_dtype,
    given_weights,
)
from segcrf.energy.neighbours import flat_steps, offsets
from segcrf.energy.pairwise import Pairwise, Potts

MOST_PIXELS = 2**31 - 2  # kernels number pixels in 32 bits
WAY_OUT = "use fewer of either, or work in tiles (--tile, or segcrf.tiled)"
_POTTS = Potts()


@dataclass(frozen=True, eq=False, init=False)
class GridCRF:
    """The energy ``E(x) = Σ unary[p, x_p] + Σ weights[d][p] · V(x_p, x_{p + offsets[d]})``.

    It keeps read-only copies of its arrays: float32 where that loses nothing, else float64.

    Parameters
    ----------
    unary : array_like, shape (*grid, K)
        The cost of each label at each pixel of a 1-D to 3-D grid. ``inf`` forbids a label.
    weights : float or array_like, shape (len(offsets), *grid)
        ``weights[d][p]`` joins ``p`` to ``p + offsets[d]``. None may be negative; entries that
        point off the grid are ignored. A number is that weight on every edge.
    pairwise : Potts, Linear, Quadratic or Table
        The cost V of two neighbouring labels.
    connectivity : int
        As in `offsets`: in 2-D, 1 gives 4 neighbours and 2 gives 8.

    Examples
    --------
    >>> crf = GridCRF([[0, 2], [3, 0], [0, 2]], weights=0.5)
    >>> crf.energy([0, 1, 0])
    1.0
    """

    unary: np.ndarray = field(repr=False)
    weights: np.ndarray = field(repr=False)
    shape: tuple[int, ...]
    n_labels: int
    pairwise: Pairwise
    connectivity: int
    offsets: tuple[tuple[int, ...], ...] = field(repr=False)
    _costs: np.ndarray = field(repr=False)
    _least_unary: float = field(repr=False)  # Σ min unary
    _least_unary_size: float = field(repr=False)  # Σ |min unary|, which bounds its rounding
    _heaviest: float = field(repr=False)
    _whole: bool = field(repr=False)  # all costs are whole numbers, so sums of them are exact

    def __init__(
        self,
        unary: ArrayLike,
        weights: ArrayLike = 1.0,
        pairwise: Pairwise = _POTTS,
        connectivity: int = 1,
    ) -> None:
        given = real_array(unary, "unary")
        if not 2 <= given.ndim <= 4:
            raise InputError(
                f"unary must have shape (*grid, K), with 1 to 3 grid axes; got {given.shape}"
            )
        shape, n_labels = given.shape[:-1], given.shape[-1]
        steps = offsets(len(shape), connectivity)
        strengths = given_weights(weights)
        with _room(given, strengths, len(steps)):
            own_weights, heaviest = _grid_weights(strengths, shape, steps)
            own_unary, least_unary, least_unary_size = checked_unary(given)
            costs = checked_costs(pairwise, n_labels, heaviest)
            is_whole = all(map(all_whole, (costs, strengths, given)))
        vars(self).update(
            unary=frozen(own_unary),
            weights=frozen(own_weights),
            shape=shape,
            n_labels=n_labels,
            pairwise=pairwise,
            connectivity=int(connectivity),
            offsets=steps,
            _costs=frozen(costs),
            _least_unary=least_unary,
            _least_unary_size=least_unary_size,
            _heaviest=heaviest,
            _whole=is_whole,
        )

    def energy(self, labels: ArrayLike) -> float:
        """Return the energy of a labelling, which is ``inf`` if it uses a forbidden label."""
        return self._flat_energy(self._checked_labels(labels, "labels"))

    def _checked_labels(self, labels: ArrayLike, name: str) -> np.ndarray:
        return checked_labels(labels, name, self.shape, self.n_labels, "the grid")

    def _flat_energy(self, labels: np.ndarray) -> float:
        arrays = self.unary.ravel(), self._flat_weights, self._steps, self._costs
        is_potts = type(self.pairwise) is Potts
        return math.fsum(over_light_spans(_energy, labels.size, *arrays, is_potts, labels))

    def _count_cut_edges(self, labels: np.ndarray) -> int:
        """Return at least the number of edges between different flat labels."""
        return sum(int(np.count_nonzero(labels[step:] != labels[:-step])) for step in self._steps)

    @cached_property
    def _reach(self) -> float:
        """The most that changing one pixel's label can change the terms beside its unary."""
        return self._mean_degree * self._heaviest * float(np.ptp(self._costs))

    @property
    def _mean_degree(self) -> float:
        return 2 * len(self.offsets)

    @property
    def _sum_length(self) -> int:
        """A bound allows for the rounding of this many additions."""
        return len(self._flat_unary) + 2 * len(self.offsets)

    @property
    def _flat_unary(self) -> np.ndarray:
        return self.unary.reshape(-1, self.n_labels)

    @property
    def _flat_weights(self) -> np.ndarray:
        return self.weights.reshape(len(self.offsets), -1)

    @cached_property
    def _steps(self) -> np.ndarray:
        return flat_steps(self.shape, self.offsets)


@contextmanager
def _room(unary: np.ndarray, weights: np.ndarray, directions: int) -> Iterator[None]:
    """Refuse an energy whose copies don't fit beside the caller's arrays."""
    pixels, n_labels = math.prod(unary.shape[:-1]), unary.shape[-1]
    job = f"an energy of {pixels:,} pixels and {n_labels:,} labels"
    size = unary.size * first_dtype(unary).itemsize + 24 * n_labels**2
    size += pixels * directions * first_dtype(weights).itemsize
    size += sum(given.nbytes for given in (unary, weights) if given.flags.owndata)
    with within_memory(size, job, WAY_OUT):
        if pixels > MOST_PIXELS:
            raise InputError(f"{job} is past the limit of {MOST_PIXELS:,} pixels: {WAY_OUT}")
        yield


def _grid_weights(
    given: np.ndarray, shape: tuple[int, ...], steps: tuple[tuple[int, ...], ...]
) -> tuple[np.ndarray, float]:
    """Return a copy of the weights with zeros on the edges that leave the grid, and its maximum."""
    expected = (len(steps), *shape)
    if given.shape not in ((), expected):
        raise InputError(
            f"weights has shape {given.shape}, but a grid of shape {shape} with {len(steps)} "
            f"offsets needs {expected}; unary must be (*grid, K), and connectivity the weights' own"
        )

    def clear_unused(own: np.ndarray) -> None:
        for plane, offset in zip(own, steps, strict=True):
            for axis, move in enumerate(offset):
                if move:
                    plane.swapaxes(0, axis)[-1 if move > 0 else 0] = 0

    return checked_weights(np.broadcast_to(given, expected), clear_unused)


@kernel
def _energy(
    unary: np.ndarray,
    weights: np.ndarray,
    steps: np.ndarray,
    costs: np.ndarray,
    is_potts: bool,
    labels: np.ndarray,
    start: int,
    stop: int,
) -> float:
    own, own_costs, total = labels[start:stop], unary[start * len(costs) :], 0.0
    if len(costs) == 2:  # a choice vectorises, and a lookup doesn't
        for p in range(len(own)):
            first, second = own_costs[2 * p], own_costs[2 * p + 1]
            total = accumulate(total, second if own[p] else first)
    else:
        for p in range(len(own)):
            total = accumulate(total, own_costs[np.uint64(p * len(costs) + own[p])])
    for d, stride in enumerate(steps):
        other, edges, pairs = labels[start + stride : stop + stride], weights[d, start:stop], 0.0
        if is_potts:
            for p in range(len(other)):
                pairs = accumulate(pairs, edges[p] * (own[p] != other[p]))
        else:
            for p in range(len(other)):
                pairs = accumulate(pairs, edges[p] * costs[np.uint32(own[p]), np.uint32(other[p])])
        total += pairs
    return total
