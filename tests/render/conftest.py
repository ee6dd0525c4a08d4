import numpy as np
import pytest

import segcrf


@pytest.fixture(scope="session")
def noisy():
    """A dark left half and a light right half, noisy enough for smoothing to matter."""
    halves = np.where(np.arange(64) < 32, 90, 160) + np.zeros((48, 1))
    return np.random.default_rng(0).normal(halves, 25).clip(0, 255).astype(np.uint8)


@pytest.fixture(scope="session")
def result(noisy):
    return segcrf.segment(noisy, classes=2)


@pytest.fixture(scope="session")
def solutions(result):
    return [segcrf.solve(result.crf, solver) for solver in ("graphcut", "icm")]
