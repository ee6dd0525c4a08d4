import numpy as np
import pytest

from segcrf.networks import blobs
from tests import scenes

PLANES = scenes.noisy(scenes.cell_ids((600, 600), 12) > 0, 0.2).astype(np.float32)[..., None]


@pytest.mark.parametrize("cell", [0.5, 1, 2])
def test_nothing_beyond_its_reach_has_a_say(cell):
    reach = int(blobs.REACH * cell)
    planes = PLANES[: 2 * reach + 100, : 2 * reach + 100]
    whole = blobs.blob_logits(planes, cell, (1, 1))
    for start in reach + np.array([27, 32, 47]):
        near, inner = slice(start - reach, start + 37 + reach), slice(reach, -reach)
        part = blobs.blob_logits(planes[near, near], cell, (1, 1), (near.start,) * 2)
        assert np.array_equal(part[inner, inner], whole[near, near][inner, inner])


def test_bands_join_without_a_seam(monkeypatch):
    whole = blobs.blob_logits(PLANES[:, :64], 1, (1, 1))
    monkeypatch.setattr(blobs, "_BAND", 1)
    assert np.array_equal(blobs.blob_logits(PLANES[:, :64], 1, (1, 1)), whole)
