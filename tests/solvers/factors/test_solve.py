import sys

import numpy as np
import pytest

import segcrf
from segcrf import Factor, FactorGraph, InputError
from tests import oracles
from tests.graph_oracles import joint_energy, random_graph

SOLVERS = ["exact", "graphcut", "bp", "icm"]


def submodular_graph(seed, scale=1.0):
    """Return an irregular graph with forbidden entries and rows that leave some labelling."""
    rng = np.random.default_rng(seed)
    allowed = rng.integers(2, size=8)
    factors = [Factor((v,), energy=scale * rng.normal(size=2)) for v in range(8)]
    for _ in range(12):
        pair = rng.permutation(8)[:2]
        table = rng.normal(size=(2, 1)) + rng.normal(size=2) + rng.random() * (1 - np.eye(2))
        if rng.random() < 0.15:
            table[1 - allowed[pair[0]]] = np.inf
        if rng.random() < 0.2 and tuple(allowed[pair]) != (0, 1):
            table[0, 1] = np.inf
        factors.append(Factor(pair, energy=scale * table))
    return FactorGraph([2] * 8, factors)


def assert_proven_minimum(graph, solver):
    solution, energies = segcrf.solve(graph, solver), joint_energy(graph)
    assert solution.energy == graph.energy(solution.labels)
    assert solution.energy == pytest.approx(energies.min(), rel=1e-12, abs=0)
    assert solution.lower_bound <= energies.min()
    assert solution.status == "optimal" and solution.relative_gap < 1e-6


@pytest.mark.parametrize("seed", range(20))
def test_exact_matches_enumeration(seed):
    assert_proven_minimum(random_graph(seed, forbid=0.3 * (seed % 2)), "exact")


@pytest.mark.parametrize("scale", [1, 1e-9, 1e12])
@pytest.mark.parametrize("seed", range(15))
def test_graphcut_matches_enumeration(seed, scale):
    assert_proven_minimum(submodular_graph(seed, scale), "graphcut")


@pytest.mark.parametrize("solver", ["exact", "graphcut", "bp"])
def test_small_costs_count_beside_huge_ones(solver):
    factors = [
        Factor((0,), energy=[1e12, 0]),
        Factor((0, 1), energy=1e12 * (1 - np.eye(2))),
        Factor((2,), energy=[1e-9, 0]),
        Factor((2, 3), energy=1e-9 * (1 - np.eye(2))),
    ]
    assert segcrf.solve(FactorGraph([2] * 4, factors), solver).labels.tolist() == [1, 1, 1, 1]


@pytest.mark.parametrize("seed", range(20))
def test_one_iteration_of_bp_is_exact_on_a_tree_with_ties(seed):
    rng = np.random.default_rng(seed)
    names = rng.permutation(9)
    cliques = [(rng.integers(new), new, new + 1) for new in (1, 3, 5)]
    cliques += [(rng.integers(new), new) for new in (7, 8)] + [(v,) for v in range(9)]
    factors = [Factor(names[[*c]], energy=rng.integers(3, size=[3] * len(c))) for c in cliques]
    graph = FactorGraph([3] * 9, factors)
    assert segcrf.solve(graph, "bp", max_iter=1).energy == joint_energy(graph).min()
    assert segcrf.solve(graph, "bp").status == "converged"


@pytest.mark.parametrize("seed", range(10))
def test_icm_ends_in_a_local_minimum_no_worse_than_its_start(seed):
    graph = random_graph(seed, forbid=0.2)
    energies = joint_energy(graph)
    start = np.argwhere(np.isfinite(energies))[-1]
    solution = segcrf.solve(graph, "icm", init=start)
    assert solution.energy <= graph.energy(start) and solution.lower_bound is None
    for variable in range(7):
        line = (*solution.labels[:variable], slice(None), *solution.labels[variable + 1 :])
        assert solution.energy == pytest.approx(energies[line].min())


@pytest.mark.parametrize("solver", SOLVERS)
def test_every_solver_takes_evidence_and_graphs_without_factors(solver):
    assert segcrf.solve(FactorGraph([2, 1], []), solver).energy == 0
    graph = FactorGraph([2, 2], [Factor((0, 1), value=np.eye(2))])
    assert segcrf.solve(graph.condition({0: 1}), solver).labels.tolist() == [1, 1]


def test_a_graph_that_allows_nothing_is_reported():
    graph = FactorGraph([2] * 3, [Factor((v, v + 1), value=np.eye(2)) for v in (0, 1)])
    graph = graph.condition({0: 0, 2: 1})
    for solver in ("exact", "graphcut"):
        with pytest.raises(InputError, match="every labelling"):
            segcrf.solve(graph, solver)
    with pytest.warns(segcrf.SegcrfWarning, match="found no labelling"):
        assert segcrf.solve(graph, "bp").energy == np.inf


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (np.eye(2), r"fails on variables \(0, 1\)"),
        ([[np.inf, 1], [1, 0]], "fails on variables"),
        (np.zeros((2, 3)), "variable 1 has 3 states"),
        (np.zeros((2, 2, 2)), "at most two variables"),
    ],
)
def test_graphcut_refuses_what_no_cut_represents(table, message):
    graph = FactorGraph(np.shape(table), [Factor(range(np.ndim(table)), energy=table)])
    with pytest.raises(InputError, match=message):
        segcrf.solve(graph, "graphcut")


def test_trws_refuses_larger_cliques():
    with pytest.raises(InputError, match="FactorGraph"):
        segcrf.solve(random_graph(0), "trws")


def pairwise_graph(seed, matrix):
    """Each table is a multiple of `matrix`, plus costs of its rows and columns."""
    rng, states = np.random.default_rng(seed), len(matrix)
    factors = [Factor((v,), energy=rng.normal(size=states)) for v in range(6)]
    for _ in range(9):
        table = rng.random() * matrix + rng.normal(size=(states, 1)) + rng.normal(size=states)
        factors.append(Factor(rng.permutation(6)[:2], energy=table))
    return FactorGraph([states] * 6 + [1], factors)


@pytest.mark.parametrize("solver", ["graphcut", "expansion", "swap", "trws"])
@pytest.mark.parametrize("states", [2, 4])
def test_a_pairwise_graph_takes_the_solvers_of_a_graph_crf(solver, states, monkeypatch):
    monkeypatch.setitem(sys.modules, "maxflow", None)  # none of them needs PyMaxflow
    for seed in range(5):
        graph = pairwise_graph(seed, segcrf.Linear(2).costs(states)).condition({0: 1})
        solution, best = segcrf.solve(graph, solver), joint_energy(graph).min()
        assert solution.energy == graph.energy(solution.labels) == pytest.approx(best, abs=0.3)
        if solver == "trws" or (solver, states) == ("graphcut", 2):
            assert best - 0.3 <= solution.lower_bound <= best


def test_tables_of_different_forms_are_refused():
    factors = [Factor((0, 1), energy=1 - np.eye(3)), Factor((1, 2), energy=np.eye(3))]
    with pytest.raises(InputError, match=r"one symmetric matrix.*\(1, 2\)"):
        segcrf.solve(FactorGraph([3] * 3, factors), "trws")


def test_exact_stops_when_out_of_time():
    solution = segcrf.solve(random_graph(0), "exact", time_limit=0)
    assert (solution.status, solution.lower_bound) == ("time_limit", None)


def test_exact_takes_a_narrow_grid_and_refuses_a_photo():
    crf = oracles.random_crf(0, (7, 30), 2)
    assert segcrf.solve(crf, "exact").energy == pytest.approx(segcrf.solve(crf).energy)
    with pytest.raises(InputError, match="width 100"):
        segcrf.solve(segcrf.GridCRF(np.zeros((100, 120, 2))), "exact")
