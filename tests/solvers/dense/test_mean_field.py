import numpy as np
import pytest

from segcrf import Linear, Potts, Table
from segcrf.solvers.dense.lattice import Lattice, zero_rows
from segcrf.solvers.dense.mean_field import Gaussian, mean_field


def exact_kernel(features):
    kernel = np.exp(-0.5 * np.square(features[:, np.newaxis] - features).sum(axis=-1))
    sums = kernel.sum(axis=1)
    return kernel / np.sqrt(np.outer(sums, sums))


def exact_mean_field(unary, gaussians, costs, iterations):
    kernel = sum(weight * exact_kernel(features) for features, weight in gaussians)
    q = np.zeros_like(unary)
    for _ in range(iterations + 1):
        q = np.exp(-unary - kernel @ q @ costs)
        q /= q.sum(axis=1, keepdims=True)
    return q


def filtered(features, values):
    lattice, (points, width) = Lattice(features.astype(np.float32)), values.shape
    rows, totals = zero_rows(points, width), zero_rows(points, width)
    rows[:, :width] = values
    lattice.slice(lattice.blurred(rows), totals, totals, 0)
    return totals[:, :width]


def places(*shape):
    return np.indices(shape, np.float32).reshape(len(shape), -1).T.copy()


@pytest.mark.parametrize("shape", [(200,), (30, 30), (10, 10, 10), (6, 6, 6, 6)])
def test_the_filter_is_closest_to_the_exact_sum_at_its_own_sigma(shape):
    features = places(*shape) / 2
    values = np.sin(features @ np.random.default_rng(0).normal(size=(len(shape), 11)) / 2)
    found = filtered(features, values)
    narrow, right, wide = (
        np.abs(found - exact_kernel(features / sigma) @ values).mean() for sigma in (0.8, 1, 1.25)
    )
    assert right < min(narrow, wide, 0.03)


@pytest.mark.parametrize("dimensions", range(1, 8))
def test_shares_are_barycentric_and_distant_points_are_strangers(dimensions):
    rng = np.random.default_rng(dimensions)
    features = 1000 * np.arange(-20, 20)[:, np.newaxis] + rng.normal(size=(40, dimensions))
    assert Lattice(features.astype(np.float32)).shares.min() >= 0
    np.testing.assert_allclose(filtered(features, np.eye(40)), np.eye(40), atol=1e-5)


@pytest.mark.parametrize(
    ("n_labels", "pairwise"),
    [(2, Potts()), (21, Potts()), (8, Linear(2)), (3, Table([[0, 1, 3], [1, 0, 1], [3, 1, 0.5]]))],
)
def test_mean_field_agrees_with_the_sum_over_all_pairs(n_labels, pairwise):
    rng = np.random.default_rng(0)
    where = places(24, 24)
    truth = (where[:, 0] + where[:, 1] > 24).astype(int)
    colors = (truth[:, np.newaxis] * 4 + rng.normal(0, 0.3, (len(truth), 3))).astype(np.float32)
    unary = (rng.normal(size=(len(truth), n_labels)) - np.eye(n_labels)[truth]).astype(np.float32)
    gaussians = [Gaussian(where / 2, 1.0), Gaussian(np.hstack([where / 8, colors]), 2.0)]
    q, status = mean_field(unary, gaussians, pairwise, 5)
    exact = exact_mean_field(unary, gaussians, pairwise.costs(n_labels), 5)
    unsmoothed = exact_mean_field(unary, gaussians, pairwise.costs(n_labels), 0)
    assert status == "max_iter"
    assert np.abs(q - exact).mean() < 0.05 * np.abs(unsmoothed - exact).mean()
    assert (q.argmax(axis=1) == exact.argmax(axis=1)).mean() > 0.98


@pytest.mark.parametrize("pairwise", [Potts(), Linear()])
@pytest.mark.parametrize("weight", [100, 1e20])
def test_huge_weights_give_a_local_vote(weight, pairwise):
    unary = np.tile(np.float32([3, 0, 3]), (100, 1))
    unary[55] = 0, 9, 9
    q, _ = mean_field(unary, [Gaussian(places(10, 10) / 2, weight)], pairwise, 5)
    np.testing.assert_allclose(q, np.eye(3)[[1] * 100], atol=1e-6)


def test_the_thread_count_changes_nothing(monkeypatch):
    where = places(260, 260)
    unary = np.random.default_rng(0).random((len(where), 3), np.float32)
    found = []
    for threads in "13":
        monkeypatch.setenv("SEGCRF_THREADS", threads)
        found.append(
            mean_field(unary, [Gaussian(where, 2), Gaussian(where / 9, 1)], Linear(), 2)[0]
        )
    np.testing.assert_array_equal(*found)
