"""The numbers that solvers compute in: integers on one scale where those are fine enough.

Integer arithmetic is exact, so solvers stop, ties break one way, and bounds are proofs. Each cost
is taken above its least (the pixel's least unary, or the least entry of V) and rounded down. No
labelling then costs more in units than it really does, so a bound in units is a true bound.

Where costs are too far apart for 64 bits, cuts keep them as floats. Each capacity is then rounded
relative to its own size, so a huge edge doesn't blur a small one.
"""

import math
from typing import NamedTuple

import numpy as np

from segcrf.base.jit import kernel
from segcrf.base.threads import over_spans
from segcrf.energy.arrays import least_cost
from segcrf.energy.graph_crf import PairwiseCRF

# A path rounds a residual by 2⁻⁵³ of its size, which on an arc of the found or the true minimum cut
# is at most twice the cut. So this share of the cut covers 2²⁸ paths through one and the same arc.
FLOAT_ROUNDING = 2.0**-23
# One cut needs a ceiling above what a pixel's edges can cost, and only moves twice that.
CUT_HEADROOM = 0.5
# For each integer type: the fewest units that a small cost must span, and the share of the energy
# that rounding may leave in doubt.
_FEWEST_UNITS: dict[type, float] = {np.int32: 2.0**14, np.int64: 2.0**30}
_TOLERANCE: dict[type, float] = {np.int32: 2.0**-20, np.int64: 2.0**-40}
_SMALL_SHARE = 16  # a cost is small if one in this many is smaller
_SAMPLE_SIZE = 512
_FEW_PIXELS = 1 << 14  # below this 32 bits save no time, and aren't worth the digits of float64
_EPSILON = float(np.finfo(np.float64).eps)


class Units(NamedTuple):
    """How an energy's costs become the numbers of a solver.

    `scale` is the number of units in a cost of 1: a power of two, so that scaling is exact.
    Unary costs are capped at `ceiling`, whose type is that of all the numbers. It is above
    what all the edges of a pixel can cost together, so a capped label is in no optimum.
    """

    scale: float
    ceiling: np.number

    @classmethod
    def for_reach(cls, reach: float, dtype: type[np.signedinteger]) -> "Units":
        """Return the finest units for pixels whose edges can cost `reach` together."""
        ceiling_bits = np.iinfo(dtype).bits - 2
        exponent = ceiling_bits - 1 - math.frexp(reach)[1] if reach else math.inf
        return cls(2.0 ** min(exponent, 1000), dtype(1 << ceiling_bits))

    @property
    def are_floats(self) -> bool:
        return self.ceiling.dtype.kind == "f"

    def are_exact_for(self, crf: PairwiseCRF) -> bool:
        """Cuts halve some costs, so a whole cost must be two units."""
        return crf._reach == 0 or (crf._whole and self.scale >= 2)

    def resolve(self, cost: float) -> bool:
        """Return whether a cost of this size keeps enough of its digits."""
        return self.are_floats or cost * self.scale >= _FEWEST_UNITS[type(self.ceiling)]

    def suffice(self, rounding: float, excess: float) -> bool:
        """Return whether an answer stands, given its `excess_of` and what rounding may hide."""
        if self.are_floats or excess == 0:
            return True
        return rounding <= _TOLERANCE[type(self.ceiling)] * excess


FLOATS = Units(1.0, np.float64(np.inf))


def all_precisions(reach: float) -> list[Units]:
    """List the units of a cut, quickest first."""
    return [Units.for_reach(reach, np.int32), Units.for_reach(reach, np.int64), FLOATS]


def precisions(crf: PairwiseCRF, headroom: float = 1) -> list[Units]:
    """List the units that may be fine enough for a cut, quickest first. The last always are."""
    narrow, wide, _ = all_precisions(headroom * crf._reach)
    for units in (narrow, wide):
        if units.are_exact_for(crf):
            return [units]
    skips_narrow = crf._flat_unary.dtype == np.float64 and len(crf._flat_unary) < _FEW_PIXELS
    small = _small_cost(crf)
    return [units for units in (narrow, wide, FLOATS)[skips_narrow:] if units.resolve(small)]


def units_for(crf: PairwiseCRF, headroom: int = 1) -> Units:
    """Return 32-bit units, unless the heaviest edge would make them too coarse for other costs.

    They leave room for edges `headroom` times as heavy.
    """
    reach = headroom * crf._reach
    narrow = Units.for_reach(reach, np.int32)
    if narrow.are_exact_for(crf) or narrow.resolve(_small_cost(crf)):
        return narrow
    return Units.for_reach(reach, np.int64)


def excess_of(crf: PairwiseCRF, energy: float) -> float:
    """Return what the costs of a labelling add to their least values."""
    return abs(energy - crf._least_unary - _least_pairs(crf))


def _small_cost(crf: PairwiseCRF) -> float:
    return min(typical_costs(crf, _SMALL_SHARE))


def typical_costs(crf: PairwiseCRF, one_in: int = 2) -> tuple[float, float]:
    """Return the unary and the pairwise cost that one in so many is below, judged from a sample.

    Costs are taken above their least, and 0 doesn't count. With none left, the answer is inf.
    """
    unary = _sample(crf._flat_unary).astype(np.float64)
    costs = crf._costs - crf._costs.min()
    weight = _quantile(_sample(crf._flat_weights.T), one_in)
    return (
        _quantile(unary - unary.min(axis=1, keepdims=True), one_in),
        weight * float(costs[costs > 0].min(initial=np.inf)),
    )


def _sample(rows: np.ndarray) -> np.ndarray:
    return rows[:: len(rows) // _SAMPLE_SIZE | 1]


def _quantile(values: np.ndarray, one_in: int) -> float:
    positive = np.sort(values[(values > 0) & (values < np.inf)])
    return float(positive[len(positive) // one_in]) if len(positive) else math.inf


def pair_costs(crf: PairwiseCRF, units: Units) -> np.ndarray:
    """Return V such that an edge costs ``weight * V[a, b]`` units, before rounding."""
    return (crf._costs - crf._costs.min()) * (units.scale if crf._heaviest else 0.0)


def ramp(costs: np.ndarray) -> tuple[float, float]:
    """Return (slope, cap) if V is min(slope·|a - b|, cap), as Potts costs are; else slope 0."""
    slope, cap = float(costs[0, min(1, len(costs) - 1)]), float(costs.max())
    labels = np.arange(len(costs))
    fits = np.array_equal(costs, np.minimum(slope * np.abs(labels[:, np.newaxis] - labels), cap))
    return slope if fits else 0.0, cap


def fill_unary(crf: PairwiseCRF, units: Units, out: np.ndarray) -> None:
    """Write the unary costs in units to `out`, which has shape (pixels, K) and any strides."""
    over_spans(_fill_unary, len(out), crf._flat_unary, *units, out)


def bound_above_least(crf: PairwiseCRF, excess: float) -> float:
    """Turn a lower bound on what the costs add to their least values into one on the energy."""
    return safe_bound(crf, crf._least_unary + _least_pairs(crf) + excess)


def safe_bound(crf: PairwiseCRF, bound: float) -> float:
    """Make a lower bound hold however floats round the sums in it and in an energy."""
    least_pairs = _least_pairs(crf)
    size = crf._least_unary_size + abs(least_pairs) + abs(bound - crf._least_unary - least_pairs)
    # Each addition of a sum can be off by half an epsilon of the sum of sizes.
    error = size * _EPSILON * crf._sum_length
    if crf._whole and size < 2**52:  # sums are exact, and so the minimum is whole
        return float(math.ceil(bound - min(error, 0.5)))
    return bound - error


def _least_pairs(crf: PairwiseCRF) -> float:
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
