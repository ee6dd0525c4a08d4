import numpy as np
import pytest

import segcrf
from segcrf.energy.levels import HEAVIEST, SUBLEVELS, LevelEnergy
from segcrf.solvers.cuts.level_flow import approximate_flow
from segcrf.solvers.cuts.levels import solve_levels
from segcrf.solvers.cuts.maxflow import GridMaxflow
from segcrf.solvers.cuts.pymaxflow import PyMaxflow
from segcrf.solvers.run import Run
from tests import oracles


def random_energy(seed, shape, n_levels, connectivity=1, heaviest=40, stiffest=3):
    rng = np.random.default_rng(seed)
    drawn = rng.integers(0, heaviest + 1, (len(segcrf.offsets(len(shape), connectivity)), *shape))
    on_grid = segcrf.GridCRF(np.zeros((*shape, 1)), drawn, connectivity=connectivity).weights
    centres = rng.integers(0, SUBLEVELS * (n_levels - 1) + 1, shape)
    stiffness = rng.integers(0, stiffest + 1, shape, dtype=np.int32)
    return LevelEnergy(centres, stiffness, on_grid.astype(np.int32), connectivity, n_levels, 0.25)


def solved(energy, backend=GridMaxflow, **limits):
    run = Run(**limits)
    solve_levels(energy, run, backend)
    return run.solution("graphcut", energy.centres.shape)


def cut_each_threshold(energy):
    """One independent two-label cut for each threshold, by the other max-flow."""
    levels = np.zeros(energy.centres.shape, int)
    for level in range(1, energy.n_levels):
        unary = np.stack([energy.unary(level - 1), energy.unary(level)], axis=-1)
        crf = segcrf.GridCRF(unary, energy.weights * energy.unit, connectivity=energy.connectivity)
        levels += segcrf.solve(crf, maxflow="pymaxflow").labels
    return levels


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize(
    ("shape", "n_levels", "connectivity"),
    [((5,), 7, 1), ((2, 3), 5, 2), ((3, 3), 3, 1), ((1, 4), 9, 2), ((2, 2, 2), 3, 3), ((2,), 1, 1)],
)
def test_finds_the_lowest_of_the_optima_of_brute_force(seed, shape, n_levels, connectivity):
    energy = random_energy(seed, shape, n_levels, connectivity, heaviest=4 + 4 * seed)
    table = energy.tabulated()
    labellings = oracles.all_labellings(table)
    scores = oracles.energies(table, labellings)
    solution = solved(energy)
    assert solution.energy == solution.lower_bound == scores.min()
    assert solution.status == "optimal"
    assert (solution.labels.ravel() == labellings[scores == scores.min()].min(axis=0)).all()


@pytest.mark.parametrize("backend", [GridMaxflow, PyMaxflow])
@pytest.mark.parametrize(("shape", "connectivity"), [((30, 41), 2), ((7, 9, 8), 1)])
def test_agrees_with_a_cut_for_each_threshold(backend, shape, connectivity):
    energy = random_energy(0, shape, 21, connectivity)
    assert (solved(energy, backend).labels == cut_each_threshold(energy)).all()


def test_expansion_on_the_table_finds_nothing_better():
    energy = random_energy(1, (20, 20), 12, 2)
    solution, table = solved(energy), energy.tabulated()
    assert table.energy(solution.labels) == solution.energy
    assert segcrf.solve(table, "expansion").energy >= solution.energy


def test_strips_and_threads_change_nothing(monkeypatch):
    energy = random_energy(2, (260, 260), 4, heaviest=20)
    expected = cut_each_threshold(energy)
    for threads in ("1", "3"):
        monkeypatch.setenv("SEGCRF_THREADS", threads)
        assert (solved(energy).labels == expected).all()


def test_the_heaviest_edges_and_many_levels_do_not_overflow():
    energy = random_energy(3, (3, 3, 3), 2**20, 3, heaviest=HEAVIEST, stiffest=1024)
    solution = solved(energy)
    assert (solution.labels == solved(energy, PyMaxflow).labels).all()
    for level in np.unique(solution.labels):
        for move in (-1, 1):
            moved = solution.labels + move * (solution.labels == level)
            assert energy.energy(moved) >= solution.energy


def test_out_of_time_gives_valid_levels_and_no_bound():
    energy = random_energy(4, (9, 9), 11)
    solution = solved(energy, time_limit=0)
    assert (solution.status, solution.lower_bound) == ("time_limit", None)
    assert (solution.labels == energy.nearest_levels()).all()


def test_the_approximate_flow_fits_and_nearly_explains_the_answer():
    drawn = random_energy(5, (200,), 50, heaviest=100)
    energy = LevelEnergy(drawn.centres, np.ones(200, np.int32), drawn.weights, 1, 50, 1.0)
    flow = approximate_flow(energy, np.array([1]))[0]
    assert (np.abs(flow) <= energy.weights[0]).all()
    levels = (energy.centres - np.diff(flow, prepend=0)) / SUBLEVELS
    assert np.abs(levels - solved(energy).labels).max() < 1
