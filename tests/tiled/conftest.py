import dask
import numpy as np
import pytest
from scipy import ndimage


@pytest.fixture(autouse=True)
def scratch(tmp_path):
    """The folder in which jobs keep their working files."""
    folder = tmp_path / "scratch"
    folder.mkdir()
    with dask.config.set({"temporary-directory": str(folder)}):
        yield folder


@pytest.fixture
def blobs():
    """Make regions of `classes` grey levels 1 apart, with noise: (truth, noisy)."""

    def blobs(shape, classes=2, noise=0.5, width=5, seed=0):
        rng = np.random.default_rng(seed)
        hills = [ndimage.gaussian_filter(rng.normal(size=shape), width) for _ in range(classes)]
        truth = np.argmax(hills, axis=0)
        return truth, (truth + rng.normal(0, noise, shape)).astype(np.float32)

    return blobs


@pytest.fixture
def logits(blobs):
    """Make weak and noisy scores of shape (*shape, classes)."""

    def logits(shape, classes=2, seed=0):
        truth = blobs(shape, classes, seed=seed)[0]
        return np.eye(classes)[truth] + np.random.default_rng(seed).normal(size=(*shape, classes))

    return logits
