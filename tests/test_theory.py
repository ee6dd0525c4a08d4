"""The identities that docs/theory.md states, on random models."""

import itertools

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import expit, log_softmax, softmax

import segcrf
from segcrf import ChainCRF, Factor, FactorGraph


@pytest.fixture(params=range(3))
def rng(request):
    return np.random.default_rng(request.param)


def distributions(rng, *shape):
    return rng.dirichlet(np.ones(shape[-1]), shape[:-1])


def test_given_its_neighbour_a_variable_is_independent_of_the_rest(rng):
    chain = FactorGraph([3] * 3, [Factor((v, v + 1), value=rng.random((3, 3))) for v in (0, 1)])
    alone = segcrf.marginals(chain.condition({1: 2}))[0]
    for state in range(3):
        assert segcrf.marginals(chain.condition({1: 2, 2: state}))[0] == pytest.approx(alone)


def test_a_factor_on_observed_variables_cancels(rng):
    pair, extra = (Factor(clique, value=rng.random((2, 2))) for clique in ((0, 1), (1, 2)))
    given = [FactorGraph([2] * 3, f).condition({1: 0, 2: 1}) for f in ([pair], [pair, extra])]
    assert given[0].probability([1, 0, 1]) == pytest.approx(given[1].probability([1, 0, 1]))


@pytest.mark.parametrize("classes", [2, 4])
def test_one_clique_is_a_softmax_and_with_two_states_a_logistic(rng, classes):
    x, weights = rng.normal(size=5), rng.normal(size=(classes, 5))
    features = [value * indicator for indicator in np.eye(classes) for value in x]
    clique = FactorGraph([classes], [Factor((0,), features=features, weights=-weights.ravel())])
    (posterior,) = segcrf.marginals(clique)
    assert posterior == pytest.approx(softmax(weights @ x))
    assert posterior[1] / posterior[:2].sum() == pytest.approx(expit((weights[1] - weights[0]) @ x))


def test_a_chain_crf_on_single_items_is_softmax_regression(rng):
    x, y = rng.normal(size=(40, 2)), rng.integers(3, size=40)

    def loss(flat):
        return 0.5 * flat @ flat - log_softmax(x @ flat.reshape(2, 3), axis=1)[range(40), y].sum()

    expected = softmax(x @ minimize(loss, np.zeros(6)).x.reshape(2, 3), axis=1)
    items = [[{"a": a, "b": b}] for a, b in x]
    found = ChainCRF(l2=0.5).fit(items, y[:, np.newaxis]).predict_marginals(items)
    assert [[row[k] for k in range(3)] for (row,) in found] == pytest.approx(expected, abs=2e-3)


def test_conditioned_naive_bayes_is_a_softmax_of_log_probabilities(rng):
    prior, tables, seen = (
        distributions(rng, 3),
        distributions(rng, 4, 3, 2),
        rng.integers(2, size=4),
    )
    clues = [Factor((0, clue), value=table) for clue, table in enumerate(tables, start=1)]
    bayes = FactorGraph([3, 2, 2, 2, 2], [Factor((0,), value=prior), *clues])
    scores = np.log(prior) + np.log(tables[range(4), :, seen]).sum(axis=0)
    assert bayes.log_partition() == pytest.approx(0, abs=1e-12)
    given = bayes.condition(dict(enumerate(seen, start=1)))
    assert segcrf.marginals(given)[0] == pytest.approx(softmax(scores))


def test_a_conditioned_hmm_is_a_chain_whose_z_is_the_likelihood(rng):
    prior, move, emit = distributions(rng, 2), distributions(rng, 2, 2), distributions(rng, 2, 3)
    seen = rng.integers(3, size=4)
    hidden = [Factor((0,), value=prior), *(Factor((t, t + 1), value=move) for t in range(3))]
    hmm = FactorGraph(
        [2] * 4 + [3] * 4, hidden + [Factor((t, 4 + t), value=emit) for t in range(4)]
    )
    chain = FactorGraph([2] * 4, hidden + [Factor((t,), value=emit[:, seen[t]]) for t in range(4)])
    given = hmm.condition(dict(enumerate(seen, start=4)))
    forward = prior * emit[:, seen[0]]
    for symbol in seen[1:]:
        forward = forward @ move * emit[:, symbol]
    assert given.log_partition() == pytest.approx(np.log(forward.sum()))
    for path in itertools.product(range(2), repeat=4):
        assert given.probability([*path, *seen]) == pytest.approx(chain.probability(path))


def test_copies_of_a_weak_clue_outvote_a_strong_one_in_naive_bayes_only(rng):
    y = rng.integers(2, size=600)
    reliability = [0.9] + [0.7] * 5
    x = np.column_stack([y ^ (rng.random(600) > 0.9)] + [y ^ (rng.random(600) > 0.7)] * 5)
    tables = [Factor((0, j), value=[[p, 1 - p], [1 - p, p]]) for j, p in enumerate(reliability, 1)]
    bayes = FactorGraph([2] * 7, tables)
    for row in np.unique(x, axis=0):
        assert segcrf.marginals(bayes.condition(dict(enumerate(row, 1))))[0].argmax() == row[1]
    items = [[{str(j): str(value) for j, value in enumerate(row)}] for row in x]
    assert np.array_equal(ChainCRF().fit(items, y[:, np.newaxis]).predict(items), x[:, :1])
