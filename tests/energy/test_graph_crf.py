import numpy as np
import pytest

from segcrf import GraphCRF, InputError, solve

UNARY = [[0, 2], [3, 0], [0, 2]]


def test_repeated_edges_add_up_in_either_order():
    crf = GraphCRF(UNARY, [(0, 1), (1, 0), (0, 1)], [1, 2, 4])
    assert crf.energy([0, 1, 0]) == 7
    assert solve(crf).labels.tolist() == [1, 1, 0]


@pytest.mark.parametrize("solver", ["graphcut", "icm", "bp", "trws", "exact"])
@pytest.mark.parametrize(("edges", "weights"), [([], 1), ([], []), (np.empty((0, 2)), np.empty(0))])
def test_a_graph_needs_no_edges(solver, edges, weights):
    solution = solve(GraphCRF(UNARY, edges, weights), solver, certify=True)
    assert (solution.labels.tolist(), solution.status) == ([0, 1, 0], "optimal")


@pytest.mark.parametrize("dtype", [np.uint8, np.int32, np.uint64, ">i8", float])
def test_arrays_are_read_only_copies(dtype):
    given = np.array(UNARY, dtype), np.array([[0, 1], [1, 2]], dtype).T, np.ones(2, dtype)
    crf = GraphCRF(*given, label_costs=given[2])
    for array in given:
        array[...] = 0
    assert crf.energy([0, 1, 0]) == 4
    assert not any(a.flags.writeable for a in (crf.unary, crf.edges, crf.weights, crf.label_costs))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"edges": [(0, 1), (1, 3)]}, r"edges\[1\] is \(1, 3\), which is out of range.* 0 to 2"),
        ({"edges": [(-1, 1)]}, "out of range"),
        ({"edges": [(0, 2**32 + 1)]}, "out of range"),
        ({"edges": [(0, 1), (2, 2)]}, r"edges\[1\] joins node 2 to itself"),
        ({"edges": [(0, 1, 2), (1, 2, 0)]}, "transposed"),
        ({"edges": [(0, 1.5)]}, "whole numbers"),
        ({"weights": [1, 1]}, r"weights has shape \(2,\)"),
        ({"weights": [-1]}, "not negative"),
        ({"weights": np.inf}, "finite"),
        ({"unary": [0, 1]}, r"\(N, K\)"),
        ({"unary": [[0, 1], [np.nan, 0]]}, "NaN at node 1"),
        ({"unary": [[0, 1], [np.inf, np.inf]]}, "forbids every label"),
        ({"pairwise": np.eye(2)}, "Table"),
        ({"label_costs": [1, 2, 3]}, r"label_costs has shape \(3,\)"),
        ({"label_costs": [1, -2]}, "-2.0 for label 1"),
        ({"label_costs": np.nan}, "finite"),
    ],
)
def test_refusals(change, message):
    with pytest.raises(InputError, match=message):
        GraphCRF(**{"unary": UNARY, "edges": [(0, 1)]} | change)
