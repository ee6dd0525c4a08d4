"""Cuts are exact however far apart the costs are."""

import numpy as np
import pytest
from skimage import data

from segcrf import GridCRF, InputError, Linear, Potts, Quadratic, Table, offsets, solve
from segcrf.solvers.cuts import metrics
from segcrf.solvers.units import precisions
from tests.oracles import all_labellings, energies, minimum


def pymaxflow_energy(crf):
    maxflow = pytest.importorskip("maxflow")
    graph = maxflow.Graph[float]()
    nodes = graph.add_grid_nodes(crf.shape)
    for weights, offset in zip(crf.weights, crf.offsets, strict=True):
        structure = np.zeros((3, 3))
        structure[offset[0] + 1, offset[1] + 1] = 1
        graph.add_grid_edges(nodes, weights, structure, symmetric=True)
    graph.add_grid_tedges(nodes, crf.unary[..., 1], crf.unary[..., 0])
    graph.maxflow()
    return crf.energy(graph.get_grid_segments(nodes))


def tied_blocks(tie, n_labels=2, dtype=np.float64):
    """Seeds down the left and right, and blocks of 10×10 pixels tied by heavy edges."""
    unary = np.zeros((100, 100, n_labels), dtype)
    unary[:, 0, 1:] = unary[:, -1, :-1] = np.inf
    weights, inside = np.random.default_rng(0).random((2, 100, 100)), np.arange(100) % 10 < 9
    weights[0, inside] = weights[1, :, inside] = tie
    return GridCRF(unary, weights.astype(dtype))


def sharp_contrast():
    grey = data.camera()[::4, ::4].astype(float)
    unary = np.zeros((*grey.shape, 2))
    unary[70, 20, 0] = unary[10, 110, 1] = np.inf
    steps = np.stack([grey - np.roll(grey, -1, axis) for axis in (0, 1)])
    return GridCRF(unary, np.exp(-(steps**2) / 8))


def one_huge_edge(n_labels=2, weight=1e18):
    weights = np.full((2, 100, 100), 0.3)
    weights[0, 50, 50] = weight
    return GridCRF(np.random.default_rng(0).random((100, 100, n_labels)), weights)


def one_faint_seam():
    """No sample of the costs shows that they need more bits; the first answer does."""
    unary, weights = np.zeros((130, 130, 2), np.float32), np.ones((2, 130, 130), np.float32)
    unary[:, 0, 1] = unary[:, -1, 0] = np.inf
    weights[1, :, 40], weights[1, :, 80] = 2e-25, 1e-25
    return GridCRF(unary, weights)


@pytest.mark.parametrize("backend", ["grid", "pymaxflow"])
@pytest.mark.parametrize(
    "build",
    [
        lambda: tied_blocks(1e3, dtype=np.float32),
        lambda: tied_blocks(1e8),
        lambda: tied_blocks(1e30),
        sharp_contrast,
        one_huge_edge,
        one_faint_seam,
    ],
)
def test_a_cut_reaches_pymaxflows_energy(build, backend):
    crf = build()
    solution, best = solve(crf, maxflow=backend), pymaxflow_energy(crf)
    assert solution.status == "optimal"
    assert solution.lower_bound <= best == pytest.approx(solution.energy, rel=1e-12, abs=0)
    assert solution.relative_gap < 1e-6


def test_ordinary_costs_take_32_bits():
    rng = np.random.default_rng(0)
    crf = GridCRF(rng.random((200, 200, 2)), rng.random((2, 200, 200)))
    assert precisions(crf)[0].ceiling.dtype == np.int32
    assert 1e-10 < solve(crf).relative_gap < 1e-6


def test_an_unavoidable_huge_cost_leaves_the_other_labels_right():
    plain = one_huge_edge(weight=0.3)
    unary, weights = plain.unary.copy(), plain.weights.copy()
    unary[0, :2] = [[0, np.inf], [np.inf, 0]]
    expected = solve(GridCRF(unary, weights)).labels
    weights[1, 0, 0] = 1e25
    np.testing.assert_array_equal(solve(GridCRF(unary, weights)).labels, expected)


def spread_crf(rng, shape, n_labels, pairwise):
    """Weights, and half of the time unaries too, that span 30 orders of magnitude."""
    connectivity = rng.integers(1, len(shape) + 1)
    weights = 10 ** rng.uniform(-15, 15, (len(offsets(len(shape), connectivity)), *shape))
    unary = 10 ** (rng.uniform(-15, 15, (*shape, n_labels)) * rng.choice([0.02, 1]))
    unary -= unary.min(axis=-1, keepdims=True)
    unary[(unary > 0) & (rng.random(unary.shape) < 0.1)] = np.inf
    return GridCRF(unary, weights, pairwise, connectivity)


def test_two_labels_over_30_orders_of_magnitude():
    rng = np.random.default_rng(0)
    forms = Potts(), Table([[0, 1], [1, 0.3]]), Table([[0, 1e9], [1e9, 1e-3]])
    for trial in range(90):
        crf = spread_crf(rng, [(3, 3), (9,), (2, 2, 2)][trial // 30], 2, forms[trial % 3])
        solution, best = solve(crf), minimum(crf)
        assert solution.status == "optimal"
        assert solution.lower_bound <= best == pytest.approx(solution.energy, rel=1e-12, abs=0)
    for shape in [(40, 50), (260, 256)]:
        crf = spread_crf(rng, shape, 2, Potts())
        assert solve(crf).energy == pytest.approx(pymaxflow_energy(crf), rel=1e-12, abs=0)


@pytest.mark.parametrize("solver", ["expansion", "swap"])
def test_no_move_improves_the_answer_over_30_orders_of_magnitude(solver):
    rng = np.random.default_rng(1)
    for trial in range(40):
        crf = spread_crf(rng, (2, 3), 3, [Potts(), Linear()][trial % 2])
        solution, options = solve(crf, solver), all_labellings(crf)
        labels = solution.labels.ravel()
        for label in range(3):
            if solver == "expansion":
                allowed = (options == labels) | (options == label)
            else:
                allowed = (options == label) == (labels == label)
            best = energies(crf, options[allowed.all(axis=1)]).min()
            assert best >= solution.energy * (1 - 1e-10)


@pytest.mark.parametrize("solver", ["expansion", "swap"])
def test_moves_do_not_mind_how_heavy_a_tie_is(solver):
    best = pymaxflow_energy(tied_blocks(1e8))
    for tie in (1e8, 1e30):
        assert solve(tied_blocks(tie, 3), solver).energy == pytest.approx(best, rel=1e-12)
    heavy, light = (solve(one_huge_edge(3, weight), solver).energy for weight in (1e18, 100))
    assert heavy == pytest.approx(light, rel=1e-3)


def test_moves_go_on_in_finer_units_when_their_answer_needs_them():
    seam = one_faint_seam()
    crf = GridCRF(seam.unary[..., [0, 1, 1]], seam.weights)
    assert solve(crf).energy == pytest.approx(130e-25, rel=1e-6, abs=0)


def test_the_metric_test_agrees_with_its_definition():
    rng = np.random.default_rng(0)
    for trial in range(40):
        points = rng.random((70, 2))
        costs = np.abs(points[:, np.newaxis] - points).sum(axis=-1) + rng.normal()
        a, b = rng.integers(0, 70, 2)
        costs[a, b] = costs[b, a] = costs[a, b] + trial % 2 * 0.01
        detours = costs[:, :, np.newaxis] + costs - np.diag(costs)[:, np.newaxis]
        assert metrics.allows_expansion(costs) == (costs <= detours.min(axis=1) + 1e-9).all()


def test_a_huge_entry_hides_no_fault_among_the_small_ones():
    costs = np.pad(Quadratic().costs(3), (0, 1), constant_values=1e18)
    costs[3, 3] = 0
    assert metrics.allows_swap(costs)
    assert not metrics.allows_expansion(costs)


def test_a_table_too_large_to_test_is_refused(monkeypatch):
    monkeypatch.setattr(metrics, "_MOST_LABELS", 40)
    unary = np.random.default_rng(0).random((2, 2, 41))
    assert solve(GridCRF(unary, 1, Linear(3))).status == "converged"
    with pytest.raises(InputError, match="41 labels is past the limit of 40"):
        solve(GridCRF(unary, 1, Table(np.sqrt(Linear().costs(41)))))
