"""The regions of a photo, and classes of like regions, by greedy merging.

A region costs the entropy of its words, and a boundary its edge weights. Merging in the order of
entropy added per weight saved lowers that energy greedily (Koepfler, Lopez and Morel 1994).
"""

from typing import NamedTuple

import numpy as np

from segcrf.base.jit import kernel, step
from segcrf.base.products import product
from segcrf.costs.paths import steps_of
from segcrf.costs.sketch import Sketch

# A class must save this many nats for each pixel of the image: a label cost.
_CLASS_COST = 0.03
# Each class costs a cut in every sweep, and readers tell few more colours apart.
_MOST_CLASSES = 8
# Grouping compares all pairs of regions.
_MOST_REGIONS = 96
# A round merges at most this share of the boundaries, the cheapest. Less is slower, no better.
_ROUND_SHARE = 0.3
# A border with no edge along it is mere shading, and is up to this many times cheaper to dissolve.
_SHADING = 10.0
# Nats. Regions of one word merge at no loss, and rounding alone would then decide their order.
_LEAST_LOSS = 0.1
_CELL = 6  # the first regions are runs of one word, within cells of this side


class _Borders(NamedTuple):
    """Each pair of adjacent regions, with the weight and length of the edges between them."""

    first: np.ndarray
    second: np.ndarray
    weight: np.ndarray
    length: np.ndarray

    def renumbered(self, numbers: np.ndarray) -> "_Borders":
        a, b, count = numbers[self.first], numbers[self.second], numbers.max() + 1
        apart = a != b
        keys = (np.minimum(a, b) * count + np.maximum(a, b))[apart]
        pairs, pair_of = np.unique(keys, return_inverse=True)
        weight, length = (np.bincount(pair_of, sums[apart]) for sums in (self.weight, self.length))
        return _Borders(pairs // count, pairs % count, weight, length)


def region_classes(
    sketch: Sketch, weights: np.ndarray, smoothness: float, classes: int | None
) -> np.ndarray:
    """Return the class of each valid pixel, from 0."""
    regions, counts = _merged_regions(sketch, weights, smoothness, fewest=2 * (classes or 1))
    return _grouped(counts, classes)[regions]


def _merged_regions(
    sketch: Sketch, weights: np.ndarray, smoothness: float, fewest: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return each valid pixel's region, and each region's counts of words."""
    valid, flat = sketch.valid.ravel(), weights.reshape(len(weights), -1)
    direction, pixel = np.nonzero(flat)
    number = np.cumsum(valid) - 1
    ends = number[pixel], number[pixel + steps_of(sketch.shape)[direction]]
    words = sketch.words[sketch.valid]
    cells = np.argwhere(sketch.valid) // _CELL
    alike = (words[ends[0]] == words[ends[1]]) & (cells[ends[0]] == cells[ends[1]]).all(axis=1)
    regions = _components(len(words), ends[0][alike], ends[1][alike])
    shares = 1 / sketch.lengths.reshape(flat.shape)[direction, pixel]
    borders = _Borders(ends[0], ends[1], flat[direction, pixel], shares).renumbered(regions)
    counts = _summed(sketch.overlap[words], regions)
    while len(borders.weight) and len(counts) > fewest:
        merges = _next_merges(counts, borders, smoothness)[: len(counts) - fewest]
        if len(merges) == 0:
            break
        numbers = _components(len(counts), borders.first[merges], borders.second[merges])
        regions, borders = numbers[regions], borders.renumbered(numbers)
        counts = _summed(counts, numbers)
    return regions, counts


def _next_merges(counts: np.ndarray, borders: _Borders, smoothness: float) -> np.ndarray:
    """Return the borders to dissolve together, cheapest first.

    Each is the cheapest of its smaller region, and also of the larger unless that is so much
    larger that it hardly changes.
    """
    a, b, weight, length = borders
    own, sizes = _entropy(counts), counts.sum(axis=1)
    price = (_entropy(counts[a] + counts[b]) - own[a] - own[b] + _LEAST_LOSS) / (
        smoothness * weight
    )
    price /= 1 + _SHADING * (weight / length) ** 8
    order = np.argsort(price, kind="stable")[: int(_ROUND_SHARE * len(price)) + 1]
    order = order[price[order] < 1]
    a, b, rank = a[order], b[order], np.arange(len(order))
    best = np.full(len(counts), len(order))
    np.minimum.at(best, a, rank)
    np.minimum.at(best, b, rank)
    small, large = np.where(sizes[a] < sizes[b], (a, b), (b, a))
    return order[
        (best[small] == rank) & ((best[large] == rank) | (sizes[large] > 4 * sizes[small]))
    ]


def _grouped(counts: np.ndarray, classes: int | None) -> np.ndarray:
    """Return each region's class: like regions join, wherever they lie."""
    largest = np.argsort(-counts.sum(axis=1), kind="stable")[: max(_MOST_REGIONS, classes or 0)]
    shares = counts[largest] / counts[largest].sum(axis=1, keepdims=True)
    groups = product(counts, np.log(shares + 1e-6).T).argmax(axis=1)
    groups[largest] = np.arange(len(largest))
    counts, label_cost = _summed(counts, groups), _CLASS_COST * counts.sum()
    while len(counts) > (classes or 2):
        a, b = np.triu_indices(len(counts), 1)
        own = _entropy(counts)
        loss = _entropy(counts[a] + counts[b]) - own[a] - own[b]
        if classes is None and len(counts) <= _MOST_CLASSES and loss.min() > label_cost:
            break
        numbers = _components(len(counts), a[[loss.argmin()]], b[[loss.argmin()]])
        groups, counts = numbers[groups], _summed(counts, numbers)
    return groups


def _entropy(counts: np.ndarray) -> np.ndarray:
    """Return the nats needed for all the pixels of each row of counts."""
    sizes = counts.sum(axis=1)
    return sizes * np.log(sizes) - np.einsum("rw,rw->r", counts, np.log(counts + np.float32(1e-12)))


def _summed(counts: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    sums = np.zeros((numbers.max() + 1, counts.shape[1]), np.float32)
    _add_rows(counts, numbers, sums)
    return sums


def _components(count: int, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Number from 0 the connected components of a graph of `count` nodes."""
    # Not SciPy's `connected_components`: importing it would add 0.2 s to each run of the command.
    parents = np.arange(count)
    _unite(parents, first, second)
    return (np.cumsum(parents == np.arange(count)) - 1)[parents]


@kernel
def _add_rows(rows: np.ndarray, numbers: np.ndarray, sums: np.ndarray) -> None:
    for row in range(len(rows)):
        for column in range(rows.shape[1]):
            sums[np.uint64(numbers[row]), column] += rows[row, column]


@kernel
def _unite(parents: np.ndarray, first: np.ndarray, second: np.ndarray) -> None:
    for edge in range(len(first)):
        a, b = _root(parents, first[edge]), _root(parents, second[edge])
        parents[max(a, b)] = min(a, b)
    for node in range(len(parents)):  # a parent comes before its children
        parents[node] = parents[parents[node]]


@step
def _root(parents: np.ndarray, node: int) -> int:
    while parents[node] != node:
        parents[node] = parents[parents[node]]
        node = parents[node]
    return node
