import dataclasses
import pickle

import numpy as np
import pytest

from segcrf import GridCRF, InputError, Linear, Quadratic, Table, contrast_weights, offsets, solve
from tests.oracles import energies, random_crf


@pytest.mark.parametrize(
    ("ndim", "connectivity", "neighbours"),
    [(1, 1, 2), (2, 1, 4), (2, 2, 8), (3, 1, 6), (3, 2, 18), (3, 3, 26)],
)
def test_offsets_list_each_edge_once_with_unit_steps_first(ndim, connectivity, neighbours):
    steps = np.array(offsets(ndim, connectivity))
    assert len(np.unique(np.concatenate([steps, -steps]), axis=0)) == 2 * len(steps) == neighbours
    np.testing.assert_array_equal(steps[:ndim], np.eye(ndim))


def test_energy_matches_a_plain_sum_on_any_shape():
    rng = np.random.default_rng(0)
    for seed in range(40):
        shape = tuple(rng.integers(1, 5, rng.integers(1, 4)))
        crf = random_crf(seed, shape, 4, Quadratic(5), rng.integers(1, len(shape) + 1))
        labels = rng.integers(0, 4, shape)
        assert crf.energy(labels) == pytest.approx(energies(crf, [labels.ravel()])[0])


def test_pairwise_costs():
    assert Linear(1.5).costs(3)[0].tolist() == [0, 1, 1.5]
    assert Quadratic().costs(4)[1].tolist() == [1, 0, 1, 4]


@pytest.mark.parametrize("dtype", ["u1", ">i2", "i8", "f2", ">f4", "f8", "g"])
def test_any_dtype_and_strides_give_the_same_answer(dtype):
    rng = np.random.default_rng(0)
    unary, weights = rng.integers(0, 9, (6, 7, 3)), rng.integers(0, 4, (2, 6, 7))
    odd = [np.asfortranarray(array[:, ::-1], dtype)[:, ::-1] for array in (unary, weights)]
    for array in odd:
        array.flags.writeable = False
    np.testing.assert_array_equal(
        solve(GridCRF(*odd)).labels, solve(GridCRF(unary, weights)).labels
    )


def test_large_integers_lose_nothing():
    assert GridCRF([[2**40 + 1, 0]]).energy([0]) == 2**40 + 1


def test_an_energy_cannot_change():
    unary, weights = np.zeros((2, 2), np.float32), np.ones((1, 2), np.float32)
    crf = GridCRF(unary, weights)
    unary += 5
    assert (crf.energy([0, 1]), weights.min()) == (1, 1)
    assert pickle.loads(pickle.dumps(crf)).energy([0, 1]) == 1
    with pytest.raises(dataclasses.FrozenInstanceError):
        crf.connectivity = 2
    with pytest.raises(ValueError, match="read-only"):
        crf.unary[0] = 1


def test_weights_off_the_grid_are_ignored():
    assert GridCRF(np.zeros((2, 2)), [[2, np.nan]]).energy([0, 1]) == 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([[0, 1], [0, np.nan]],), r"NaN at pixel \(1,\)"),
        (([[np.nan, 1]],), "NaN"),
        (([[0, -np.inf]],), "-inf"),
        (([[0, 1], [np.inf, np.inf]],), "forbids every label"),
        (([[0, 1e300]],), "use inf"),
        (([0, 1],), r"\(\*grid, K\)"),
        (([["a", "b"]],), "real numbers"),
        ((np.zeros((0, 2)),), "empty"),
        ((np.zeros((3, 2)), -1), "weights"),
        ((np.zeros((3, 2)), [[1, -1, 0]]), "not negative"),
        ((np.zeros((3, 4, 2)), np.ones((2, 4, 3))), r"\(2, 4, 3\).*\(2, 3, 4\)"),
        ((np.zeros((3, 2)), 1, "potts"), "pairwise must be"),
        ((np.zeros((3, 2)), 1, Table(np.eye(3))), "2 labels"),
        ((np.zeros((3, 3, 2)), 1, Linear(), 8), "2 gives 8"),
        ((np.broadcast_to(0.0, (10**6, 10**6, 2)),), "GB of memory"),
    ],
)
def test_refusals(arguments, message):
    with pytest.raises(InputError, match=message):
        GridCRF(*arguments)


@pytest.mark.parametrize("matrix", [[[0, 1], [2, 0]], [[0, np.inf], [np.inf, 0]], [[0, 1]]])
def test_a_table_is_square_finite_and_symmetric(matrix):
    with pytest.raises(InputError, match="matrix must"):
        Table(matrix)


def test_contrast_weights_follow_their_formula():
    image = np.array([[0, 0], [0, 3]], np.uint8)
    step = np.exp(-9 / (2 * 27 / 6))  # three of the six edges differ by 3
    expected = [[[1, step], [0, 0]], [[1, 0], [step, 0]], [[step, 0], [0, 0]], [[0, 1], [0, 0]]]
    lengths = np.array([2, 1, 5**0.5, 5**0.5])[:, np.newaxis, np.newaxis]
    weights = contrast_weights(image, 2, spacing=(0.2, 0.1))
    np.testing.assert_allclose(weights, expected / lengths, rtol=1e-6)


def test_contrast_weights_ignore_scale_and_masked_pixels():
    image = np.random.default_rng(0).random((5, 6, 3))
    mask = np.ones((5, 6), bool)
    mask[2, 2] = False
    other = np.where(mask[..., np.newaxis], 1e30 * image - 7e30, np.nan)
    weights = contrast_weights(image, mask=mask)
    np.testing.assert_allclose(contrast_weights(other, mask=mask), weights, atol=1e-5)
    assert not weights[:, 2, 2].any()
    assert contrast_weights(np.ones((3, 3)))[0, 0, 0] == 1
    with pytest.raises(InputError, match="channel_axis=None"):
        contrast_weights(np.ones((5, 5, 5)))


@pytest.mark.parametrize("large", [2**24 - 1, 2**24 + 1, -(2**24) - 1, 2**40 + 1])
def test_large_integers_are_kept_exactly(large):
    crf = GridCRF(np.array([[0, large], [1, 0]]), np.array([[abs(large), 0]]))
    assert (int(crf.unary[0, 1]), int(crf.weights[0, 0])) == (large, abs(large))
    assert crf.unary.dtype == crf.weights.dtype == (np.float32 if abs(large) < 2**24 else float)


def test_float64_costs_count_double_against_memory(monkeypatch):
    monkeypatch.setattr("segcrf.base.memory.memory_limit", lambda: 6e9)
    with pytest.raises(InputError, match=r"100,000,000 pixels and 10 labels needs about 8\.8 GB"):
        GridCRF(np.broadcast_to(0.1, (10_000, 10_000, 10)))


def test_an_allocation_that_fails_says_what_was_too_large(monkeypatch):
    monkeypatch.setattr("segcrf.base.memory.memory_limit", lambda: np.inf)
    with pytest.raises(InputError, match=r"needs about .* GB.*work in tiles") as caught:
        GridCRF(np.broadcast_to(0.1, (1, 2**20, 2**30)))
    assert isinstance(caught.value, MemoryError)
