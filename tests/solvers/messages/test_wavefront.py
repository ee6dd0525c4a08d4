"""The vector sweep against plain loops in raster order, and BP against cuts."""

import numpy as np
import pytest

from segcrf import GridCRF, Linear, contrast_weights, offsets, read_image, solve
from segcrf.solvers.messages import wavefront
from segcrf.solvers.messages.wavefront import Wavefront
from tests.oracles import edges, random_crf


def raster_sweeps(crf, fractions):
    """Yield the labels after each sweep, in which a pixel sends so many 4096ths of its belief."""
    unary = crf.unary.reshape(-1, crf.n_labels).astype(int)
    around, sent = [{} for _ in unary], {}
    for p, q, weight in edges(crf):
        around[p][q] = around[q][p] = int(weight)
        sent[p, q] = sent[q, p] = np.zeros(crf.n_labels, int)
    labels, others = np.zeros(len(unary), int), 1 - np.eye(crf.n_labels, dtype=int)
    for fraction in fractions:
        for way in (1, -1):
            for p in range(len(unary))[::way]:
                later = [q for q in around[p] if (q - p) * way > 0]
                ahead = unary[p] - unary[p].min() + sum(sent[q, p] for q in later)
                earlier = around[p].keys() - later
                labels[p] = np.argmin(
                    ahead + sum(around[p][q] * others[labels[q]] for q in earlier)
                )
                belief = ahead + sum(sent[q, p] for q in earlier)
                for q in later:
                    costs = belief * fraction // 4096 - sent[q, p]
                    sent[p, q] = np.minimum(costs - costs.min(), around[p][q])
        yield labels


@pytest.mark.parametrize(
    ("shape", "connectivity", "n_labels"),
    [((35, 9), 1, 2), ((66, 4), 2, 3), ((3, 40), 2, 5), ((33, 2, 3), 3, 2)],
)
def test_a_sweep_is_that_of_raster_order(shape, connectivity, n_labels, monkeypatch):
    monkeypatch.setattr(wavefront, "_scale", lambda crf: 1.0)
    rng, directions = np.random.default_rng(0), len(offsets(len(shape), connectivity))
    weights = rng.integers(0, 900 // directions, (directions, *shape))
    crf = GridCRF(rng.integers(0, 1000, (*shape, n_labels)), weights, connectivity=connectivity)
    passing = Wavefront(crf)
    for blend, labels in zip([0, 1], raster_sweeps(crf, [4096 // directions, 4096]), strict=True):
        passing.sweep(blend)
        np.testing.assert_array_equal(passing.labels, labels)


def test_it_leaves_what_it_cannot_hold_to_the_general_sweep():
    crf = random_crf(0, (64, 64), 3, forbid=0.3)
    assert Wavefront.suits(crf)
    assert solve(crf, "bp", certify=True).relative_gap < 0.01
    tied = crf.weights.copy()
    tied[0, 5, 5] = 1e6
    assert not Wavefront.suits(GridCRF(crf.unary, tied))
    assert not Wavefront.suits(GridCRF(crf.unary, crf.weights, Linear()))


@pytest.mark.parametrize(("n_labels", "seed"), [(2, 1), (5, 1), (7, 6), (7, 7)])
def test_bp_comes_within_a_percent_of_the_cut_on_a_strongly_smoothed_photo(n_labels, seed):
    photo = read_image("sample_images/coffee.png")[::4, ::4]
    colors = photo.reshape(-1, 3)[np.random.default_rng(seed).choice(15_000, n_labels)]
    unary = np.linalg.norm(photo[:, :, np.newaxis] - colors.astype(float), axis=-1) / 30
    crf = GridCRF(unary, 12 * contrast_weights(photo, 2), connectivity=2)
    bp, cut = (solve(crf, solver).energy - crf._least_unary for solver in ("bp", "graphcut"))
    assert bp <= 1.01 * cut
