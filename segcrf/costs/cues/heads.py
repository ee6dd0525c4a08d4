"""Perceptrons that come fitted, by benchmarks/fit_weights.py and fit_network.py."""

from functools import cache
from pathlib import Path

import numpy as np

from segcrf.costs.appearance.perceptron import Perceptron

FOLDER = Path(__file__).parent


def head_odds(name: str, inputs: np.ndarray) -> np.ndarray:
    """Return log-odds for float32 inputs ``(count, n)``."""
    return np.subtract(*stored_head(name).costs(inputs))


@cache
def stored_head(name: str) -> Perceptron:
    with np.load(FOLDER / f"{name}.npz") as stored:
        return Perceptron(stored["hidden"].astype(np.float32), stored["output"].astype(np.float32))
