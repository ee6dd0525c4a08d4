"""Costs as integers, on one scale for the whole grid.

Integer arithmetic is exact, so solvers stop, ties break one way, and bounds are proofs. Each cost
is taken above its least (the pixel's least unary, or the least entry of V) and rounded down. No
labelling then costs more in units than it really does, so a bound in units is a true bound.
"""

import math
from typing import NamedTuple

import numpy as np

from segcrf.base.jit import kernel
from segcrf.base.threads import over_spans
from segcrf.energy.grid import GridCRF, least_cost

# In 32 bits a typical cost must span this many units, or the solve runs in 64.
_FEWEST_UNITS = 1 << 14
_SAMPLE_SIZE = 512
_EPSILON = float(np.finfo(np.float64).eps)


class Units(NamedTuple):
    """How an energy's costs become integers.

    `scale` is the number of units in a cost of 1: a power of two, so that scaling is exact.
    Unary costs are capped at `ceiling`, whose type is that of all the integers. It is at least
    twice what all the edges of a pixel can cost together, so a capped label is in no optimum.
    """

    scale: float
    ceiling: np.signedinteger

    @classmethod
    def for_reach(cls, reach: float, dtype: type[np.signedinteger]) -> "Units":
        """Return the finest units for pixels whose edges can cost `reach` together."""
        ceiling_bits = np.iinfo(dtype).bits - 2
        exponent = ceiling_bits - 1 - math.frexp(reach)[1] if reach else math.inf
        return cls(2.0 ** min(exponent, 1000), dtype(1 << ceiling_bits))


def units_for(crf: GridCRF, headroom: int = 1) -> Units:
    """Return 32-bit units, unless the heaviest edge would make them too coarse for other costs.

    They leave room for edges `headroom` times as heavy.
    """
    costs = crf._costs - crf._costs.min()
    reach = headroom * 2 * len(crf.offsets) * crf._heaviest * float(costs.max())
    narrow = Units.for_reach(reach, np.int32)
    if reach == 0 or (crf._whole and narrow.scale >= 1):
        return narrow
    every = slice(None, None, len(crf._flat_unary) // _SAMPLE_SIZE | 1)
    unary = crf._flat_unary[every].astype(np.float64)
    typical = min(
        _median_positive(unary - unary.min(axis=1, keepdims=True)),
        _median_positive(crf._flat_weights[:, every]) * float(costs[costs > 0].min()),
    )
    return narrow if typical * narrow.scale >= _FEWEST_UNITS else Units.for_reach(reach, np.int64)


def _median_positive(values: np.ndarray) -> float:
    positive = np.sort(values[(values > 0) & (values < np.inf)])
    return float(positive[(len(positive) - 1) // 2]) if len(positive) else math.inf


def pair_costs(crf: GridCRF, units: Units) -> np.ndarray:
    """Return V such that an edge costs ``int(weight * V[a, b])`` units."""
    return (crf._costs - crf._costs.min()) * (units.scale if crf._heaviest else 0.0)


def ramp(costs: np.ndarray) -> tuple[float, float]:
    """Return (slope, cap) if V is min(slope·|a - b|, cap), as Potts costs are; else slope 0."""
    slope, cap = float(costs[0, min(1, len(costs) - 1)]), float(costs.max())
    labels = np.arange(len(costs))
    fits = np.array_equal(costs, np.minimum(slope * np.abs(labels[:, np.newaxis] - labels), cap))
    return slope if fits else 0.0, cap


def fill_unary(crf: GridCRF, units: Units, out: np.ndarray) -> None:
    """Write the unary costs in units to `out`, which has shape (pixels, K) and any strides."""
    over_spans(_fill_unary, len(out), crf._flat_unary, *units, out)


def bound_above_least(crf: GridCRF, excess: float) -> float:
    """Turn a lower bound on what the costs add to their least values into one on the energy."""
    return safe_bound(crf, crf._least_unary + _least_pairs(crf) + excess)


def safe_bound(crf: GridCRF, bound: float) -> float:
    """Make a lower bound hold however floats round the sums in it and in an energy."""
    least_pairs = _least_pairs(crf)
    size = crf._least_unary_size + abs(least_pairs) + abs(bound - crf._least_unary - least_pairs)
    # Each addition of a sum can be off by half an epsilon of the sum of sizes.
    error = size * _EPSILON * (len(crf._flat_unary) + 2 * len(crf.offsets))
    if crf._whole and size < 2**52:  # sums are exact, and so the minimum is whole
        return float(math.ceil(bound - min(error, 0.5)))
    return bound - error


def _least_pairs(crf: GridCRF) -> float:
    least = float(crf._costs.min())
    return least and least * float(crf.weights.sum(dtype=np.float64))


@kernel
def _fill_unary(
    unary: np.ndarray, scale: float, ceiling: int, out: np.ndarray, start: int, stop: int
) -> None:
    cap = np.float64(ceiling)
    for p in range(np.uint64(start), np.uint64(stop)):
        least = least_cost(unary, p)
        for label in range(unary.shape[1]):
            cost = (np.float64(unary[p, label]) - least) * scale
            out[p, label] = cost if cost < cap else cap
