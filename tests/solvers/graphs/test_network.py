"""Cuts of graphs whose costs are far apart, or whose degrees are."""

import numpy as np
import pytest

from segcrf import GraphCRF, GridCRF, solve
from segcrf.energy.graph_crf import as_graph
from tests.oracles import minimum, random_graph_crf


@pytest.mark.parametrize("seed", range(40))
def test_a_cut_is_exact_over_thirty_orders_of_magnitude(seed):
    rng, plain = np.random.default_rng(seed), random_graph_crf(seed, 10, 2)
    unary = 10 ** rng.uniform(-15, 15 * (seed % 2), (10, 2)) * np.eye(2)[rng.integers(2, size=10)]
    unary[:2] = [[0, np.inf], [np.inf, 0]]
    crf = GraphCRF(unary, plain.edges, 10 ** rng.uniform(-15, 15, len(plain.edges)))
    solution, best = solve(crf), minimum(crf)
    assert solution.status == "optimal" and solution.lower_bound <= best
    assert solution.energy == pytest.approx(best, rel=1e-11, abs=0)


@pytest.mark.parametrize("solver", ["expansion", "swap"])
@pytest.mark.parametrize("n_labels", [2, 4])
def test_a_huge_weight_only_ties_two_nodes(solver, n_labels):
    plain = random_graph_crf(0, 500, n_labels, strength=0.5)
    edges, start = [(0, 1), *plain.edges], np.zeros(500, int)
    firm, huge = (
        solve(GraphCRF(plain.unary, edges, [tie, *plain.weights]), solver, init=start)
        for tie in (100, 1e25)
    )
    assert huge.energy == pytest.approx(firm.energy, abs=1e-6)


@pytest.mark.parametrize("solver", ["graphcut", "bp", "trws"])
def test_a_star_with_thousands_of_rays(solver):
    unary = np.random.default_rng(0).random((6000, 2))
    crf = GraphCRF(unary, [(0, ray) for ray in range(1, 6000)], 0.2)
    by_hub = [
        unary[0, hub] + (unary[1:] + 0.2 * (np.arange(2) != hub)).min(1).sum() for hub in (0, 1)
    ]
    solution = solve(crf, solver, certify=True)
    assert solution.lower_bound <= min(by_hub) == pytest.approx(solution.energy)


@pytest.mark.parametrize("seed", range(6))
def test_hubs_are_cut_as_pymaxflow_cuts_them(seed):
    rng, rays = np.random.default_rng(seed), np.arange(3, 900)
    edges = np.vstack([np.c_[rng.integers(3, size=len(rays)), rays], np.c_[rays[1:], rays[:-1]]])
    crf = GraphCRF(rng.integers(20, size=(900, 2)), edges, rng.integers(4 + seed, size=len(edges)))
    assert (solve(crf).labels == solve(crf, maxflow="pymaxflow").labels).all()


def test_strips_of_a_graph_are_joined_into_the_cut_of_its_grid():
    rng = np.random.default_rng(0)
    grid = GridCRF(rng.integers(30, size=(380, 380, 2)), rng.integers(16, size=(2, 380, 380)))
    assert (solve(as_graph(grid)).labels == solve(grid).labels.ravel()).all()
