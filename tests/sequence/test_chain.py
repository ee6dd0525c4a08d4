import itertools
from pathlib import Path

import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.special import logsumexp

from segcrf import ChainCRF, InputError
from segcrf.sequence.attributes import parsed, vocabulary_of
from segcrf.sequence.lattice import forward_backward, viterbi
from segcrf.sequence.likelihood import Likelihood

FIXTURE = Path(__file__).parents[1] / "fixtures" / "chain-1.npz"
TAGS = 3


def random_problem(seed):
    """Return the items of four sequences, their tags, the loss, and some weights."""
    rng = np.random.default_rng(seed)
    sequences = [
        [{"size": rng.normal()} | ({"gap": rng.normal()} if i % 2 else {}) for i in range(length)]
        for length in (4, 0, 1, 3)
    ]
    rows = parsed(sequences)
    items, tags = vocabulary_of(rows, ["gap"]).items(rows), rng.integers(TAGS, size=8)
    return items, tags, Likelihood(items, tags, TAGS, l2=0.3), rng.normal(size=24)


def path_score(items, weights, start, path):
    state = items.state.toarray()[start:] @ weights.state
    steps = np.tensordot(items.transition.toarray()[start:], weights.transition, axes=1)
    return sum(state[i, tag] + (i and steps[i, tag, path[i - 1]]) for i, tag in enumerate(path))


def switches(seed, count=30):
    """Return sequences whose tag starts as "a" and changes at each item that says so."""
    flips = np.random.default_rng(seed).integers(2, size=(count, 6)) * (np.arange(6) > 0)
    sequences = [[{"flip": str(f), "first": i == 0} for i, f in enumerate(row)] for row in flips]
    return sequences, np.array(["a", "é"])[flips.cumsum(axis=1) % 2].tolist()


@pytest.mark.parametrize("scale", [1, 1000])
@pytest.mark.parametrize("seed", range(4))
def test_inference_and_loss_match_enumeration(seed, scale):
    items, tags, likelihood, flat = random_problem(seed)
    weights = likelihood.weights(scale * flat)
    posterior, best = forward_backward(items, weights), viterbi(items, weights)
    loss = 0.3 * np.sum((scale * flat) ** 2)
    for start, stop in itertools.pairwise(items.starts):
        paths = np.array(list(itertools.product(range(TAGS), repeat=stop - start)), int)
        scores = np.array([path_score(items, weights, start, path) for path in paths])
        expected = np.tensordot(np.exp(scores - logsumexp(scores)), np.eye(TAGS)[paths], axes=1)
        assert posterior.marginals[start:stop] == pytest.approx(expected)
        assert best[start:stop].tolist() == paths[scores.argmax()].tolist()
        loss += logsumexp(scores) - path_score(items, weights, start, tags[start:stop])
    assert likelihood(scale * flat)[0] == pytest.approx(loss, rel=1e-12)


@pytest.mark.parametrize("seed", range(4))
def test_the_gradient_matches_finite_differences(seed):
    *_, likelihood, flat = random_problem(seed)
    numeric = approx_fprime(flat, lambda point: likelihood(point)[0])
    assert likelihood(flat)[1] == pytest.approx(numeric, abs=1e-5)


def test_transition_features_learn_what_state_features_cannot():
    sequences, tags = switches(1)
    assert ChainCRF().fit(*switches(0)).predict(sequences) != tags
    assert ChainCRF(transition_features=["flip"]).fit(*switches(0)).predict(sequences) == tags


def test_every_form_of_features_gives_the_same_model():
    forms = [
        lambda word: {"word": word},
        lambda word: {f"word:{word}": np.True_, "unused": False},
        lambda word: {"word": {word: 1.0}},
        lambda word: {"word": [word]},
        lambda word: [f"word:{word}"],
    ]
    chain = ChainCRF().fit([map(forms[0], "xyx")], [np.array([5, 2, 5])])
    found = [chain.predict_marginals([map(form, "yz")]) for form in forms]
    assert chain.tags == (5, 2) and all(marginals == found[0] for marginals in found)
    assert found[0][0][0][2] > 0.5 and sum(found[0][0][1].values()) == pytest.approx(1)


def test_a_feature_in_the_millions_does_not_stall_the_others():
    rng = np.random.default_rng(0)
    tags = rng.integers(2, size=(20, 5)).tolist()
    sequences = [[{"hint": str(tag), "size": 1e8 * rng.random()} for tag in row] for row in tags]
    assert ChainCRF().fit(sequences, tags).predict(sequences) == tags


def test_empty_sequences_and_items_are_fine():
    chain = ChainCRF(l2=0).fit([[{}], []], [["only"], []])
    assert chain.predict([[], [{}, {"new": 1}]]) == [[], ["only", "only"]]
    assert chain.predict([]) == chain.predict_marginals([]) == []


def test_a_saved_model_gives_the_same_marginals(tmp_path):
    sequences, tags = switches(0)
    chain = ChainCRF(0.5, transition_features=["flip"]).fit(sequences, tags)
    chain.save(tmp_path / "tagger")
    loaded = ChainCRF.load(tmp_path / "tagger")
    assert (loaded.l2, loaded.transition_features) == (0.5, ("flip",))
    assert loaded.predict_marginals(sequences) == chain.predict_marginals(sequences)


def test_a_file_of_the_first_format_still_tags():
    sequences, tags = switches(1)
    assert ChainCRF.load(FIXTURE).predict(sequences) == tags


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("names", lambda array: array[:-9], "damaged"),
        ("state", lambda array: array[1:], "damaged"),
        ("transition", lambda array: array * np.nan, "damaged"),
        ("segcrf_version", lambda array: array + 1, "newer version"),
    ],
)
def test_a_changed_file_is_refused(name, change, message, tmp_path):
    with np.load(FIXTURE) as file:
        np.savez(tmp_path / "tagger.npz", **{**file, name: change(file[name])})
    with pytest.raises(InputError, match=message):
        ChainCRF.load(tmp_path / "tagger.npz")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ChainCRF(-1), "l2"),
        (lambda: ChainCRF(transition_features="word"), "must be a list"),
        (lambda: ChainCRF().predict([]), "call fit"),
        (lambda: ChainCRF().fit([], []), "no item"),
        (lambda: ChainCRF().fit([{"word": "a"}], ["X"]), r"sequences\[0\] must be a list"),
        (lambda: ChainCRF().fit([["a"]], [["X"]]), r"sequences\[0\]\[0\] must be a dict"),
        (lambda: ChainCRF().fit([[{"size": np.nan}]], [["X"]]), r"\['size'\] must be"),
        (lambda: ChainCRF().fit([[{}]], [["X", "Y"]]), "2 tags for 1 items"),
        (lambda: ChainCRF().fit([[{}]], [[None]]), "strings or integers"),
        (lambda: ChainCRF(transition_features=["w"]).fit([[{}]], [["X"]]), "no item has"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(InputError, match=message):
        call()
