"""Exact inference by bucket elimination in log space (Dechter 1999).

Each variable in turn adds up the tables that mention it, and is summed or maximised out of the
total. What remains is a message, a table for the next of its variables to go. Time and memory are
linear in the number of variables and exponential in the width of the order.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from segcrf.base.errors import InputError
from segcrf.base.memory import require_memory
from segcrf.energy.ordering import elimination_order

Tables = Mapping[tuple[int, ...], np.ndarray]

_WAY_OUT = 'condition on some variables, or approximate with solver "bp"'
_MOST_ENTRIES = 1e15  # more than any machine holds
_COPIES_OF_LARGEST = 3


class _Term(NamedTuple):
    """A table of log values. Its axes are variables, named by their turns and in that order."""

    turns: tuple[int, ...]
    scores: np.ndarray


class Elimination:
    """The buckets left by eliminating every variable.

    Parameters
    ----------
    states : sequence of int
        The number of states of each variable.
    tables : mapping
        The energies of each clique; none has no variables.
    combine : ufunc
        ``np.logaddexp`` for `marginals`, or ``np.maximum`` for `best_labels`.
    out_of_time : callable, optional
        Asked before each variable. True raises `TimeoutError`.

    Attributes
    ----------
    total : float
        log Z, or minus the least energy.
    """

    def __init__(
        self,
        states: Sequence[int],
        tables: Tables,
        combine: np.ufunc,
        out_of_time: Callable[[], bool] = lambda: False,
    ) -> None:
        order = elimination_order(states, tables)
        require_narrow(order.width, order.kept + _COPIES_OF_LARGEST * order.largest)
        self._turn_of = np.argsort(order.variables).tolist()
        self._sizes = [states[variable] for variable in order.variables]
        self._buckets = [[_Term((turn,), np.zeros(size))] for turn, size in enumerate(self._sizes)]
        for clique, energies in tables.items():
            turns = [self._turn_of[variable] for variable in clique]
            term = _Term(tuple(sorted(turns)), -energies.transpose(np.argsort(turns)))
            self._buckets[term.turns[0]].append(term)
        self._messages: list[_Term] = []
        for bucket in self._buckets:
            if out_of_time():
                raise TimeoutError
            turns_joined, scores = self._joined(bucket)
            message = _Term(turns_joined[1:], combine.reduce(scores, axis=0))
            self._messages.append(message)
            if message.turns:
                self._buckets[message.turns[0]].append(message)
        self.total = math.fsum(scores for turns, scores in self._messages if not turns)

    def best_labels(self) -> np.ndarray:
        """Return a labelling of least energy, choosing in the reverse order of elimination."""
        chosen = [0] * len(self._buckets)
        for turn in reversed(range(len(chosen))):
            rows = (
                scores.T[tuple(chosen[later] for later in reversed(turns[1:]))]
                for turns, scores in self._buckets[turn]
            )
            chosen[turn] = int(np.argmax(sum(rows)))
        return np.array(chosen, np.int32)[self._turn_of]

    def marginals(self) -> list[np.ndarray]:
        """Return each variable's distribution.

        A bucket over its message is P(variable | the message's variables). Times their marginal,
        which the message's receiver knows, that is the marginal of the whole bucket.
        """
        senders: list[list[int]] = [[] for _ in self._buckets]
        for turn, message in enumerate(self._messages):
            if message.turns:
                senders[message.turns[0]].append(turn)
        given: dict[int, np.ndarray] = {}
        found = {}
        for turn in reversed(range(len(self._buckets))):
            turns, scores = self._joined(self._buckets[turn])
            evidence = self._messages[turn].scores
            joint = scores - np.where(evidence == -np.inf, 0, evidence)
            np.exp(joint, out=joint)
            joint *= given.pop(turn, 1.0)
            joint /= joint.sum()
            found[turn] = _summed_to((turn,), joint, turns)
            for sender in senders[turn]:
                given[sender] = _summed_to(self._messages[sender].turns, joint, turns)
        return [found[turn] for turn in self._turn_of]

    def _joined(self, bucket: list[_Term]) -> _Term:
        turns = tuple(sorted({turn for term in bucket for turn in term.turns}))
        # Smallest first, so that few of the sums are of full size.
        aligned = (
            term.scores.reshape([self._sizes[turn] if turn in term.turns else 1 for turn in turns])
            for term in sorted(bucket, key=lambda term: term.scores.size)
        )
        return _Term(turns, reduce(np.add, aligned))


def require_narrow(width: int, entries: float) -> None:
    """Refuse an elimination whose tables don't fit in memory."""
    job = f"exact inference on this model, of width {width:,},"
    if entries > _MOST_ENTRIES:
        raise InputError(f"{job} needs more memory than any machine has: {_WAY_OUT}")
    require_memory(8 * entries, job, _WAY_OUT)


def _summed_to(kept: tuple[int, ...], joint: np.ndarray, turns: tuple[int, ...]) -> np.ndarray:
    # Leading axes first and one at a time: NumPy is slow to sum over many short axes at once.
    axis = 0
    for turn in turns:
        if turn in kept:
            axis += 1
        else:
            joint = joint.sum(axis)
    return joint
