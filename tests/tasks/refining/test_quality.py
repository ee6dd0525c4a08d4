"""Floors on refining a per-pixel classifier's map of a real photo. Each cue is needed for them."""

from pathlib import Path

import numpy as np
import pytest
from scipy import ndimage

import segcrf
from segcrf.costs.weights import Floor, Refine
from segcrf.tasks.refining import learning

SAMPLES = Path(__file__).parents[3] / "sample_images"
FLOOR = 0.72


@pytest.fixture(scope="module")
def case():
    """Blobs of the cat pasted on the coffee, and their share in each of 8³ cells of colour."""
    photo = segcrf.read_image(SAMPLES / "coffee.png")[::2, ::2].copy()
    hills = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=photo.shape[:2]), 9)
    truth = hills > np.quantile(hills, 0.85)
    photo[truth] = segcrf.read_image(SAMPLES / "chelsea.png")[:200, 100:400][truth]
    noisy = np.random.default_rng(1).normal(photo, 12).clip(0, 255).astype(int)
    cells = noisy // 32 @ (64, 8, 1)
    counts = np.bincount(cells[truth], minlength=512), np.bincount(cells.ravel(), minlength=512)
    return ((counts[0] + 1) / (counts[1] + 2))[cells], photo, truth


def score(case):
    chances, photo, truth = case
    found = segcrf.refine(chances, photo).labels == 1
    return np.sum(found & truth) / np.sum(found | truth)


def test_the_floor_holds(case):
    assert score(case) > FLOOR


@pytest.mark.parametrize(
    "switch",
    [(Refine, "balance", 0), (Floor, "refine", 1), (learning, "speckliness", lambda _: 0)],
    ids=["balance", "contrast", "clumps"],
)
def test_it_needs_each_cue(case, monkeypatch, switch):
    monkeypatch.setattr(*switch)
    assert score(case) < FLOOR
