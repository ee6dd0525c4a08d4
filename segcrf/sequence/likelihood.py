"""Fitting a chain's weights: L-BFGS minimises the convex ``-Σ log P(tags | items) + l2·|w|²``."""

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import csr_array

from segcrf.base.memory import require_memory
from segcrf.sequence.lattice import Items, Weights, forward_backward

_HISTORY = 5  # the steps that L-BFGS remembers; it pays for each in every iteration
_ARRAYS_OF_WEIGHTS = 2 * _HISTORY + 20
_LEAST_PROGRESS = 1e-6  # the share of the loss that an iteration must gain


class Likelihood:
    """The loss of some tagged items, as a function of all weights in one flat array."""

    def __init__(self, items: Items, tags: np.ndarray, n_tags: int, l2: float) -> None:
        self._items, self._n_tags, self._l2 = items, n_tags, l2
        count = n_tags * (items.state.shape[1] + n_tags * items.transition.shape[1])
        job = f"fitting {count:,} weights"
        require_memory(8 * count * _ARRAYS_OF_WEIGHTS, job, "use fewer features or tags")
        pairs = tags * n_tags + np.roll(tags, 1)
        self._observed = _flat(
            (items.state.T @ _one_hot(tags, n_tags)).toarray(),
            (items.transition.T @ _one_hot(pairs, n_tags**2)).toarray(),
        )

    def __call__(self, flat: np.ndarray) -> tuple[float, np.ndarray]:
        """Return the loss and its gradient: expected minus observed counts, plus the penalty's."""
        posterior = forward_backward(self._items, self.weights(flat))
        expected = _flat(self._items.state.T @ posterior.marginals, posterior.transitions)
        pull = self._l2 * flat
        loss = posterior.log_partition + float(np.sum(flat * (pull - self._observed)))
        return loss, expected - self._observed + 2 * pull

    def weights(self, flat: np.ndarray) -> Weights:
        tags = self._n_tags
        state, transition = np.split(flat, [self._items.state.shape[1] * tags])
        return Weights(state.reshape(-1, tags), transition.reshape(-1, tags, tags))

    def minimum(self, max_iter: int) -> Weights:
        units = self._units()

        def scaled(point: np.ndarray) -> tuple[float, np.ndarray]:
            loss, gradient = self(point * units)
            return loss, gradient * units

        options = {"maxiter": max_iter, "maxcor": _HISTORY, "ftol": _LEAST_PROGRESS}
        found = minimize(scaled, np.zeros_like(units), jac=True, method="L-BFGS-B", options=options)
        return self.weights(found.x * units)

    def _units(self) -> np.ndarray:
        """Return a unit for each weight, so that a feature in the millions doesn't stall L-BFGS."""
        state, transition = (_largest_values(rows) for rows in self._items[1:])
        return 1 / _flat(np.repeat(state, self._n_tags), np.repeat(transition, self._n_tags**2))


def _largest_values(rows: csr_array) -> np.ndarray:
    largest = np.ones(rows.shape[1])
    np.maximum.at(largest, rows.indices, np.abs(rows.data))
    return largest


def _one_hot(columns: np.ndarray, width: int) -> csr_array:
    count = len(columns)
    return csr_array((np.ones(count), columns, np.arange(count + 1)), (count, width))


def _flat(state: np.ndarray, transition: np.ndarray) -> np.ndarray:
    return np.concatenate([state.ravel(), transition.ravel()])
