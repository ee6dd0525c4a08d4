"""Matrix products that round the same way on any number of threads."""

import numpy as np


def product(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Return ``left @ right`` without BLAS, whose last digits depend on how it splits the work."""
    return np.einsum("ij,jk->ik", left, right)
