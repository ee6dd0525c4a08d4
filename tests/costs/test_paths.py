import numpy as np
import pytest
from scipy.sparse import coo_array
from scipy.sparse.csgraph import dijkstra

import segcrf
from segcrf.costs.cues.paths import (
    UNREACHED,
    at_seeds,
    barrier_distance,
    diffused,
    geodesic_distance,
)
from segcrf.costs.edges import color_steps, connectivity_of
from segcrf.energy.neighbours import edge_ends


@pytest.mark.parametrize("shape", [(30,), (9, 11), (1, 8), (4, 5, 4)])
def test_geodesic_distance_is_dijkstras(shape):
    rng = np.random.default_rng(0)
    lengths = 0.1 + color_steps(rng.random((1, *shape), np.float32), None)
    numbers = np.arange(np.prod(shape)).reshape(shape)
    graph = 0
    for plane, offset in zip(
        lengths, segcrf.offsets(len(shape), connectivity_of(len(shape))), strict=True
    ):
        here, there = edge_ends(offset)
        ends = numbers[here].ravel(), numbers[there].ravel()
        graph = graph + coo_array((plane[here].ravel(), ends), (numbers.size,) * 2)
    expected = dijkstra(graph, directed=False, indices=numbers.size // 2)
    distance = geodesic_distance(at_seeds(numbers == numbers.size // 2), lengths)
    np.testing.assert_allclose(distance.ravel(), expected, rtol=1e-5)


def test_barrier_along_a_line_is_the_range_so_far():
    colors = np.random.default_rng(0).random((2, 40), np.float32)
    expected = np.maximum.accumulate(colors, axis=1) - np.minimum.accumulate(colors, axis=1)
    distance = barrier_distance(np.arange(40) == 0, colors, color_steps(colors, None))
    np.testing.assert_allclose(distance, expected.sum(axis=0), rtol=1e-6)


def test_nothing_crosses_a_masked_column():
    colors, mask = np.zeros((1, 6, 9), np.float32), np.ones((6, 9), bool)
    mask[:, 4] = False
    lengths, seeds = color_steps(colors, mask), np.indices((6, 9))[1] == 0
    for distance in (
        geodesic_distance(at_seeds(seeds), lengths),
        barrier_distance(seeds, colors, lengths),
    ):
        assert (distance[:, :4] == 0).all()
        assert (distance[:, 4:] == UNREACHED).all()
    spread = diffused(seeds[np.newaxis], 0.5 * np.isfinite(lengths))[0]
    assert (spread[:, :4] > 0).all()
    assert (spread[:, 4:] == 0).all()


def test_diffusion_is_a_recursive_filter_each_way():
    rng = np.random.default_rng(0)
    values, conductance = rng.random(12), rng.random(12)
    expected = values.copy()
    for _ in range(2):
        for p in range(11):
            expected[p + 1] += conductance[p] * (expected[p] - expected[p + 1])
        for p in reversed(range(11)):
            expected[p] += conductance[p] * (expected[p + 1] - expected[p])
    np.testing.assert_allclose(diffused(values[None], conductance[None])[0], expected, rtol=1e-5)
