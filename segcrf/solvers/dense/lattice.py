"""Gaussian filtering in many dimensions, on the permutohedral lattice.

Adams, Baek and Davis 2010. Each point spreads its value over the d + 1 corners of the simplex
around it (splat), the corners are blurred along the lattice's d + 1 axes, and each point reads
its corners back (slice). That approximates ``Σ_q exp(-|f_p - f_q|² / 2) · value[q]``, up to a
constant factor, in O(points · d) memory and at most O(points · d²) time.

The lattice lies in the plane of R^(d+1) whose coordinates sum to 0. A corner is known by a code,
the sum of its coordinates times random 64-bit numbers. As the code is linear, a step along an axis
is one addition. Two of a million corners share a code less than once in a million lattices.
"""

from typing import NamedTuple

import numpy as np

from segcrf.base.jit import kernel, step
from segcrf.base.threads import over_spans, spans
from segcrf.solvers.lanes import LANES, load, store, times

_BLOCK = 256  # points that are enclosed at once, so that the loops vectorise
_NOWHERE = 0  # the number of the corner that stands for all absent ones; its value stays 0


class _Simplices(NamedTuple):
    """Scratch space for a block of points, with a row for each of the d + 1 coordinates."""

    origin: np.ndarray  # the nearest corner whose coordinates are multiples of d + 1, over d + 1
    offset: np.ndarray  # from there to the point, over d + 1
    rank: np.ndarray  # 0 for the largest offset
    by_rank: np.ndarray  # the inverse of one point's ranks


class _Corners(NamedTuple):
    """A hash table that numbers the corners in the order they are met."""

    slots: np.ndarray  # corner numbers; _NOWHERE where free
    shift: np.uint64  # a code's top bits are its first slot
    codes: np.ndarray  # by corner number


def zero_rows(count: int, least_width: int) -> np.ndarray:
    """Return float32 zeros, in rows that are padded to whole vectors."""
    return np.zeros((count, -(-least_width // LANES) * LANES), np.float32)


class Lattice:
    """The filter for a set of points, given as `features` (points, d) in units of sigma.

    It is normalised symmetrically: the kernel of p and q is divided by the root of the product
    of their two sums, so that a constant comes out about unchanged.
    """

    def __init__(self, features: np.ndarray) -> None:
        points, sides = len(features), features.shape[1] + 1
        multipliers = np.random.default_rng(0).integers(2**64, size=sides, dtype=np.uint64)
        axis_codes = multipliers * np.uint64(sides) - multipliers.sum()  # of (d + 1) e_i - 1
        codes = np.empty((points, sides), np.uint64)
        self.shares = np.empty((points, sides), np.float32)
        rows = np.ascontiguousarray(features.T)
        arrays = rows, _embedding(sides - 1), multipliers, axis_codes, codes, self.shares
        over_spans(_enclose_span, points, *arrays)
        self.corners, self.neighbours = _connect(codes, axis_codes)
        ones, sums = zero_rows(points, 1) + 1, zero_rows(points, 1)
        self.slice(self.blurred(ones), sums, sums, 0)
        self.shares /= np.sqrt(sums[:, :1])

    def blurred(self, values: np.ndarray) -> np.ndarray:
        """Splat `values`, a padded row for each point, and blur them; return the corners' rows."""
        at_corners = zero_rows(self.neighbours.shape[1], values.shape[1])
        for start, stop in spans(len(values)):  # in turn, as points share corners
            _splat(self.corners, self.shares, values, at_corners, start, stop)
        spare = np.empty_like(at_corners)
        for neighbours in self.neighbours:
            over_spans(_blur, len(spare), neighbours, at_corners, spare)
            at_corners, spare = spare, at_corners
        return at_corners

    def slice(self, at_corners: np.ndarray, base: np.ndarray, out: np.ndarray, start: int) -> None:
        """Set `out` to `base` plus what their points, from `start` on, read at their corners."""
        _slice(self.corners[start:], self.shares[start:], at_corners, base, out)


def _embedding(dimensions: int) -> np.ndarray:
    """Return the map from features to lattice coordinates over d + 1, of shape (d + 1, d).

    Its columns are orthogonal and sum to 0. Splat, blur and slice together have a variance of
    2/3 · (d + 1)² in each direction, so a sigma is stretched to the root of that.
    """
    order = np.arange(1, dimensions + 1)
    basis = np.triu(np.ones((dimensions + 1, dimensions)))
    basis[order, order - 1] = -order
    return basis * np.sqrt(2 / 3 / (order * (order + 1)))


def _connect(codes: np.ndarray, axis_codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Number the corners. Return those of each point, and each one's neighbours on each axis."""
    bits = (3 * codes.size // 2).bit_length()
    table = _Corners(
        np.zeros(1 << bits, np.uint32), np.uint64(64 - bits), np.empty(codes.size + 1, np.uint64)
    )
    corners, count = np.empty(codes.shape, np.uint32), _NOWHERE + 1
    for start, stop in spans(codes.size):
        count = _number(table, codes.ravel()[start:stop], corners.ravel()[start:stop], count)
    neighbours = np.full((len(axis_codes), count, 2), _NOWHERE, np.uint32)
    for axis_code, along_axis in zip(axis_codes, neighbours, strict=True):
        _link(table, axis_code, along_axis)
    return corners, neighbours


def _enclose_span(features: np.ndarray, embedding: np.ndarray, *arguments: object) -> None:
    origin, offset, rank = np.empty((3, len(embedding), _BLOCK))
    simplices = _Simplices(origin, offset, rank, np.empty(len(embedding), np.uint64))
    _enclose(simplices, features, embedding, *arguments)


@kernel
def _enclose(
    simplices: _Simplices,
    features: np.ndarray,
    embedding: np.ndarray,
    multipliers: np.ndarray,
    axis_codes: np.ndarray,
    codes: np.ndarray,
    shares: np.ndarray,
    start: int,
    stop: int,
) -> None:
    """Find the codes of each point's corners, and its barycentric share in each."""
    (origin, offset, rank, by_rank), sides = simplices, len(embedding)
    for first in range(start, stop, _BLOCK):
        count = min(_BLOCK, stop - first)
        _round_to_origin(simplices, embedding, features, first, count)
        _rank_offsets(simplices, count)
        own_codes, own_shares = codes[first:], shares[first:]
        for p in range(count):
            code = np.uint64(0)
            for i in range(sides):
                code += np.uint64(np.int64(origin[i, p]) * sides) * multipliers[i]
                by_rank[np.uint64(np.int64(rank[i, p]))] = i
            # From the origin, the corners lie one step back along each axis, smallest offset first.
            previous = offset[by_rank[0], p] - 1
            for corner in range(sides):
                axis = by_rank[np.uint64(sides - 1 - corner)]
                own_codes[p, corner], own_shares[p, corner] = code, offset[axis, p] - previous
                code, previous = code - axis_codes[axis], offset[axis, p]


@step
def _round_to_origin(
    simplices: _Simplices, embedding: np.ndarray, features: np.ndarray, first: int, count: int
) -> None:
    for i in range(len(embedding)):
        origin, offset = simplices.origin[i], simplices.offset[i]
        offset[:] = 0
        for j in range(len(features)):
            feature, factor = features[j, first:], embedding[i, j]
            for p in range(count):
                offset[p] += factor * feature[p]
        for p in range(count):
            origin[p] = np.floor(offset[p] + 0.5)
            offset[p] -= origin[p]


@step
def _rank_offsets(simplices: _Simplices, count: int) -> None:
    """Rank the offsets, and bring the origin back to the plane by undoing the worst roundings."""
    (origin, offset, rank, _), sides = simplices, len(simplices.rank)
    for i in range(sides):
        rank[i] = 0
        for j in range(sides):
            for p in range(count):
                lead = offset[j, p] - offset[i, p]
                rank[i, p] += origin[j, p] + (lead >= 0 if j < i else lead > 0)
    for i in range(sides):
        for p in range(count):
            turn = np.float64(rank[i, p] < 0) - np.float64(rank[i, p] >= sides)
            origin[i, p] += turn
            offset[i, p] -= turn
            rank[i, p] += turn * sides


@step
def _slot_of(table: _Corners, code: np.uint64) -> np.uint64:
    """Return the slot that holds a code's corner, or else the free one that it would take."""
    slot = code >> table.shift
    while table.slots[slot] != _NOWHERE and table.codes[table.slots[slot]] != code:
        slot = (slot + np.uint64(1)) & np.uint64(len(table.slots) - 1)
    return slot


@kernel
def _number(table: _Corners, codes: np.ndarray, corners: np.ndarray, count: int) -> int:
    for i in range(len(codes)):
        slot = _slot_of(table, codes[i])
        if table.slots[slot] == _NOWHERE:
            table.slots[slot], table.codes[count] = count, codes[i]
            count += 1
        corners[i] = table.slots[slot]
    return count


@kernel
def _link(table: _Corners, axis_code: np.uint64, neighbours: np.ndarray) -> None:
    for corner in range(_NOWHERE + 1, len(neighbours)):
        ahead = table.slots[_slot_of(table, table.codes[corner] + axis_code)]
        if ahead != _NOWHERE:
            neighbours[corner, 0], neighbours[ahead, 1] = ahead, corner


@kernel
def _splat(
    corners: np.ndarray,
    shares: np.ndarray,
    values: np.ndarray,
    at_corners: np.ndarray,
    start: int,
    stop: int,
) -> None:
    for p in range(np.uint64(start), np.uint64(stop)):
        for lane in range(0, values.shape[1], LANES):
            own = load(values[p], lane)
            for side in range(corners.shape[1]):
                row = at_corners[corners[p, side]]
                store(row, lane, load(row, lane) + times(own, shares[p, side]))


@kernel
def _blur(neighbours: np.ndarray, old: np.ndarray, new: np.ndarray, start: int, stop: int) -> None:
    """Filter one axis by (1/2, 1, 1/2)."""
    for corner in range(np.uint64(start), np.uint64(stop)):
        ahead, behind = old[neighbours[corner, 0]], old[neighbours[corner, 1]]
        for lane in range(0, old.shape[1], LANES):
            beside = times(load(ahead, lane) + load(behind, lane), 0.5)
            store(new[corner], lane, load(old[corner], lane) + beside)


@kernel
def _slice(
    corners: np.ndarray,
    shares: np.ndarray,
    at_corners: np.ndarray,
    base: np.ndarray,
    out: np.ndarray,
) -> None:
    for p in range(len(out)):
        for lane in range(0, out.shape[1], LANES):
            found = load(base[p], lane)
            for side in range(corners.shape[1]):
                found = found + times(load(at_corners[corners[p, side]], lane), shares[p, side])
            store(out[p], lane, found)
