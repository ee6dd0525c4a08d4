"""The energy of a labelled pixel grid."""

import math
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from segcrf.base.checks import finite_number, frozen, integer_array, real_array, require_shape
from segcrf.base.errors import InputError
from segcrf.base.jit import kernel, step
from segcrf.base.memory import require_memory
from segcrf.base.threads import over_spans
from segcrf.energy.neighbours import flat_steps, offsets
from segcrf.energy.pairwise import Pairwise, Potts

MOST_PIXELS = 2**31 - 2  # kernels number pixels in 32 bits
_LARGEST_COST = 1e250  # so that sums over any grid stay finite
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
        if not isinstance(pairwise, Pairwise):
            raise InputError(
                f"pairwise must be Potts(), Linear(), Quadratic() or a Table; got {pairwise!r}"
            )
        shape, n_labels = given.shape[:-1], given.shape[-1]
        steps = offsets(len(shape), connectivity)
        _require_room(math.prod(shape), n_labels, len(steps))
        given_weights = real_array(weights, "weights")
        own_weights, heaviest = _checked_weights(given_weights, shape, steps)
        own_unary = _exact_copy(given)
        least_unary, least_unary_size = _checked_least_unary(own_unary)
        costs = pairwise.costs(n_labels)
        if heaviest * float(np.abs(costs).max()) > _LARGEST_COST:
            raise InputError(f"weights times pairwise costs must stay below {_LARGEST_COST:g}")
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
            _whole=all(map(_all_whole, (costs, given_weights, given))),
        )

    def energy(self, labels: ArrayLike) -> float:
        """Return the energy of a labelling, which is ``inf`` if it uses a forbidden label."""
        return self._flat_energy(self._checked_labels(labels, "labels"))

    def _checked_labels(self, labels: ArrayLike, name: str) -> np.ndarray:
        """Return a flat int32 copy of a labelling."""
        array = integer_array(labels, name)
        require_shape(array, self.shape, name, "the grid")
        if array.min() < 0 or array.max() >= self.n_labels:
            raise InputError(
                f"{name} must be from 0 to {self.n_labels - 1}; got {array.min()} to {array.max()}"
            )
        return array.astype(np.int32, order="C").ravel()

    def _flat_energy(self, labels: np.ndarray) -> float:
        arrays = self._flat_unary, self._flat_weights, self._steps, self._costs
        return math.fsum(over_spans(_energy, labels.size, *arrays, labels))

    def _count_cut_edges(self, labels: np.ndarray) -> int:
        """Return at least the number of edges between different flat labels."""
        return sum(np.count_nonzero(labels[step:] != labels[:-step]) for step in self._steps)

    @property
    def _heaviest_node(self) -> float:
        """The weights of no pixel's edges add up to more."""
        return 2 * len(self.offsets) * self._heaviest

    @property
    def _flat_unary(self) -> np.ndarray:
        return self.unary.reshape(-1, self.n_labels)

    @property
    def _flat_weights(self) -> np.ndarray:
        return self.weights.reshape(len(self.offsets), -1)

    @cached_property
    def _steps(self) -> np.ndarray:
        return flat_steps(self.shape, self.offsets)


def _require_room(pixels: int, n_labels: int, directions: int) -> None:
    job = f"an energy of {pixels:,} pixels and {n_labels:,} labels"
    way_out = "use fewer of either, or work in tiles (--tile, or segcrf.tiled)"
    require_memory(4 * pixels * (n_labels + directions) + 24 * n_labels**2, job, way_out)
    if pixels > MOST_PIXELS:
        raise InputError(f"{job} is past the limit of {MOST_PIXELS:,} pixels: {way_out}")


def _exact_copy(array: np.ndarray) -> np.ndarray:
    small_integers = array.dtype.kind in "iu" and -(2**24) <= array.min() <= array.max() <= 2**24
    fits = small_integers or np.can_cast(array.dtype, np.float32)
    return array.astype(np.float32 if fits else np.float64, order="C")


def _all_whole(array: np.ndarray) -> bool:
    # The first few values settle it for nearly all arrays that aren't whole.
    parts = array.flat[:256], array
    return array.dtype.kind != "f" or all(np.array_equal(part, np.rint(part)) for part in parts)


def _checked_weights(
    given: np.ndarray, shape: tuple[int, ...], steps: tuple[tuple[int, ...], ...]
) -> tuple[np.ndarray, float]:
    """Return a copy of the weights with zeros on the edges that leave the grid, and its maximum."""
    expected = (len(steps), *shape)
    if given.ndim == 0:
        weight = finite_number(given.item(), "weights")
        fits = weight < 1e38 and float(np.float32(weight)) == weight
        own = np.full(expected, weight, np.float32 if fits else np.float64)
    elif given.shape == expected:
        own = _exact_copy(given)
    else:
        raise InputError(
            f"weights has shape {given.shape}, but a grid of shape {shape} with {len(steps)} "
            f"offsets needs {expected}; unary must be (*grid, K), and connectivity the weights' own"
        )
    for plane, offset in zip(own, steps, strict=True):
        for axis, move in enumerate(offset):
            if move:
                plane.swapaxes(0, axis)[-1 if move > 0 else 0] = 0
    lightest, heaviest = float(own.min()), float(own.max())
    if not 0 <= lightest <= heaviest < math.inf:
        where = tuple(np.argwhere(~np.isfinite(own) | (own < 0))[0].tolist())
        raise InputError(f"weights must be finite and not negative; got {own[where]} at {where}")
    return own, heaviest


def _checked_least_unary(unary: np.ndarray) -> tuple[float, float]:
    """Return Σ min unary and Σ |min unary|, which are finite if all costs are usable."""
    flat = unary.reshape(-1, unary.shape[-1])
    total, total_size = map(sum, zip(*over_spans(_least_costs, len(flat), flat), strict=True))
    if math.isfinite(total):
        return total, total_size
    size = np.abs(unary, dtype=np.float64)
    faults = {
        "is NaN": np.isnan(unary).any(axis=-1),
        "is -inf (to force a label, forbid the others with inf)": np.isneginf(unary).any(axis=-1),
        "forbids every label": np.isposinf(unary).all(axis=-1),
        f"exceeds {_LARGEST_COST:g} (to forbid a label, use inf)": (
            np.isfinite(size) & (size > _LARGEST_COST)
        ).any(axis=-1),
    }
    fault, pixels = next((fault, pixels) for fault, pixels in faults.items() if pixels.any())
    raise InputError(f"unary {fault} at pixel {tuple(np.argwhere(pixels)[0].tolist())}")


@step
def least_cost(unary: np.ndarray, p: int) -> float:
    least = unary[p, 0]
    for label in range(1, unary.shape[1]):
        least = unary[p, label] if unary[p, label] < least else least  # `min` would mind NaN
    return least


@kernel
def _least_costs(unary: np.ndarray, start: int, stop: int) -> tuple[float, float]:
    total, total_size = 0.0, 0.0
    for p in range(np.uint64(start), np.uint64(stop)):
        least = least_cost(unary, p)
        total += least
        total_size += abs(least)
    usable = True
    for cost in unary[start:stop].flat:
        usable &= (abs(cost) <= _LARGEST_COST) | (cost == np.inf)
    return total if usable else np.nan, total_size


@kernel
def _energy(
    unary: np.ndarray,
    weights: np.ndarray,
    steps: np.ndarray,
    costs: np.ndarray,
    labels: np.ndarray,
    start: int,
    stop: int,
) -> float:
    total = 0.0
    for p in range(np.uint64(start), np.uint64(stop)):
        label = np.uint32(labels[p])
        term = np.float64(unary[p, label])
        for d in range(len(steps)):
            q = np.uint32(p + np.uint64(steps[d]))
            if q < len(labels):
                term += weights[d, p] * costs[label, np.uint32(labels[q])]
        total += term
    return total
