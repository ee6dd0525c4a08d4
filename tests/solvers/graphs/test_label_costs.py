"""Label costs, against brute force."""

import itertools

import numpy as np
import pytest

from segcrf import GraphCRF, Linear, Potts, solve
from tests.oracles import all_labellings, energies, minimum, random_graph_crf


def problems(n_labels):
    for seed in range(12):
        rng = np.random.default_rng(seed)
        costs = 3 * rng.random(n_labels) * (rng.random(n_labels) < 0.8)
        pairwise, strength = [Potts(), Linear()][seed % 2], [0.5, 0.2, 0][seed % 3]
        yield random_graph_crf(seed, 6, n_labels, pairwise, 0.1, strength, costs)


@pytest.mark.parametrize("solver", ["graphcut", "swap", "icm", "bp", "trws", "exact"])
@pytest.mark.parametrize("n_labels", [1, 2, 4])
def test_they_count_in_the_energy_and_the_bound(solver, n_labels):
    for crf in problems(n_labels):
        solution, best = solve(crf, solver, certify=True), minimum(crf)
        assert solution.energy == pytest.approx(energies(crf, [solution.labels])[0])
        assert solution.lower_bound <= best
        if solver == "exact" or (solver in ("graphcut", "swap") and n_labels == 2):
            assert solution.status == "optimal"
        if solution.status == "optimal":
            assert solution.energy == pytest.approx(best)


@pytest.mark.parametrize("maxflow", [None, "pymaxflow"])
def test_no_expansion_improves_the_answer(maxflow):
    for crf in problems(4):
        solution, options = solve(crf, "expansion", maxflow=maxflow), all_labellings(crf)
        for alpha in range(4):
            moves = options[((options == solution.labels) | (options == alpha)).all(axis=1)]
            assert energies(crf, moves).min() >= solution.energy - 1e-9


def test_no_swap_nor_single_change_improves_its_solver():
    for crf in problems(4):
        swap, icm, options = solve(crf, "swap"), solve(crf, "icm"), all_labellings(crf)
        for pair in itertools.combinations(range(4), 2):
            allowed = np.where(
                np.isin(swap.labels, pair), np.isin(options, pair), options == swap.labels
            )
            assert energies(crf, options[allowed.all(axis=1)]).min() >= swap.energy - 1e-9
        near = options[(options != icm.labels).sum(axis=1) == 1]
        assert energies(crf, near).min() >= icm.energy - 1e-9


@pytest.mark.parametrize("solver", ["expansion", "swap", "bp", "trws"])
def test_they_choose_three_clusters_of_many(solver):
    points = np.repeat([2, 10, 18], 300) + np.random.default_rng(0).normal(0, 0.7, 900)
    unary = (points[:, np.newaxis] - np.arange(0, 21, 2)) ** 2
    assert len(set(solve(GraphCRF(unary, []), solver).labels)) == 9
    assert set(solve(GraphCRF(unary, [], label_costs=300), solver).labels) == {1, 5, 9}
