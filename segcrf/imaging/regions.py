"""Where labels change."""

import numpy as np


def boundaries(labels: np.ndarray) -> np.ndarray:
    """Return the pixels that have a neighbour of another label."""
    found = np.zeros(labels.shape, bool)
    for axis in range(labels.ndim):
        along, marks = labels.swapaxes(0, axis), found.swapaxes(0, axis)
        differs = along[1:] != along[:-1]
        marks[1:] |= differs
        marks[:-1] |= differs
    return found


def runs(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the label and the length of each run of equal labels, row after row."""
    line = labels.ravel()
    starts = np.append(0, np.flatnonzero(line[1:] != line[:-1]) + 1)
    return line[starts], np.diff(starts, append=line.size)
