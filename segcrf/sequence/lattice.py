"""Exact inference on chains of tags: forward-backward and Viterbi (Lafferty et al. 2001).

Both work on log scores, so no score overflows, and take time linear in the number of items and
quadratic in the number of tags.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from segcrf.base.jit import kernel, step
from segcrf.base.memory import require_memory

# Weights up to this size have exponentials whose products neither overflow nor vanish.
_MILD_WEIGHT = 100


class Items(NamedTuple):
    """Sequences laid end to end, with a row of attribute values for each item."""

    starts: np.ndarray  # of each sequence, and the end of the last
    state: csr_array
    transition: csr_array  # of the step into an item; a first item has none


class Weights(NamedTuple):
    """What each attribute adds to the score, which is minus the energy."""

    state: np.ndarray  # (attributes, tag)
    transition: np.ndarray  # (attributes, tag, previous tag)


class Posterior(NamedTuple):
    log_partition: float  # summed over the sequences
    marginals: np.ndarray  # (items, tag)
    transitions: np.ndarray  # the expected total of each attribute, in the shape of its weights


class _Lattice(NamedTuple):
    starts: np.ndarray
    scores: np.ndarray  # (items, tag)
    row_start: np.ndarray  # these three are the transition attributes, as sparse rows
    attribute: np.ndarray
    value: np.ndarray
    weights: np.ndarray


def forward_backward(items: Items, weights: Weights) -> Posterior:
    lattice = _lattice(items, weights)
    longest, tags = int(np.diff(items.starts).max(initial=0)), weights.state.shape[1]
    job = f"a sequence of {longest:,} items with {tags:,} tags"
    require_memory(8 * longest * tags**2, job, "split it")
    transitions = np.zeros_like(weights.transition)
    shared = weights.transition[0]
    values = np.exp(shared) if np.abs(shared).max() <= _MILD_WEIGHT else np.empty((0, 0))
    log_partition = _sum_paths(lattice, values, np.empty((longest, tags, tags)), transitions)
    return Posterior(log_partition, lattice.scores, transitions)


def viterbi(items: Items, weights: Weights) -> np.ndarray:
    """Return each item's tag on the best path through its sequence."""
    lattice = _lattice(items, weights)
    best_previous = np.empty(lattice.scores.shape, np.int64)
    tags = np.empty(len(best_previous), np.int64)
    _best_paths(lattice, np.empty(weights.transition.shape[1:]), best_previous, tags)
    return tags


def _lattice(items: Items, weights: Weights) -> _Lattice:
    rows = items.transition
    indices = rows.indptr.astype(np.int64), rows.indices.astype(np.int64)
    return _Lattice(
        items.starts, items.state @ weights.state, *indices, rows.data, weights.transition
    )


@kernel
def _sum_paths(
    lattice: _Lattice, values: np.ndarray, origins: np.ndarray, transitions: np.ndarray
) -> float:
    """Turn the scores into marginals, add up `transitions`, and return log Z.

    `values` holds the exponentials of the weights that all steps share, or nothing if unsafe.
    """
    log_partition = 0.0
    for sequence in range(len(lattice.starts) - 1):
        first, last = lattice.starts[sequence], lattice.starts[sequence + 1] - 1
        for item in range(first + 1, last + 1):
            if values.size and lattice.row_start[item + 1] - lattice.row_start[item] == 1:
                _forward_by_values(lattice.scores, item, values, origins[item - first])
            else:
                _forward(lattice, item, origins[item - first])
        if first <= last:
            log_partition += _normalise(lattice.scores[last])
        for item in range(last, first, -1):
            _backward(lattice, item, origins[item - first], transitions)
    return log_partition


@step
def _forward(lattice: _Lattice, item: int, origins: np.ndarray) -> None:
    """Add all paths into an item to its scores. `origins` becomes P(previous tag | tag)."""
    _arrivals(lattice, item, origins)
    for tag in range(len(origins)):
        lattice.scores[item, tag] += _normalise(origins[tag])


@step
def _forward_by_values(
    scores: np.ndarray, item: int, values: np.ndarray, origins: np.ndarray
) -> None:
    """Do as `_forward` on a step with only the shared weights, sparing most exponentials."""
    before = scores[item - 1]  # free to overwrite: the backward pass needs only `origins`
    log_sum = _normalise(before)
    for tag in range(len(origins)):
        total = 0.0
        for previous in range(len(origins)):
            total += before[previous] * values[tag, previous]
        for previous in range(len(origins)):
            origins[tag, previous] = before[previous] * values[tag, previous] / total
        scores[item, tag] += log_sum + np.log(total)


@step
def _backward(lattice: _Lattice, item: int, origins: np.ndarray, transitions: np.ndarray) -> None:
    """From an item's marginals, find those of its step and of the item before."""
    marginals = lattice.scores
    for previous in range(len(origins)):
        marginals[item - 1, previous] = 0
    for tag in range(len(origins)):
        for previous in range(len(origins)):
            origins[tag, previous] *= marginals[item, tag]
            marginals[item - 1, previous] += origins[tag, previous]
    for entry in range(lattice.row_start[item], lattice.row_start[item + 1]):
        _add_scaled(transitions[lattice.attribute[entry]], origins, lattice.value[entry])


@kernel
def _best_paths(
    lattice: _Lattice, arrivals: np.ndarray, best_previous: np.ndarray, tags: np.ndarray
) -> None:
    for sequence in range(len(lattice.starts) - 1):
        first, last = lattice.starts[sequence], lattice.starts[sequence + 1] - 1
        for item in range(first + 1, last + 1):
            _arrivals(lattice, item, arrivals)
            for tag in range(len(arrivals)):
                best_previous[item, tag] = _argmax(arrivals[tag])
                lattice.scores[item, tag] += arrivals[tag, best_previous[item, tag]]
        if first <= last:
            tags[last] = _argmax(lattice.scores[last])
        for item in range(last, first, -1):
            tags[item - 1] = best_previous[item, tags[item]]


@step
def _arrivals(lattice: _Lattice, item: int, arrivals: np.ndarray) -> None:
    """Fill in the score of reaching each tag of an item from each tag of the item before."""
    for tag in range(len(arrivals)):
        for previous in range(len(arrivals)):
            arrivals[tag, previous] = lattice.scores[item - 1, previous]
    for entry in range(lattice.row_start[item], lattice.row_start[item + 1]):
        _add_scaled(arrivals, lattice.weights[lattice.attribute[entry]], lattice.value[entry])


@step
def _add_scaled(total: np.ndarray, table: np.ndarray, factor: float) -> None:
    for tag in range(len(table)):
        for previous in range(len(table)):
            total[tag, previous] += factor * table[tag, previous]


@step
def _normalise(scores: np.ndarray) -> float:
    """Turn log scores into probabilities in place, and return the log of their sum."""
    highest, total = scores[_argmax(scores)], 0.0
    for tag in range(len(scores)):
        scores[tag] = np.exp(scores[tag] - highest)
        total += scores[tag]
    for tag in range(len(scores)):
        scores[tag] /= total
    return highest + np.log(total)


@step
def _argmax(scores: np.ndarray) -> int:
    best = 0
    for tag in range(len(scores)):
        best = tag if scores[tag] > scores[best] else best
    return best
