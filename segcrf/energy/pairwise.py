"""V(a, b): what it costs to put labels a and b side by side."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from segcrf.base.checks import finite_number, frozen, real_array
from segcrf.base.errors import InputError


class Pairwise(ABC):
    """A finite, symmetric cost of two neighbouring labels."""

    @abstractmethod
    def costs(self, n_labels: int) -> np.ndarray:
        """Return V as a float64 array of shape ``(n_labels, n_labels)``."""


@dataclass(frozen=True)
class Potts(Pairwise):
    """V(a, b) is 0 where the labels agree and 1 where they don't."""

    def costs(self, n_labels: int) -> np.ndarray:
        return 1.0 - np.eye(n_labels)


@dataclass(frozen=True)
class _Truncated(Pairwise):
    truncation: float | None = None

    def __post_init__(self) -> None:
        if self.truncation is not None:
            finite_number(self.truncation, "truncation")

    def _power(self, n_labels: int, exponent: int) -> np.ndarray:
        labels = np.arange(n_labels, dtype=np.float64)
        costs = np.abs(labels[:, np.newaxis] - labels) ** exponent
        return costs if self.truncation is None else np.minimum(costs, self.truncation)


class Linear(_Truncated):
    """V(a, b) = min(|a - b|, truncation). A truncation of None leaves the cost uncapped."""

    def costs(self, n_labels: int) -> np.ndarray:
        return self._power(n_labels, 1)


class Quadratic(_Truncated):
    """V(a, b) = min((a - b)², truncation). A truncation of None leaves the cost uncapped."""

    def costs(self, n_labels: int) -> np.ndarray:
        return self._power(n_labels, 2)


@dataclass(frozen=True, eq=False, init=False)
class Table(Pairwise):
    """V(a, b) = matrix[a, b], for any finite, symmetric K×K matrix."""

    matrix: np.ndarray

    def __init__(self, matrix: ArrayLike) -> None:
        costs = real_array(matrix, "matrix").astype(np.float64, order="C")
        if costs.ndim != 2 or costs.shape[0] != costs.shape[1]:
            raise InputError(f"matrix must have shape (K, K); got {costs.shape}")
        if not np.isfinite(costs).all():
            raise InputError("matrix must be finite: use a large cost to keep two labels apart")
        if not np.allclose(costs, costs.T, rtol=1e-12, atol=0):
            a, b = np.unravel_index(np.abs(costs - costs.T).argmax(), costs.shape)
            raise InputError(
                f"matrix must be symmetric, but [{a}, {b}] is {costs[a, b]:g} and [{b}, {a}] is "
                f"{costs[b, a]:g}"
            )
        object.__setattr__(self, "matrix", frozen(np.minimum(costs, costs.T)))

    def costs(self, n_labels: int) -> np.ndarray:
        if len(self.matrix) != n_labels:
            raise InputError(
                f"pairwise is a table of shape {self.matrix.shape}, but there are {n_labels} labels"
            )
        return self.matrix.copy()
