"""The grid max-flow against PyMaxflow, on grids large enough to be cut in strips."""

import sys

import numpy as np
import pytest
from scipy.ndimage import uniform_filter

import segcrf
from segcrf import GridCRF, offsets, solve
from segcrf.solvers.cuts import search


def blobs(seed, shape, connectivity, strength):
    """Whole costs with many ties, and regions wide enough for flow to cross between strips."""
    rng = np.random.default_rng(seed)
    lean = uniform_filter(rng.normal(size=shape), 9)
    lean = np.rint(2 * lean / lean.std() + 2 * rng.normal(size=shape))
    weights = rng.integers(0, strength, (len(offsets(len(shape), connectivity)), *shape))
    return GridCRF(np.stack([lean, 0 * lean], axis=-1), weights, connectivity=connectivity)


@pytest.mark.parametrize(
    ("shape", "connectivity", "strength"),
    [
        ((515, 511), 1, 9),
        ((260, 259), 1, 2),  # so weak that the head start only diffuses
        ((257, 256), 2, 4),
        ((30, 47, 48), 1, 3),
        ((2, 200, 170), 3, 2),
        ((1, 70_000), 1, 30),
        ((70_000,), 1, 30),
        ((35_000, 2), 2, 5),
    ],
)
def test_the_least_cut_is_pymaxflows(shape, connectivity, strength):
    crf = blobs(0, shape, connectivity, strength)
    ours = solve(crf)
    assert 0.05 < ours.labels.mean() < 0.95
    np.testing.assert_array_equal(ours.labels, solve(crf, maxflow="pymaxflow").labels)


def test_ties_go_to_label_0():
    assert not solve(GridCRF(np.zeros((5, 5, 2)))).labels.any()
    assert solve(GridCRF([[9, 0], [0, 0], [0, 0], [0, 9]])).labels.tolist() == [1, 0, 0, 0]


def test_a_search_that_returns_to_python_resumes_or_gives_up(monkeypatch):
    crf = blobs(1, (60, 60), 1, 9)
    whole = solve(crf)
    monkeypatch.setattr(search, "_STEPS_PER_CALL", 50)
    np.testing.assert_array_equal(solve(crf).labels, whole.labels)
    late = solve(crf, time_limit=0, certify=True)
    assert late.status == "time_limit"
    assert late.lower_bound <= whole.energy < late.energy == crf.energy(late.labels)


def test_without_pymaxflow_its_back_end_says_what_to_do(monkeypatch):
    monkeypatch.setitem(sys.modules, "maxflow", None)
    crf = segcrf.GridCRF(np.random.default_rng(0).random((4, 4, 2)), 0.3)
    assert solve(crf).status == "optimal"
    with pytest.raises(segcrf.InputError, match="pip install PyMaxflow"):
        solve(crf, maxflow="pymaxflow")
