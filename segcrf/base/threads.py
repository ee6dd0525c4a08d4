"""Running kernels side by side. They release the GIL, so plain Python threads do."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from itertools import pairwise
from typing import TypeVar

from segcrf.base.errors import InputError

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

# Handing a thread less work than this many pixels costs more than it saves.
_SMALLEST_SPAN = 1 << 15
_SMALLEST_LIGHT_JOB = 1 << 19
_MOST_SPANS = 16
_this_thread = threading.local()


def thread_count() -> int:
    """Return ``SEGCRF_THREADS`` if it is set, else the number of cores this process may use."""
    if chosen := os.environ.get("SEGCRF_THREADS"):
        if not chosen.isdecimal() or int(chosen) < 1:
            raise InputError(f"SEGCRF_THREADS must be a whole number, at least 1; got {chosen!r}")
        return int(chosen)
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def parallel_map(function: Callable[[Item], Outcome], items: Iterable[Item]) -> list[Outcome]:
    """Apply `function` to each item on all cores, and return the outcomes in order."""
    waiting = deque(enumerate(items))
    outcomes: dict[int, Outcome] = {}

    def work() -> None:
        try:
            while waiting:
                stop_if_cancelled()
                try:
                    index, item = waiting.popleft()
                except IndexError:  # another thread took the last one
                    return
                outcomes[index] = function(item)
        finally:
            waiting.clear()  # after an error or Ctrl-C, no thread starts another item

    count = 1 if getattr(_this_thread, "is_serial", False) else thread_count()
    helpers = [_pool(os.getpid()).submit(work) for _ in range(min(len(waiting), count) - 1)]
    # The caller works too, and waits only for helpers that began: so calls can nest.
    work()
    for helper in helpers:
        if not helper.cancel():
            helper.result()
    return [outcomes[index] for index in range(len(outcomes))]


@contextmanager
def serially() -> Iterator[None]:
    """Keep this thread's work on it, for when a scheduler already gives each core a task."""
    was_serial = getattr(_this_thread, "is_serial", False)
    _this_thread.is_serial = True
    try:
        yield
    finally:
        _this_thread.is_serial = was_serial


@contextmanager
def cancelled_when(is_obsolete: Callable[[], bool]) -> Iterator[None]:
    """Make this thread's work raise `CancelledError` soon after `is_obsolete` holds."""
    outer = getattr(_this_thread, "cancellers", ())
    _this_thread.cancellers = (*outer, is_obsolete)
    try:
        yield
    finally:
        _this_thread.cancellers = outer


def stop_if_cancelled() -> None:
    if any(is_obsolete() for is_obsolete in getattr(_this_thread, "cancellers", ())):
        raise CancelledError


def each_alone(function: Callable[[Item], Outcome], items: Iterable[Item]) -> list[Outcome]:
    """Like `parallel_map`, for items so small that each is best done on one core."""

    def alone(item: Item) -> Outcome:
        with serially():
            return function(item)

    return parallel_map(alone, items)


def spans(size: int) -> list[tuple[int, int]]:
    """Split ``range(size)`` into (start, stop) parts that depend on nothing but the size."""
    count = 1
    while count < _MOST_SPANS and size >= 2 * count * count * _SMALLEST_SPAN:
        count *= 2
    return list(pairwise(size * part // count for part in range(count + 1)))


def over_spans(kernel: Callable[..., Outcome], size: int, *arguments: object) -> list[Outcome]:
    """Call ``kernel(*arguments, start, stop)`` on each of the `spans` of `size`, on all cores."""
    return parallel_map(lambda span: kernel(*arguments, *span), spans(size))


def over_light_spans(
    kernel: Callable[..., Outcome], size: int, *arguments: object
) -> list[Outcome]:
    """Like `over_spans`, for one pass at memory speed: a small one ends before a thread wakes."""
    if size < _SMALLEST_LIGHT_JOB:
        return [kernel(*arguments, 0, size)]
    return over_spans(kernel, size, *arguments)


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    # One for each process, because a forked child inherits a pool without its threads.
    return ThreadPoolExecutor(max(thread_count(), os.cpu_count() or 1), "segcrf")
