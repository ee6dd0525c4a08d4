import math

import numpy as np
import pytest

import segcrf
from segcrf import Factor, FactorGraph, InputError
from segcrf.energy.ordering import elimination_order
from tests import oracles
from tests.graph_oracles import joint_energy, lattice, random_graph


def test_values_energies_and_features_give_the_same_factor():
    energy = np.array([[0.0, 2.0], [2.0, -1.0]])
    by_features = Factor((0, 1), features=[1 - np.eye(2), [[0, 0], [0, 1]]], weights=[2, -1])
    assert by_features.energy == pytest.approx(energy)
    assert Factor((0, 1), value=np.exp(-energy)).energy == pytest.approx(energy)
    assert Factor((0,), value=[0, 1]).energy.tolist() == [np.inf, 0]


def test_a_factor_keeps_its_own_frozen_table():
    table = np.zeros(2)
    factor = Factor((0,), energy=table)
    table[0] = 1
    assert not factor.energy.any() and not factor.energy.flags.writeable


@pytest.mark.parametrize("forbid", [0, 0.3])
@pytest.mark.parametrize("seed", range(15))
def test_probabilities_match_enumeration(seed, forbid):
    graph = random_graph(seed, forbid)
    measure = np.exp(-joint_energy(graph))
    joint = measure / measure.sum()
    labels = np.unravel_index(joint.argmax(), joint.shape)
    assert graph.log_partition() == pytest.approx(np.log(measure.sum()))
    assert graph.measure(labels) == pytest.approx(measure[labels])
    assert graph.probability(labels) == pytest.approx(joint[labels])
    for variable, marginal in enumerate(segcrf.marginals(graph)):
        assert marginal == pytest.approx(np.einsum(joint, range(7), [variable]))


@pytest.mark.parametrize("seed", range(10))
def test_conditioning_sums_over_the_unobserved_variables_only(seed):
    graph = random_graph(seed)
    evidence = {1: graph.states[1] - 1, 4: 0}
    given = graph.condition(evidence)
    labels = np.indices(graph.states)
    expected = np.where((labels[1] == evidence[1]) & (labels[4] == 0), joint_energy(graph), np.inf)
    assert joint_energy(given) == pytest.approx(expected)
    assert given.log_partition() == pytest.approx(np.log(np.exp(-expected).sum()))
    assert segcrf.marginals(given)[1][evidence[1]] == 1


def test_impossible_evidence_has_no_distribution():
    graph = FactorGraph([2, 2], [Factor((0, 1), value=np.eye(2))])
    for given in (graph.condition({0: 0, 1: 1}), graph.condition({0: 0}).condition({1: 1})):
        assert given.log_partition() == -np.inf
        with pytest.raises(InputError, match="every labelling"):
            segcrf.marginals(given)
        with pytest.raises(InputError, match="every labelling"):
            given.probability([0, 1])


def test_huge_energies_do_not_overflow():
    graph = FactorGraph([2], [Factor((0,), energy=[-1e12, -1e12]), Factor((0,), value=[1, 3])])
    assert graph.log_partition() == pytest.approx(1e12 + math.log(4), abs=1e-3)
    assert segcrf.marginals(graph)[0] == pytest.approx([0.25, 0.75])


def test_a_long_shuffled_chain_has_its_closed_form():
    order = np.random.default_rng(0).permutation(10_000)
    links = [Factor(order[i : i + 2], value=[[3, 1], [1, 3]]) for i in range(len(order) - 1)]
    log_z = FactorGraph([2] * len(order), links).log_partition()
    assert log_z == pytest.approx(math.log(2) + len(links) * math.log(4))


def test_orders_reach_the_known_widths():
    rng = np.random.default_rng(0)
    shuffled = rng.permutation(360)[np.array(lattice(12, 30))].tolist()
    assert elimination_order([2] * 360, shuffled).width <= 13
    assert elimination_order([2] * 500, [(v, v // 2) for v in range(1, 500)]).width == 1
    assert elimination_order([2] * 500, [(v, 0) for v in range(1, 500)]).width == 1


def test_a_wide_graph_is_refused_with_its_width():
    graph = FactorGraph([2] * 2500, [Factor(edge, energy=np.eye(2)) for edge in lattice(50, 50)])
    with pytest.raises(InputError, match="width 50"):
        graph.log_partition()


@pytest.mark.parametrize(("shape", "connectivity"), [((5,), 1), ((2, 3), 2), ((2, 1, 3), 3)])
def test_a_converted_grid_has_the_same_energies(shape, connectivity):
    crf = oracles.random_crf(0, shape, 3, segcrf.Quadratic(), connectivity, forbid=0.2)
    expected = oracles.energies(crf, oracles.all_labellings(crf))
    assert joint_energy(FactorGraph.from_grid(crf)).ravel() == pytest.approx(expected)


PAIR = FactorGraph([2, 3], [Factor((0, 1), energy=np.zeros((2, 3)))])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Factor((0,)), "exactly one of"),
        (lambda: Factor((0,), energy=[0], value=[1]), "exactly one of"),
        (lambda: Factor(0, energy=[0]), "variables must be a sequence"),
        (lambda: Factor((0, 0), energy=np.eye(2)), "must all differ"),
        (lambda: Factor((0, 1), energy=[0, 1]), "an axis for each"),
        (lambda: Factor((0,), energy=[0, np.nan]), r"nan at \(1,\)"),
        (lambda: Factor((0,), energy=[0, -np.inf]), r"-inf at \(1,\)"),
        (lambda: Factor((0,), value=[1, -1]), "not negative"),
        (lambda: Factor((0,), features=[[0, 1]], weights=[1, 2]), "one number for each"),
        (lambda: FactorGraph([2, 0], []), "at least 1"),
        (lambda: FactorGraph([2], PAIR.factors), "the last is 0"),
        (lambda: FactorGraph([3, 2], PAIR.factors), "transposed"),
        (lambda: PAIR.energy([0, 3]), r"labels\[1\] must be from 0 to 2"),
        (lambda: PAIR.condition({2: 0}), "variable 2"),
        (lambda: PAIR.condition({0: 2}), r"evidence\[0\]"),
        (lambda: segcrf.marginals(PAIR, max_iter=3), "max_iter applies to a GridCRF"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(InputError, match=message):
        call()
