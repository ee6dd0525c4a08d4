from itertools import pairwise

import numpy as np
import pytest
from scipy import ndimage, stats

from segcrf.costs.merging import merging_loss
from segcrf.costs.working_image import WorkingImage


def working_image_of(image, mask=None):
    return WorkingImage(image[np.newaxis].astype(np.float32), mask, (1.0,) * image.ndim)


def test_the_loss_of_merging_is_the_entropy_added():
    counts = np.random.default_rng(0).random((30, 64), np.float32) ** 8 * 100
    counts[::2, :20] = 0
    first, second = np.triu_indices(len(counts), 1)

    def nats(rows):
        return rows.sum(axis=1) * stats.entropy(rows.astype(float), axis=1)

    expected = nats(counts[first] + counts[second]) - nats(counts[first]) - nats(counts[second])
    assert merging_loss(counts, first, second) == pytest.approx(expected, abs=0.01)


def test_each_partition_is_of_connected_regions_and_joins_those_of_the_last():
    working = working_image_of(
        ndimage.gaussian_filter(np.random.default_rng(0).random((30, 40)), 1)
    )
    levels = list(working.partition(1 / working.lengths).coarser(fewest=5))
    for finer, coarser in pairwise(levels):
        assert len(set(zip(finer.regions, coarser.regions, strict=True))) == len(finer.counts)
        assert coarser.counts.sum(axis=1) == pytest.approx(np.bincount(coarser.regions), rel=1e-4)
    last = levels[-1].regions.reshape(working.shape)
    assert [ndimage.label(last == region, np.ones((3, 3)))[1] for region in range(5)] == [1] * 5


def test_pooling_crosses_texture_but_not_its_outline():
    rng, left = np.random.default_rng(0), np.indices((60, 80))[1] < 40
    hierarchy = working_image_of(rng.normal(0.5, np.where(left, 0.2, 0.01))).hierarchy
    pooled = hierarchy.pooled(left + rng.normal(0, 1, left.shape))
    assert np.mean((pooled > 0.5) == left) > 0.95


@pytest.mark.parametrize("shape", [(1, 1), (500,), (40, 50), (8, 12, 14)])
def test_pooling_keeps_the_sum_and_ignores_what_is_masked(shape):
    rng = np.random.default_rng(1)
    valid, plane = rng.random(shape) < 0.6, rng.random(shape)
    valid.flat[0] = True
    pooled = working_image_of(rng.random(shape), valid).hierarchy.pooled(
        np.where(valid, plane, 1e9)
    )
    assert pooled.sum() == pytest.approx(plane[valid].sum(), rel=1e-4)
