"""The crossover of two labellings, against trying every choice of their differing parts."""

from itertools import product

import numpy as np
import pytest
from scipy import ndimage

from segcrf import GridCRF, Linear
from segcrf.energy.graph_crf import as_graph
from segcrf.solvers.messages.crossover import crossover


@pytest.mark.parametrize("seed", range(10))
def test_each_part_takes_the_cheaper_labels(seed):
    rng = np.random.default_rng(seed)
    crf = GridCRF(rng.random((5, 6, 4)), 0.1 + rng.random((2, 5, 6)), Linear())
    known, other = rng.integers(0, 4, (2, 5, 6), np.int32)
    fresh = np.where(rng.random(known.shape) < 0.5, known, other)
    parts, count = ndimage.label(known != fresh)
    choices = (np.array([False, *choice])[parts] for choice in product([False, True], repeat=count))
    best = min((np.where(choice, known, fresh) for choice in choices), key=crf.energy)
    for energy in (crf, as_graph(crf)):
        np.testing.assert_array_equal(crossover(energy, known.ravel(), fresh.ravel()), best.ravel())
