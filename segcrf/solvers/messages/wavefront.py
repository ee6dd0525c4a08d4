"""Sequential Potts messages on a grid, sent by 32 pixels at once.

In raster order a pixel waits for the one before it. But if each row runs `lag` pixels behind the
row above, the pixels in hand at one time share no edge: they form a wavefront (Lamport 1974). So
the sweep is that of raster order, and its vectors run across pixels, which wastes no lanes on few
labels. In a volume, a "row" is a slice.

The arrays are sheared to put each front in one piece. A *cell* is the `WIDE` pixels of one front in
one band of rows; the places left over have no costs and no edges. A pixel holds the messages that
it sent last: its neighbours have read them by the time that it sends the other way. They are
stored without their cap, the edge's weight, which the reader applies.

Costs are 16-bit integers, because a sweep is bound by memory. That is too coarse for a lower bound.
"""

from typing import NamedTuple

import numpy as np

from segcrf.base.jit import kernel, step
from segcrf.base.memory import require_memory
from segcrf.energy.arrays import least_cost
from segcrf.energy.grid import GridCRF
from segcrf.solvers.lanes import (
    SHARE_BITS,
    WIDE,
    Lanes,
    below,
    equal,
    load_wide,
    masked,
    minimum,
    one_back,
    one_on,
    prefetch,
    share,
    store,
)
from segcrf.solvers.units import typical_costs

_WHOLE = 1 << SHARE_BITS
_CEILING = 1 << 14  # of a unary cost. All the edges of a pixel cost less, so beliefs fit 16 bits
_FEWEST_UNITS = 16  # in a typical cost
_MOST_LABELS = 64
_MOST_PADDING = 3  # places for each pixel


class _Shear(NamedTuple):
    """Pixel (row, column) is on front ``column + lag·row``. Fronts a `period` apart share cells."""

    rows: int
    columns: int
    lag: int
    period: int
    bands: int
    cells: int  # the first and the last are blank, so that every other has two beside it
    fronts_on: np.ndarray  # by how many fronts each offset leads on
    rows_on: np.ndarray  # and by how many rows

    @classmethod
    def of(cls, crf: GridCRF) -> "_Shear":
        rows, columns = crf.shape[0], len(crf._flat_unary) // crf.shape[0]
        rows_on = np.array([offset[0] for offset in crf.offsets])
        columns_on = crf._steps - rows_on * columns
        lag = 1 - int(columns_on.min())
        period, bands = columns + lag * WIDE, -(-rows // WIDE)
        fronts_on = columns_on + lag * rows_on
        return cls(rows, columns, lag, period, bands, period * bands + 2, fronts_on, rows_on)


class _Field(NamedTuple):
    unary: np.ndarray  # flattened from (cells, K, WIDE)
    weights: np.ndarray  # flattened from (offsets, cells, WIDE), at each edge's first end
    messages: np.ndarray  # flattened from (offsets, cells, K, WIDE)
    labels: np.ndarray  # flattened from (cells, WIDE)
    belief: np.ndarray  # (K, WIDE) for the cell in hand
    costs: np.ndarray  # the same, for choosing its labels
    # For each offset, from the cell in hand to those of its later and earlier neighbours.
    to_later: np.ndarray
    to_earlier: np.ndarray


class Wavefront:
    """The messages of one energy that it `suits`."""

    @staticmethod
    def suits(crf: GridCRF) -> bool:
        """Return whether V is Potts, the grid fills the vectors, and 16 bits hold the costs."""
        if min(crf.shape) == 1 or not 2 <= crf.n_labels <= _MOST_LABELS or not crf._heaviest:
            return False
        is_potts = np.array_equal(crf._costs > 0, 1 - np.eye(crf.n_labels))
        return (
            is_potts
            and np.isin(crf._costs, (0, crf._costs[0, 1])).all().item()
            and _Shear.of(crf).cells * WIDE <= _MOST_PADDING * len(crf._flat_unary)
            and min(typical_costs(crf)) * _scale(crf) >= _FEWEST_UNITS
        )

    def __init__(self, crf: GridCRF) -> None:
        self._shear = shear = _Shear.of(crf)
        n_labels, directions = crf.n_labels, len(crf.offsets)
        planes = n_labels, directions, directions * n_labels, 1
        require_memory(
            2 * sum(planes) * shear.cells * WIDE,
            f"passing messages among {len(crf._flat_unary):,} pixels with {n_labels} labels",
            "use a graph cut, or work in tiles",
        )
        vectors = *(shear.cells * count for count in planes), n_labels, n_labels
        self._field = _Field(*map(_blank_vectors, vectors), *np.empty((2, directions), np.int64))
        terms = crf._flat_unary, crf._flat_weights, crf._costs[0, 1], _scale(crf)
        _fill(shear, self._field, *terms)
        self.labels = np.zeros(len(crf._flat_unary), np.int32)

    def sweep(self, blend: float, decode: bool = True) -> None:
        """As `MessagePassing.sweep`, with no bound."""
        fraction = _WHOLE // len(self._shear.rows_on)
        fraction += int(blend * (_WHOLE - fraction))
        _pass(self._shear, self._field, 1, fraction, False)
        _pass(self._shear, self._field, -1, fraction, decode)
        if decode:
            _unshear(self._shear, self._field.labels, self.labels)


def _scale(crf: GridCRF) -> float:
    return (_CEILING - 1) / crf._reach


def _blank_vectors(count: int) -> np.ndarray:
    """Return zeros in which no vector straddles two cache lines."""
    room = np.zeros((count + 1) * WIDE, np.int16)
    return room[-room.ctypes.data // room.itemsize % WIDE :][: count * WIDE]


@step
def _first_cell(shear: _Shear, front: int) -> int:
    return 1 + front % shear.period * shear.bands


@kernel
def _fill(
    shear: _Shear, field: _Field, unary: np.ndarray, weights: np.ndarray, apart: float, scale: float
) -> None:
    n_labels = unary.shape[1]
    for band in range(shear.bands):
        top, stride = band * WIDE, shear.columns - shear.lag
        for front in range(shear.period):
            cell = _first_cell(shear, front + shear.lag * top) + band
            first = top * shear.columns + front  # the pixel of lane 0, were it on the grid
            start = max(0, (front - shear.columns) // shear.lag + 1)
            stop = min(WIDE, shear.rows - top, front // shear.lag + 1)
            for lane in range(start, stop):
                p, at = np.uint64(first + lane * stride), cell * n_labels * WIDE + lane
                least = np.float64(least_cost(unary, p))
                for label in range(n_labels):
                    cost = (unary[p, label] - least) * scale
                    field.unary[np.uint64(at + label * WIDE)] = (
                        cost if cost < _CEILING else _CEILING
                    )
            for d in range(len(weights)):
                for lane in range(start, stop):
                    cap = weights[d, np.uint64(first + lane * stride)] * (apart * scale)
                    field.weights[np.uint64((d * shear.cells + cell) * WIDE + lane)] = cap


@kernel
def _unshear(shear: _Shear, sheared: np.ndarray, labels: np.ndarray) -> None:
    stride, size = shear.bands * WIDE, (shear.cells - 1) * WIDE
    for row in range(shear.rows):
        at = _first_cell(shear, shear.lag * row) * WIDE + row
        for p in range(row * shear.columns, (row + 1) * shear.columns):
            labels[np.uint64(p)] = sheared[np.uint64(at)]
            at += stride if at + stride < size else stride - shear.period * stride


@kernel
def _pass(shear: _Shear, field: _Field, way: int, fraction: int, decode: bool) -> None:
    """Send the messages to later pixels: forward if `way` is 1, and back if it is -1."""
    if len(field.belief) == 2 * WIDE:  # a known length lets the compiler drop the loops over labels
        _visit_all(shear, field, way, fraction, decode, 2 * WIDE)
    else:
        _visit_all(shear, field, way, fraction, decode, len(field.belief))


@step
def _visit_all(
    shear: _Shear, field: _Field, way: int, fraction: int, decode: bool, length: int
) -> None:
    count = shear.columns + shear.lag * (shear.rows - 1)
    for visited in range(count):
        front = visited if way > 0 else count - 1 - visited
        first = _first_cell(shear, front)
        for d, fronts in enumerate(shear.fronts_on):
            field.to_later[d] = _first_cell(shear, front + way * fronts) - first
            field.to_earlier[d] = _first_cell(shear, front - way * fronts) - first
        top = max(0, (front - shear.columns) // shear.lag + 1) // WIDE
        bottom = min(shear.bands - 1, front // shear.lag // WIDE)
        for cell in range(first + top, first + bottom + 1):
            _hear_later(shear, field, cell, way, length)
            if decode:
                _choose_labels(shear, field, cell, length)
            _hear_earlier(shear, field, cell, way, length)
            _reply(shear, field, cell, fraction, length)


@step
def _hear_later(shear: _Shear, field: _Field, cell: int, way: int, length: int) -> None:
    """Begin the belief. Each message is also kept where the reply to it will go."""
    ahead = way * shear.bands  # the next front, which the processor doesn't foresee by itself
    for at in range(0, length, WIDE):
        store(field.belief, at, load_wide(field.unary, cell * length + at))
        prefetch(field.unary, (cell + ahead) * length + at)
    for d in range(len(shear.rows_on)):
        own, down = d * shear.cells + cell, way * shear.rows_on[d]
        other = own + field.to_later[d]
        cap = _cap(field, own, other, way, down)
        prefetch(field.weights, ((own if way > 0 else other) + ahead) * WIDE)
        for at in range(0, length, WIDE):
            message = minimum(_shifted(field.messages, other * length + at, length, down), cap)
            store(field.messages, own * length + at, message)
            store(field.belief, at, load_wide(field.belief, at) + message)
            prefetch(field.messages, (other + ahead) * length + at)


@step
def _hear_earlier(shear: _Shear, field: _Field, cell: int, way: int, length: int) -> None:
    for d in range(len(shear.rows_on)):
        own, down = d * shear.cells + cell, -way * shear.rows_on[d]
        other = own + field.to_earlier[d]
        cap = _cap(field, own, other, -way, down)
        for at in range(0, length, WIDE):
            message = minimum(_shifted(field.messages, other * length + at, length, down), cap)
            store(field.belief, at, load_wide(field.belief, at) + message)


@step
def _reply(shear: _Shear, field: _Field, cell: int, fraction: int, length: int) -> None:
    belief, messages = field.belief, field.messages
    for at in range(0, length if fraction < _WHOLE else 0, WIDE):
        store(belief, at, share(load_wide(belief, at), fraction))
    for d in range(len(shear.rows_on)):
        own = (d * shear.cells + cell) * length
        lowest = load_wide(belief, 0) - load_wide(messages, own)
        for at in range(WIDE, length, WIDE):
            lowest = minimum(lowest, load_wide(belief, at) - load_wide(messages, own + at))
        for at in range(0, length, WIDE):
            costs = load_wide(belief, at) - load_wide(messages, own + at)
            store(messages, own + at, costs - lowest)


@step
def _choose_labels(shear: _Shear, field: _Field, cell: int, length: int) -> None:
    """Going back, choose given the labels of earlier pixels and the messages from later ones."""
    costs = field.costs
    for at in range(0, length, WIDE):
        store(costs, at, load_wide(field.belief, at))
    for d in range(len(shear.rows_on)):
        labels = _shifted(field.labels, (cell + field.to_earlier[d]) * WIDE, WIDE, shear.rows_on[d])
        weights = load_wide(field.weights, (d * shear.cells + cell) * WIDE)
        for label in range(length // WIDE):
            saved = masked(equal(labels, label), weights)
            store(costs, label * WIDE, load_wide(costs, label * WIDE) - saved)
    lowest = load_wide(costs, 0)
    best = masked(lowest, 0)
    for label in range(1, length // WIDE):
        cost = load_wide(costs, label * WIDE)
        best = best - masked(below(cost, lowest), best - label)
        lowest = minimum(lowest, cost)
    store(field.labels, cell * WIDE, best)


@step
def _cap(field: _Field, own: int, other: int, way: int, down: int) -> Lanes:
    """Return the weights of the edges that follow an offset, or if `way` is -1, go against it."""
    if way > 0:
        return load_wide(field.weights, own * WIDE)
    return _shifted(field.weights, other * WIDE, WIDE, down)


@step
def _shifted(array: np.ndarray, at: int, cell_length: int, down: int) -> Lanes:
    """Return the vector at `at`, moved so that each lane holds the row `down` from its own."""
    if down > 0:
        return one_on(load_wide(array, at), load_wide(array, at + cell_length))
    if down < 0:
        return one_back(load_wide(array, at - cell_length), load_wide(array, at))
    return load_wide(array, at)
