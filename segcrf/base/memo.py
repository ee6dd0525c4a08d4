"""Reusing, from one call of a task to the next, the steps whose inputs did not change.

A `Segmenter` works on one image again at each stroke, and much of that work depends on the image
alone. A step is recognised by its arguments, so a result is exactly that of a fresh
call. Outside ``Memo.active`` nothing is kept.
"""

import hashlib
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from typing import Any, ParamSpec, TypeVar

import numpy as np

from segcrf.base.threads import stop_if_cancelled

Arguments = ParamSpec("Arguments")
Outcome = TypeVar("Outcome")

# Outcomes are at working size, most of them 80 kB, and a call leaves a few for each mark.
_MOST_KEPT = 200
_active: ContextVar["Memo | None"] = ContextVar("memo", default=None)


class Memo:
    """The latest outcomes of `remembered` steps. One thread at a time may use it."""

    def __init__(self) -> None:
        self._kept: dict[Hashable, Any] = {}

    @contextmanager
    def active(self) -> Iterator[None]:
        token = _active.set(self)
        try:
            yield
        finally:
            _active.reset(token)

    def recall(self, key: Hashable, compute: Callable[[], Outcome]) -> Outcome:
        # Taken out and put back, so that the least recently used comes first.
        self._kept[key] = outcome = self._kept.pop(key) if key in self._kept else compute()
        while len(self._kept) > _MOST_KEPT:
            del self._kept[next(iter(self._kept))]
        return outcome


def remembered(step: Callable[Arguments, Outcome]) -> Callable[Arguments, Outcome]:
    """Mark a function of nothing but its arguments.

    Callers may change its outcome only if that is an array, of which each gets a copy.
    """

    @wraps(step, updated=())
    def recalled(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Outcome:
        if (memo := _active.get()) is None:
            return step(*arguments, **keywords)
        stop_if_cancelled()
        key = step, _content((*arguments, *keywords.items()))
        outcome = memo.recall(key, lambda: step(*arguments, **keywords))
        return outcome.copy() if isinstance(outcome, np.ndarray) else outcome

    return recalled


def _content(value: Any) -> Hashable:
    """Arrays are known by their values, and other objects by their own notion of equality."""
    if isinstance(value, np.ndarray):
        return value.shape, value.dtype, hashlib.sha256(np.ascontiguousarray(value).data).digest()
    if isinstance(value, slice):
        return value.start, value.stop, value.step
    return tuple(map(_content, value)) if isinstance(value, tuple | list) else value
