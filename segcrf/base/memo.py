"""Reusing, from one call of a task to the next, the steps whose inputs did not change.

The editor segments one image again at each stroke, and much of that work depends on the image
alone. A step is recognised by the content of its arguments, so a result is exactly that of a fresh
call. Outside ``Memo.active`` nothing is kept.
"""

import hashlib
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from typing import Any, ParamSpec, TypeVar

import numpy as np

Arguments = ParamSpec("Arguments")
Outcome = TypeVar("Outcome")

_active: ContextVar["Memo | None"] = ContextVar("memo", default=None)


class Memo:
    """The latest outcomes of `remembered` steps, up to about `most_bytes` of arrays."""

    def __init__(self, most_bytes: int) -> None:
        self._room = most_bytes
        self._kept: OrderedDict[Hashable, tuple[Any, int]] = OrderedDict()
        self._lock = threading.Lock()

    @contextmanager
    def active(self) -> Iterator[None]:
        token = _active.set(self)
        try:
            yield
        finally:
            _active.reset(token)

    def recall(self, key: Hashable, compute: Callable[[], Outcome]) -> Outcome:
        with self._lock:
            if key in self._kept:
                self._kept.move_to_end(key)
                return self._kept[key][0]
        token = _active.set(None)  # the steps within this one need not be kept as well
        try:
            outcome = compute()
        finally:
            _active.reset(token)
        with self._lock:
            if key not in self._kept:
                self._kept[key] = outcome, (size := _bytes(outcome))
                self._room -= size
            while self._room < 0:
                self._room += self._kept.popitem(last=False)[1][1]
        return outcome


def remembered(step: Callable[Arguments, Outcome]) -> Callable[Arguments, Outcome]:
    """Mark a function of nothing but its arguments, whose outcome no caller changes."""

    @wraps(step, updated=())
    def recalled(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Outcome:
        if (memo := _active.get()) is None:
            return step(*arguments, **keywords)
        key = step, _content((*arguments, *keywords.items()))
        return memo.recall(key, lambda: step(*arguments, **keywords))

    return recalled


def _content(value: Any) -> Hashable:
    if isinstance(value, np.ndarray):
        digest = hashlib.sha256(np.ascontiguousarray(value).data).digest()
        return value.shape, value.dtype, digest
    if isinstance(value, slice):
        return value.start, value.stop, value.step
    if isinstance(value, tuple | list):
        return tuple(map(_content, value))
    if hasattr(value, "__dataclass_fields__"):
        return type(value), *(_content(getattr(value, name)) for name in value.__dataclass_fields__)
    return value


def _bytes(value: Any) -> int:
    if isinstance(value, np.ndarray):
        return value.nbytes
    parts = value if isinstance(value, tuple | list) else getattr(value, "__dict__", {}).values()
    return sum(map(_bytes, parts)) + 64
