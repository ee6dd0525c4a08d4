"""Partitions of an image into regions, from fine to coarse, by greedy merging.

A region costs the entropy of its words, and a boundary its edge weights. Merging in the order of
entropy added per weight saved lowers that energy greedily (Koepfler, Lopez and Morel 1994).
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from segcrf.base.jit import accumulate, kernel, step
from segcrf.costs.cues.paths import steps_of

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
        """Give each region its new number, and join the borders between the same two."""
        count, total = numbers.max() + 1, len(self.first)
        joined = _Borders(*np.empty((2, total), np.intp), *np.empty((2, total)))
        links = np.full(count, -1), np.empty(total, np.intp)
        kept = _join_borders(self, numbers, *links, joined)
        return _Borders(*(column[:kept] for column in joined))


class Partition(NamedTuple):
    """The region of each valid pixel, and each region's counts of words ``(regions, words)``."""

    regions: np.ndarray
    counts: np.ndarray
    borders: _Borders

    @classmethod
    def finest(
        cls, words: np.ndarray, overlap: np.ndarray, weights: np.ndarray, lengths: np.ndarray
    ) -> "Partition":
        """The arguments are as in a `WorkingImage`, but the word of a masked pixel is -1."""
        valid, flat = words >= 0, weights.reshape(len(weights), -1)
        direction, pixel = np.nonzero(flat)
        number = np.cumsum(valid) - 1
        here, there = number[pixel], number[pixel + steps_of(words.shape)[direction]]
        cells = np.ravel_multi_index(tuple(np.indices(words.shape) // _CELL), words.shape)
        kinds = (cells * len(overlap) + words)[valid]
        alike = kinds[here] == kinds[there]
        regions = components(len(kinds), here[alike], there[alike])
        region_words = np.empty(regions.max() + 1, np.intp)
        region_words[regions] = words[valid]
        counts = overlap[region_words] * np.bincount(regions).astype(np.float32)[:, np.newaxis]
        shares = 1 / lengths.reshape(flat.shape)[direction, pixel]
        borders = _Borders(here, there, *np.array([flat[direction, pixel], shares], np.float64))
        return cls(regions, counts, borders.renumbered(regions))

    def coarser(self, fewest: int, smoothness: float = math.inf) -> Iterator["Partition"]:
        """Yield this, and the partition after each round, while merging lowers the energy."""
        yield self
        regions, counts, borders = self
        while len(borders.weight) and len(counts) > fewest:
            merges = _next_merges(counts, borders, smoothness)[: len(counts) - fewest]
            if len(merges) == 0:
                return
            numbers = components(len(counts), borders.first[merges], borders.second[merges])
            regions, borders = numbers[regions], borders.renumbered(numbers)
            counts = summed(counts, numbers)
            yield Partition(regions, counts, borders)


def _next_merges(counts: np.ndarray, borders: _Borders, smoothness: float) -> np.ndarray:
    """Return the borders to dissolve together, cheapest first.

    Each is the cheapest of its smaller region, and also of the larger unless that is so much
    larger that it hardly changes.
    """
    a, b, weight, length = borders
    price = (merging_loss(counts, a, b) + _LEAST_LOSS) / weight
    price /= 1 + _SHADING * np.square(np.square(np.square(weight / length)))
    count = int(_ROUND_SHARE * len(price))
    cheap = np.flatnonzero((price <= np.partition(price, count)[count]) & (price < smoothness))
    order = cheap[np.argsort(price[cheap], kind="stable")[: count + 1]]
    a, b, rank = a[order], b[order], np.arange(len(order))
    best, sizes = np.full(len(counts), len(order)), counts.sum(axis=1)
    np.minimum.at(best, a, rank)
    np.minimum.at(best, b, rank)
    small, large = np.where(sizes[a] < sizes[b], (a, b), (b, a))
    return order[
        (best[small] == rank) & ((best[large] == rank) | (sizes[large] > 4 * sizes[small]))
    ]


def merging_loss(counts: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return how many more nats the pixels of each pair of rows need with one mixture than two."""
    each, twice, merged = np.arange(len(counts)), np.empty(len(counts)), np.empty(len(first))
    _entropies_of_sums(counts, each, each, twice)
    _entropies_of_sums(counts, first, second, merged)
    return merged - (twice[first] + twice[second]) / 2


def summed(counts: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    """Add up the rows that have the same number."""
    sums = np.zeros((numbers.max() + 1, counts.shape[1]), np.float32)
    _add_rows(counts, numbers, sums)
    return sums


def components(count: int, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Number from 0 the connected components of a graph of `count` nodes."""
    # Not SciPy's `connected_components`: importing it would add 0.2 s to each run of the command.
    parents = np.arange(count)
    _unite(parents, first, second)
    return (np.cumsum(parents == np.arange(count)) - 1)[parents]


@kernel
def _entropies_of_sums(
    counts: np.ndarray, first: np.ndarray, second: np.ndarray, entropies: np.ndarray
) -> None:
    for pair in range(len(first)):
        one, other, size, total = counts[first[pair]], counts[second[pair]], 0.0, 0.0
        for word in range(len(one)):
            count = one[word] + other[word]
            size, total = accumulate(size, count), accumulate(total, count * _log(count))
        entropies[pair] = size * math.log(size) - total


@step
def _log(x: np.float32) -> np.float32:
    """Return ``log(x)``, finite at 0, in a form that the compiler can vectorise.

    With x = 2ⁿ·m for m near 1, the float's exponent gives n, and log(m) = 2·artanh((m-1) / (m+1)).
    """
    bits = np.float32(x).view(np.int32)
    n = np.int32(bits - np.float32(0.5**0.5).view(np.int32)) >> np.int32(23)
    m = np.int32(bits - (n << np.int32(23))).view(np.float32)
    t = (m - np.float32(1)) / (m + np.float32(1))
    series = np.float32(2 / 3) + t * t * (np.float32(2 / 5) + t * t * np.float32(2 / 7))
    return np.float32(np.int32(n)) * np.float32(math.log(2)) + t * (np.float32(2) + t * t * series)


@kernel
def _join_borders(
    borders: _Borders, numbers: np.ndarray, last: np.ndarray, before: np.ndarray, joined: _Borders
) -> int:
    """Each region has a linked list of its borders with those of lower numbers, which are few."""
    kept = 0
    for old in range(len(borders.first)):
        a, b = numbers[borders.first[old]], numbers[borders.second[old]]
        if a == b:
            continue
        a, b = min(a, b), max(a, b)
        new = last[b]
        while new >= 0 and joined.first[new] != a:
            new = before[new]
        if new < 0:
            new, before[kept], last[b], kept = kept, last[b], kept, kept + 1
            joined.first[new], joined.second[new] = a, b
            joined.weight[new] = joined.length[new] = 0
        joined.weight[new] += borders.weight[old]
        joined.length[new] += borders.length[old]
    return kept


@kernel
def _add_rows(rows: np.ndarray, numbers: np.ndarray, sums: np.ndarray) -> None:
    for row in range(len(rows)):
        for column in range(rows.shape[1]):
            sums[np.uint64(numbers[row]), column] += rows[row, column]


@kernel
def _unite(parents: np.ndarray, first: np.ndarray, second: np.ndarray) -> None:
    for edge in range(len(first)):
        a, b = root_of(parents, first[edge]), root_of(parents, second[edge])
        parents[max(a, b)] = min(a, b)
    for node in range(len(parents)):  # a parent comes before its children
        parents[node] = parents[parents[node]]


@step
def root_of(parents: np.ndarray, node: int) -> int:
    while parents[node] != node:
        parents[node] = parents[parents[node]]
        node = parents[node]
    return node
