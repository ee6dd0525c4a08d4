"""Each message rule against a plain Viterbi pass, and TRW-S's bound against exact cuts."""

import numpy as np
import pytest

from segcrf import GridCRF, Linear, Potts, Quadratic, Table, solve
from tests.oracles import random_crf


def viterbi_minimum(crf):
    costs, best = crf.pairwise.costs(crf.n_labels), crf.unary[0]
    for weight, unary in zip(crf.weights[0], crf.unary[1:], strict=False):
        best = (best[:, np.newaxis] + weight * costs).min(axis=0) + unary
    return best.min()


@pytest.mark.parametrize("n_labels", [2, 8, 9, 41])
@pytest.mark.parametrize("form", ["potts", "short", "long", "linear", "bowl", "capped", "table"])
def test_a_chain_is_solved_by_every_rule(form, n_labels):
    matrix = np.random.default_rng(0).normal(size=(n_labels, n_labels))
    pairwise, strength = {
        "potts": (Potts(), 2),
        "short": (Linear(2.5), 1),
        "long": (Linear(20), 0.2),
        "linear": (Linear(), 0.2),
        "bowl": (Quadratic(), 0.02),
        "capped": (Quadratic(150), 0.02),
        "table": (Table(matrix + matrix.T), 1),
    }[form]
    for seed in range(3):
        crf = random_crf(seed, (50,), n_labels, pairwise, forbid=0.3, strength=strength)
        best = viterbi_minimum(crf)
        assert solve(crf, "bp", max_iter=1).energy == pytest.approx(best, abs=1e-3)
        assert best - 0.05 <= solve(crf, "trws").lower_bound <= best


@pytest.mark.parametrize(("shape", "connectivity"), [((300, 230), 1), ((40, 40), 2), ((9,) * 3, 1)])
def test_the_bound_rises_to_a_cuts_minimum(shape, connectivity):
    crf = random_crf(0, shape, 2, connectivity=connectivity, strength=1 / connectivity)
    best, solution = solve(crf).energy, solve(crf, "trws")
    assert solution.lower_bound <= best <= solution.energy + 1e-9
    assert solution.relative_gap < 1e-3


def test_certify_bounds_six_labels_closely():
    rng = np.random.default_rng(0)
    truth = np.kron(rng.integers(0, 6, (5, 5)), np.ones((12, 12)))
    noisy = truth + rng.normal(0, 0.5, truth.shape)
    crf = GridCRF(2 * (noisy[..., np.newaxis] - np.arange(6)) ** 2, 1.0)
    certified = solve(crf, certify=True)
    np.testing.assert_array_equal(certified.labels, solve(crf).labels)
    assert certified.relative_gap < 0.005


def test_bp_does_not_drag_labels_across_the_grid_under_strong_smoothing():
    rng = np.random.default_rng(0)
    truth = np.kron(rng.integers(0, 4, (3, 3)), np.ones((30, 30)))
    unary = (truth[..., np.newaxis] != np.arange(4)) + rng.normal(0, 1, (90, 90, 4))
    crf = GridCRF(unary, 2.0, connectivity=2)
    assert solve(crf, "bp", certify=True).relative_gap < 0.03
