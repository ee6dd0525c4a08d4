import itertools

import numpy as np
import pytest

from segcrf import GridCRF, InputError, Linear, Potts, Quadratic, Table, offsets
from segcrf.solvers.messages.sum_product import grid_marginals

COSTS = [Potts(), Linear(), Quadratic(3), Table([[1, -2, 0], [-2, 0, 3], [0, 3, 0.5]])]


def enumerated(crf):
    states = itertools.product(range(crf.n_labels), repeat=int(np.prod(crf.shape)))
    labellings = np.array(list(states)).reshape(-1, *crf.shape)
    energies = np.array([crf.energy(labels) for labels in labellings])
    chances = np.exp(energies.min() - energies)
    return np.tensordot(chances / chances.sum(), np.eye(crf.n_labels)[labellings], 1)


def random_crf(seed, shape, pairwise, connectivity=1, weight=2.0, n_labels=3, scale=1.0):
    rng = np.random.default_rng(seed)
    weights = weight * rng.random((len(offsets(len(shape), connectivity)), *shape))
    unary = rng.normal(size=(*shape, n_labels))
    return GridCRF(scale * unary, scale * weights, pairwise, connectivity)


@pytest.mark.parametrize("pairwise", COSTS)
@pytest.mark.parametrize(
    ("shape", "connectivity"), [((1,), 1), ((5,), 1), ((1, 5), 2), ((5, 1), 2), ((1, 5, 1), 3)]
)
def test_one_iteration_is_exact_on_a_chain(shape, connectivity, pairwise):
    crf = random_crf(0, shape, pairwise, connectivity)
    np.testing.assert_allclose(grid_marginals(crf, max_iter=1), enumerated(crf), atol=1e-12)


def test_a_tree_with_diagonal_edges_is_exact():
    weights = np.zeros((4, 3, 3))
    weights[:, 1, 1] = weights[0, 0, 1] = weights[1, 1, 0] = 1.5
    weights[2, 0, 0] = weights[3, 0, 2] = 0.7
    crf = GridCRF(np.random.default_rng(0).normal(size=(3, 3, 2)), weights, connectivity=2)
    np.testing.assert_allclose(grid_marginals(crf), enumerated(crf), atol=1e-5)


@pytest.mark.parametrize(("shape", "connectivity"), [((3, 3), 1), ((3, 3), 2), ((2, 2, 2), 3)])
def test_weak_loops_are_close_to_enumeration(shape, connectivity):
    crf = random_crf(1, shape, Potts(), connectivity, weight=0.2, n_labels=2)
    np.testing.assert_allclose(grid_marginals(crf), enumerated(crf), atol=5e-3)


def test_the_potts_shortcut_equals_the_table():
    potts, table = (random_crf(2, (9, 8), cost, 2, 0.6) for cost in (Potts(), Table(1 - np.eye(3))))
    np.testing.assert_allclose(grid_marginals(potts), grid_marginals(table), atol=1e-5)


@pytest.mark.parametrize("pairwise", COSTS)
@pytest.mark.parametrize("scale", [1e-9, 300, 1e12, 1e200])
def test_costs_of_any_size(scale, pairwise):
    crf = random_crf(3, (5,), pairwise, scale=scale)
    np.testing.assert_allclose(grid_marginals(crf), enumerated(crf), atol=1e-9)
    loopy = grid_marginals(random_crf(3, (6, 5), pairwise, 2, scale=scale))
    np.testing.assert_allclose(loopy.sum(axis=-1), 1)


@pytest.mark.parametrize("weight", [1.0, 1e12])
def test_forbidden_labels_have_no_chance(weight):
    unary = np.array([[0, np.inf, 1], [0.5, 0, 0.2], [np.inf, 0, 0.3], [1, 0, 2]])
    crf = GridCRF(unary, weight)
    found = grid_marginals(crf)
    assert (found[np.isinf(unary)] == 0).all()
    np.testing.assert_allclose(found, enumerated(crf), atol=1e-12)


def test_a_huge_constant_changes_nothing():
    unary = np.random.default_rng(4).integers(0, 3, (4, 4, 3))
    found = grid_marginals(GridCRF(unary + 1e12, 0.5))
    np.testing.assert_allclose(found, grid_marginals(GridCRF(unary, 0.5)), atol=1e-12)


def test_strong_weights_agree_with_the_best_labelling():
    truth = np.indices((40, 40))[0] // 20
    unary = np.random.default_rng(5).normal(size=(40, 40, 2)) - np.eye(2)[truth]
    found = grid_marginals(GridCRF(unary, 3.0, connectivity=2))
    assert (found.argmax(axis=-1) == truth).mean() > 0.99


def test_no_preference_gives_even_chances():
    np.testing.assert_allclose(grid_marginals(GridCRF(np.ones((6, 6, 3)), 5.0)), 1 / 3)


def test_max_iter_is_checked():
    with pytest.raises(InputError, match="max_iter"):
        grid_marginals(GridCRF([[0, 1]]), max_iter=0)
