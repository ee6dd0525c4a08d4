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
from segcrf.energy.grid import GridCRF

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


def fill_unary(crf: GridCRF, units: Units, out: np.ndarray) -> None:
    """Write the unary costs in units to `out`, which has shape (pixels, K) and any strides."""
    over_spans(_fill_unary, len(out), crf._flat_unary, *units, out)


def true_bound(crf: GridCRF, units: Units, bound: float) -> float:
    """Turn a lower bound in units into one on the energy as floats add it up."""
    least_pair = float(crf._costs.min())
    least_pairs = least_pair and least_pair * float(crf.weights.sum(dtype=np.float64))
    total = crf._least_unary + least_pairs + bound / units.scale
    size = crf._least_unary_size + abs(least_pairs) + abs(bound) / units.scale
    if crf._whole and size < 2**52 and abs(bound) < 2**53:
        return float(math.ceil(total))
    # Each addition of a sum can be off by half an epsilon of the sum of sizes.
    return total - size * _EPSILON * (len(crf._flat_unary) + 2 * len(crf.offsets))


@kernel
def _fill_unary(
    unary: np.ndarray, scale: float, ceiling: int, out: np.ndarray, start: int, stop: int
) -> None:
    for p in range(np.uint64(start), np.uint64(stop)):
        least = unary[p, 0]
        for label in range(unary.shape[1]):
            least = min(least, unary[p, label])
        for label in range(unary.shape[1]):
            out[p, label] = min((np.float64(unary[p, label]) - least) * scale, np.float64(ceiling))
