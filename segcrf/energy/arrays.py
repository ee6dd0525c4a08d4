"""The checked copies that an energy keeps of its costs."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from segcrf.base.checks import finite_number, integer_array, real_array, require_shape
from segcrf.base.errors import InputError
from segcrf.base.jit import accumulate, kernel, step
from segcrf.base.threads import over_light_spans
from segcrf.energy.pairwise import Pairwise

LARGEST_COST = 1e250  # so that sums over any grid stay finite
_FLOAT32_INTEGERS = 2.0**24 - 1  # an integer that float32 holds as this or less wasn't rounded


class Unary(NamedTuple):
    costs: np.ndarray
    least: float  # Σ min unary
    least_size: float  # Σ |min unary|, which bounds its rounding


def first_dtype(given: np.ndarray) -> np.dtype:
    """Return the type that a copy is tried in. Integers seldom need more than float32."""
    fits = given.dtype.kind in "iu" or np.can_cast(given.dtype, np.float32)
    return np.dtype(np.float32 if fits else np.float64)


def checked_unary(given: np.ndarray, site: str = "pixel") -> Unary:
    """Copy costs of shape (..., K), as float32 where that loses nothing."""
    for dtype in (first_dtype(given), np.dtype(np.float64)):
        own = _copy(given, dtype)
        flat = own.reshape(-1, own.shape[-1])
        limit = _FLOAT32_INTEGERS if _may_round(given, own) else LARGEST_COST
        # In the costs' own type, so that the comparisons vectorise.
        limit = dtype.type(min(limit, float(np.finfo(dtype).max)))
        sums = over_light_spans(_least_costs, len(flat), flat.ravel(), flat.shape[1], limit)
        least, least_size = map(sum, zip(*sums, strict=True))
        if math.isfinite(least):
            return Unary(own, least, least_size)
    raise _fault_in(own, site)


def checked_weights(
    given: np.ndarray, clear_unused: Callable[[np.ndarray], None] = lambda _: None
) -> tuple[np.ndarray, float]:
    """Return a copy, as float32 where that loses nothing, and its maximum."""
    for dtype in (first_dtype(given), np.dtype(np.float64)):
        own = _copy(given, dtype)
        clear_unused(own)
        lightest, heaviest = float(own.min(initial=0)), float(own.max(initial=0))
        if heaviest <= _FLOAT32_INTEGERS or not _may_round(given, own):
            break
    if not 0 <= lightest <= heaviest < math.inf:
        where = tuple(np.argwhere(~np.isfinite(own) | (own < 0))[0].tolist())
        raise InputError(f"weights must be finite and not negative; got {own[where]} at {where}")
    return own, heaviest


def given_weights(weights: ArrayLike) -> np.ndarray:
    """Return the weights as an array. One number is float32 if that loses nothing."""
    given = real_array(weights, "weights")
    if given.ndim:
        return given
    weight = finite_number(given.item(), "weights")
    fits = weight < 1e38 and float(np.float32(weight)) == weight
    return np.array(weight, np.float32 if fits else np.float64)


def checked_costs(pairwise: Pairwise, n_labels: int, heaviest: float) -> np.ndarray:
    """Return V, for edges that weigh up to `heaviest`."""
    if not isinstance(pairwise, Pairwise):
        raise InputError(
            f"pairwise must be Potts(), Linear(), Quadratic() or a Table; got {pairwise!r}"
        )
    costs = pairwise.costs(n_labels)
    if heaviest * float(np.abs(costs).max()) > LARGEST_COST:
        raise InputError(f"weights times pairwise costs must stay below {LARGEST_COST:g}")
    return costs


def checked_labels(
    labels: ArrayLike, name: str, shape: tuple[int, ...], n_labels: int, owner: str
) -> np.ndarray:
    """Return a flat int32 copy of a labelling."""
    array = integer_array(labels, name)
    require_shape(array, shape, name, owner)
    if array.min() < 0 or array.max() >= n_labels:
        raise InputError(
            f"{name} must be from 0 to {n_labels - 1}; got {array.min()} to {array.max()}"
        )
    return array.astype(np.int32, order="C").ravel()


def all_whole(array: np.ndarray) -> bool:
    if array.dtype.kind != "f":
        return True
    # A few values from all over settle it for nearly all arrays that aren't whole.
    parts = array.flat[:: array.size // 64 | 1], array
    return all(np.array_equal(part, np.rint(part)) for part in parts)


def _may_round(given: np.ndarray, own: np.ndarray) -> bool:
    return given.dtype.kind in "iu" and own.dtype == np.float32


def _copy(given: np.ndarray, dtype: np.dtype) -> np.ndarray:
    if not given.flags.c_contiguous:
        return given.astype(dtype, order="C")
    own = np.empty(given.shape, dtype)

    def fill(start: int, stop: int) -> None:
        own.ravel()[start:stop] = given.ravel()[start:stop]

    over_light_spans(fill, own.size)
    return own


def _fault_in(unary: np.ndarray, site: str) -> InputError:
    size = np.abs(unary, dtype=np.float64)
    faults = {
        "is NaN": np.isnan(unary).any(axis=-1),
        "is -inf (to force a label, forbid the others with inf)": np.isneginf(unary).any(axis=-1),
        "forbids every label": np.isposinf(unary).all(axis=-1),
        f"exceeds {LARGEST_COST:g} (to forbid a label, use inf)": (
            np.isfinite(size) & (size > LARGEST_COST)
        ).any(axis=-1),
    }
    fault, pixels = next((fault, pixels) for fault, pixels in faults.items() if pixels.any())
    where = tuple(np.argwhere(pixels)[0].tolist())
    return InputError(f"unary {fault} at {site} {where[0] if site == 'node' else where}")


@step
def least_cost(unary: np.ndarray, p: int) -> float:
    least = unary[p, 0]
    for label in range(1, unary.shape[1]):
        least = unary[p, label] if unary[p, label] < least else least  # `min` would mind NaN
    return least


@kernel
def _least_costs(
    unary: np.ndarray, n_labels: int, limit: float, start: int, stop: int
) -> tuple[float, float]:
    """Return Σ min and Σ |min| of flat costs. The first is NaN if a finite cost exceeds `limit`."""
    costs = unary[start * n_labels : stop * n_labels]
    if n_labels == 2:  # the same loop, but with a constant it vectorises
        total, total_size = _sum_least(costs, 2)
    else:
        total, total_size = _sum_least(costs, n_labels)
    usable = True
    for i in range(len(costs)):
        usable &= (abs(costs[i]) <= limit) | (costs[i] == np.inf)
    return total if usable else np.nan, total_size


@step
def _sum_least(costs: np.ndarray, n_labels: int) -> tuple[float, float]:
    total, total_size = 0.0, 0.0
    for p in range(len(costs) // n_labels):
        least = costs[np.uint64(p * n_labels)]
        for label in range(1, n_labels):
            cost = costs[np.uint64(p * n_labels + label)]
            least = cost if cost < least else least
        total, total_size = accumulate(total, least), accumulate(total_size, abs(least))
    return total, total_size
