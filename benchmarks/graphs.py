"""Race `GraphCRF` against bkgco on Delaunay graphs, from cost arrays to labels."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from statistics import geometric_mean
from typing import NamedTuple

import bkgco
import numpy as np
from common import parser, print_table, timed
from energies import NOISE, SMOOTHING, UNITS_PER_NAT, mosaic
from scipy.cluster.vq import kmeans2
from scipy.spatial import Delaunay
from solvers import REPEATS, on_one_core

import segcrf


class Energy(NamedTuple):
    name: str
    unary: np.ndarray
    edges: np.ndarray
    weights: np.ndarray

    def crf(self) -> segcrf.GraphCRF:
        return segcrf.GraphCRF(self.unary, self.edges, self.weights)


@cache
def triangulation(nodes: int, in_rows: bool) -> tuple[np.ndarray, np.ndarray]:
    """Return random points in the unit square, and their edges. Superpixels come `in_rows`."""
    points = np.random.default_rng(0).random((nodes, 2))
    if in_rows:
        points = points[np.lexsort([points[:, 1], np.floor(points[:, 0] * nodes**0.5)])]
    starts, heads = Delaunay(points).vertex_neighbor_vertices
    ends = np.stack([np.repeat(np.arange(nodes), np.diff(starts)), heads], axis=1)
    return points, ends[ends[:, 0] < ends[:, 1]].astype(np.int32)


def photo_energy(data: Path, labels: int, nodes: int, in_rows: bool, smoothing: str) -> Energy:
    """Noisy colours of a photo at the points: round Gaussians, and weights that mind contrast."""
    points, edges = triangulation(nodes, in_rows)
    image = mosaic(data, 1 + nodes // 200_000, first=1)
    colors = image[*(points * image.shape[:2]).astype(int).T].astype(float)
    colors += np.random.default_rng(0).normal(0, NOISE, colors.shape)
    sample = colors[:: nodes // 10_000]
    centres, nearest = kmeans2(sample, labels, minit="++", seed=0)
    nats = np.square(colors[:, np.newaxis] - centres).sum(axis=-1)
    nats /= 2 * np.mean((sample - centres[nearest]) ** 2)
    steps = np.square(colors[edges[:, 0]] - colors[edges[:, 1]]).sum(axis=-1)
    weights = SMOOTHING[smoothing] * np.exp(-steps / (2 * steps.mean()))
    unary, weights = (np.rint(UNITS_PER_NAT * costs).astype(np.int32) for costs in (nats, weights))
    name = f"{nodes:,}, {'in rows' if in_rows else 'shuffled'}, {smoothing}"
    return Energy(name, unary, edges, weights)


def bkgco_cut(energy: Energy) -> np.ndarray:
    with bkgco.BKGraph(len(energy.edges), np.int32) as graph:
        graph.add_tweights(energy.unary)
        graph.add_edges(energy.edges, np.stack([energy.weights] * 2, axis=1))
        graph.maxflow()
        return graph.get_segments() == 0


def bkgco_expansion(energy: Energy) -> np.ndarray:
    with bkgco.GCO(*energy.unary.shape, np.int32) as problem:  # its default V is Potts
        problem.set_neighbors(energy.edges, energy.weights).set_data_cost(energy.unary)
        problem.expansion()
        return problem.get_labeling()


def ours(energy: Energy) -> segcrf.Solution:
    return segcrf.solve(energy.crf())


def race(energies: list[Energy], rival: Callable[[Energy], np.ndarray]) -> None:
    ratios: list[tuple[float, float]] = []

    def rows() -> Iterator[list[object]]:
        ours(energies[0])  # compile or load
        for energy in energies:
            labels, theirs = timed(partial(rival, energy), REPEATS)
            solution, seconds = timed(partial(ours, energy), REPEATS)
            ratios.append((theirs / seconds, theirs / on_one_core(partial(ours, energy))))
            least = energy.unary.min(axis=1).sum()
            excess = (solution.energy - least) / (energy.crf().energy(labels) - least) - 1
            times = [f"{1000 * time:,.1f}" for time in (theirs, seconds)]
            speeds = [f"{ratio:.1f}×" for ratio in ratios[-1]]
            yield [energy.name, *times, *speeds, f"{excess:+.3%}" if excess else "same"]
        means = [f"**{geometric_mean(column):.1f}×**" for column in zip(*ratios, strict=True)]
        yield ["**Geometric mean**", "", "", *means, ""]

    header = ["Nodes, order, smoothing", "bkgco, ms", "segcrf, ms", "Speed", "On one core"]
    print_table([*header, "Our energy"], rows())


CASES = [
    (50_000, False, "weak"),
    (50_000, True, "moderate"),
    (50_000, False, "strong"),
    (150_000, False, "moderate"),
    (500_000, True, "weak"),
    (500_000, False, "moderate"),
]

if __name__ == "__main__":
    data = parser(__doc__).parse_args().data
    for labels, rival in [(2, bkgco_cut), (8, bkgco_expansion)]:
        race([photo_energy(data, labels, *case) for case in CASES], rival)
