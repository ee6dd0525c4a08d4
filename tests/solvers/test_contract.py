"""What every solver promises on a grid and on a graph, checked against brute force."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import segcrf
from segcrf import GraphCRF, GridCRF, InputError, Linear, Potts, Quadratic, Table, solve
from segcrf.energy.graph_crf import as_graph
from tests.oracles import all_labellings, energies, minimum, random_crf, random_graph_crf

CUTS = ["graphcut", "expansion", "swap"]
ITERATIVE = [*CUTS, "icm", "bp", "trws"]
SOLVERS = [*ITERATIVE, "exact"]
GRIDS = [((7,), 1), ((1, 6), 2), ((6, 1), 2), ((2, 4), 1), ((4, 2), 2), ((1, 1), 1)]
GRIDS += [((2, 2, 2), 1), ((2, 2, 2), 2), ((2, 2, 2), 3), ((3, 1, 2), 3)]
UNEVEN_METRIC = Table([[0.2, 1, 1.4], [1, -0.3, 0.9], [1.4, 0.9, 0]])
REPELLING = Table([[1, 0, 0.3], [0, 1, -0.5], [0.3, -0.5, 0.8]])


def small_problems(n_labels, forms):
    for seed, (shape, connectivity) in enumerate(GRIDS * 2):
        pairwise = forms[seed % len(forms)]
        yield random_crf(seed, shape, n_labels, pairwise, connectivity, forbid=0.15)
    for seed, nodes in enumerate([1, 2, 5, 7, 8, 8, 8, 8]):
        yield random_graph_crf(seed, nodes, n_labels, forms[seed % len(forms)], forbid=0.15)


@pytest.fixture(params=["grid", "graph"])
def pose(request):
    """Return what turns a grid's energy into the kind under test."""
    return as_graph if request.param == "graph" else lambda crf: crf


@pytest.mark.parametrize("solver", SOLVERS)
def test_energy_is_that_of_the_labels_and_the_bound_holds(solver):
    for crf in small_problems(3, [Potts(), Linear(), Linear(1.5), UNEVEN_METRIC]):
        solution, best = solve(crf, solver, certify=True), minimum(crf)
        assert solution.labels.shape == crf.shape
        assert solution.energy == crf.energy(solution.labels) < np.inf
        assert solution.energy == pytest.approx(energies(crf, [solution.labels.ravel()])[0])
        assert solution.lower_bound <= best
        if solution.status == "optimal":
            assert solution.energy == pytest.approx(best, abs=1e-6)


@pytest.mark.parametrize("solver", ["icm", "bp", "trws", "exact"])
def test_any_table_is_taken_where_no_cut_is_needed(solver):
    for crf in small_problems(3, [REPELLING, Quadratic()]):
        solution = solve(crf, solver, certify=True)
        assert solution.lower_bound <= minimum(crf) <= solution.energy + 1e-12


@pytest.mark.parametrize("maxflow", ["grid", "pymaxflow"])
@pytest.mark.parametrize("solver", CUTS)
def test_two_labels_are_solved_exactly(solver, maxflow):
    forms = [Potts(), Table([[0.3, 1], [1, -0.2]]), Table([[-1, 0.5], [0.5, 2]])]
    for crf in small_problems(2, forms):
        solution, best = solve(crf, solver, maxflow=maxflow), minimum(crf)
        assert solution.status == "optimal"
        assert solution.energy == pytest.approx(best, abs=1e-9)
        assert best - 1e-4 <= solution.lower_bound <= best


@pytest.mark.parametrize("solver", ["bp", "trws"])
@pytest.mark.parametrize("shape", [(7,), (1, 7), (7, 1)])
def test_messages_are_exact_on_chains(solver, shape):
    for seed, pairwise in enumerate([Potts(), Linear(), Quadratic(2), REPELLING] * 3):
        crf = random_crf(seed, shape, 3, pairwise, forbid=0.1, strength=2)
        assert solve(crf, solver).energy == pytest.approx(minimum(crf), abs=1e-6)


@pytest.mark.parametrize("seed", range(10))
def test_one_sweep_of_bp_is_exact_on_a_forest_with_ties(seed):
    rng = np.random.default_rng(seed)
    branches = rng.permutation(9)[[(rng.integers(new), new) for new in (1, 2, 3, 5, 6, 7)],]
    edges = [*branches, branches[0][::-1]]
    graph = GraphCRF(rng.integers(3, size=(9, 3)), edges, rng.integers(1, 3, 7), REPELLING)
    comb = rng.integers(1, 3, (2, 3, 3))
    comb[0, :, [0, 2]] = 0
    for crf in (graph, GridCRF(rng.integers(3, size=(3, 3, 3)), comb)):
        assert solve(crf, "bp", max_iter=1).energy == pytest.approx(minimum(crf))


def test_no_expansion_improves_the_answer():
    for crf in small_problems(3, [Potts(), Linear(), UNEVEN_METRIC]):
        solution, options = solve(crf, "expansion"), all_labellings(crf)
        for alpha in range(3):
            moves = options[((options == solution.labels.ravel()) | (options == alpha)).all(axis=1)]
            assert energies(crf, moves).min() >= solution.energy - 1e-6


def test_no_swap_improves_the_answer():
    for crf in small_problems(3, [Potts(), Quadratic(), UNEVEN_METRIC]):
        solution, options = solve(crf, "swap"), all_labellings(crf)
        for spectator in range(3):
            moves = (options == spectator) == (solution.labels.ravel() == spectator)
            assert energies(crf, options[moves.all(axis=1)]).min() >= solution.energy - 1e-6


def test_no_single_change_improves_icm():
    for crf in small_problems(3, [Potts(), REPELLING]):
        solution, options = solve(crf, "icm"), all_labellings(crf)
        near = options[(options != solution.labels.ravel()).sum(axis=1) == 1]
        assert energies(crf, near).min() >= solution.energy - 1e-12


@pytest.mark.parametrize("solver", CUTS)
@pytest.mark.parametrize("n_labels", [2, 4])
def test_the_back_ends_agree(solver, n_labels, pose):
    for seed, (shape, connectivity) in enumerate([((30, 40), 1), ((25, 31), 2), ((7, 8, 9), 3)]):
        crf = pose(random_crf(seed, shape, n_labels, None, connectivity, 0.05, 2 / connectivity**2))
        ours, theirs = solve(crf, solver), solve(crf, solver, maxflow="pymaxflow")
        np.testing.assert_array_equal(ours.labels, theirs.labels)


@pytest.mark.parametrize("solver", ITERATIVE)
@pytest.mark.parametrize("n_labels", [2, 3])
def test_labels_do_not_depend_on_threads(solver, n_labels, monkeypatch):
    crf = random_crf(0, (260, 256), n_labels)
    monkeypatch.setenv("SEGCRF_THREADS", "1")
    alone = solve(crf, solver, max_iter=2)
    monkeypatch.setenv("SEGCRF_THREADS", "3")
    with ThreadPoolExecutor(2) as callers:
        for together in callers.map(lambda _: solve(crf, solver, max_iter=2), range(2)):
            np.testing.assert_array_equal(together.labels, alone.labels)
            assert (together.energy, together.lower_bound) == (alone.energy, alone.lower_bound)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("n_labels", [2, 3])
def test_extreme_costs(solver, n_labels, pose):
    crf = random_crf(3, (3, 3), n_labels, forbid=0.2)
    for factor in (2.0**-30, 2.0**40, 2.0**-400, 2.0**400):
        scaled = GridCRF(crf.unary * factor, crf.weights * factor)
        np.testing.assert_array_equal(
            solve(pose(scaled), solver).labels, solve(pose(crf), solver).labels
        )
    for unary, weight in [(crf.unary * 1e12, 1), (crf.unary * 1e-9, 0), (crf.unary, 1e-300)]:
        labels = solve(pose(GridCRF(unary, weight)), solver).labels.reshape(3, 3)
        np.testing.assert_array_equal(labels, crf.unary.argmin(axis=-1))


@pytest.mark.parametrize("solver", [*CUTS, "trws"])
@pytest.mark.parametrize("n_labels", [2, 3])
@pytest.mark.parametrize(("size", "weight"), [(1, 1e12), (1e-9, 1)])
def test_small_costs_decide_under_huge_weights(solver, n_labels, size, weight, pose):
    unary = np.random.default_rng(1).random((3, 3, n_labels)) * size
    crf = pose(GridCRF(unary, weight))
    solution = solve(crf, solver, certify=True, init=np.zeros(crf.shape, int))
    assert (solution.labels == unary.sum(axis=(0, 1)).argmin()).all()
    assert solution.lower_bound <= minimum(crf)


@pytest.mark.parametrize("solver", SOLVERS)
def test_one_label(solver, pose):
    solution = solve(pose(GridCRF(np.ones((3, 4, 1)))), solver, certify=True)
    assert (solution.energy, solution.status, solution.labels.max()) == (12, "optimal", 0)


@pytest.mark.parametrize("solver", ITERATIVE)
def test_history_and_limits(solver, pose):
    crf = pose(random_crf(1, (40, 40), 5, strength=3))
    seen = []
    full = solve(crf, solver, callback=seen.append)
    assert seen == list(full.history)
    assert [entry.iteration for entry in seen] == list(range(1, len(seen) + 1))
    assert (np.diff([entry.energy for entry in seen]) <= 0).all()
    assert seen[-1].energy == full.energy
    for status, option in [
        ("max_iter", {"max_iter": 1}),
        ("stopped", {"callback": lambda _: True}),
        ("time_limit", {"time_limit": 0}),
    ]:
        cut_short = solve(crf, solver, **option)
        assert (cut_short.status, len(cut_short.history)) == (status, 1)
        assert full.energy <= cut_short.energy == crf.energy(cut_short.labels)


@pytest.mark.parametrize("solver", ITERATIVE)
def test_a_good_start_is_never_lost_nor_changed(solver, pose):
    crf = pose(random_crf(2, (20, 20), 4, strength=3, forbid=0.1))
    good = solve(crf, "trws")
    assert solve(crf, solver, init=good.labels).energy <= good.energy
    assert solve(crf, solver, init=np.zeros(crf.shape, np.uint8)).energy < np.inf


def test_whole_costs_get_a_bound_with_no_rounding(pose):
    rng = np.random.default_rng(0)
    crf = pose(GridCRF(rng.integers(0, 50, (30, 30, 2)), rng.integers(0, 20, (2, 30, 30))))
    assert solve(crf).gap == 0
    assert solve(crf, "icm", certify=True).lower_bound == solve(crf).energy


def test_the_relative_gap_ignores_an_added_constant():
    crf = random_crf(0, (20, 20), 3, strength=2)
    plain = solve(crf, "icm", certify=True)
    shifted = solve(GridCRF(crf.unary + 1000, crf.weights), "icm", certify=True)
    assert plain.relative_gap == pytest.approx(shifted.relative_gap, rel=1e-3)
    assert plain.relative_gap == plain.gap / (plain.energy - crf._least_unary) > 0


def test_graphcut_swaps_where_it_cannot_expand():
    crf = random_crf(0, (9, 9), 4, Quadratic())
    np.testing.assert_array_equal(solve(crf).labels, solve(crf, "swap").labels)


@pytest.mark.parametrize(
    ("pairwise", "arguments", "message"),
    [
        (Quadratic(), {"solver": "expansion"}, "metric"),
        (REPELLING, {}, "trws"),
        (Potts(), {"solver": "gco"}, "solver must be one of"),
        (Potts(), {"solver": "bp", "maxflow": "pymaxflow"}, "not to bp"),
        (Potts(), {"max_iter": 0}, "max_iter"),
        (Potts(), {"time_limit": np.nan}, "time_limit"),
        (Potts(), {"callback": 3}, "callback"),
        (Potts(), {"init": np.zeros((3, 2), int)}, "transposed"),
        (Potts(), {"init": np.full((2, 3), 3)}, "from 0 to 2"),
    ],
)
def test_refusals(pairwise, arguments, message):
    with pytest.raises(InputError, match=message):
        segcrf.solve(random_crf(0, (2, 3), 3, pairwise), **arguments)


@pytest.mark.parametrize("is_graph", [False, True])
def test_a_large_energy_stops_early_unless_given_max_iter(is_graph):
    crf = random_crf(0, (256, 256), 3, strength=1.5)
    if is_graph:  # of fewer nodes, but as many edges
        crf = as_graph(random_crf(0, (190, 190), 3, connectivity=2, strength=0.6))
    quick, full = solve(crf), solve(crf, max_iter=100)
    assert quick.status == full.status == "converged"
    assert len(quick.history) < len(full.history)
    assert 0 <= quick.energy - full.energy < 0.002 * (full.energy - crf._least_unary)
