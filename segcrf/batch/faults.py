"""Errors and warnings as lines of text, kept apart for each input."""

import threading
import traceback
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from segcrf.base.errors import InputError, Message, SegcrfWarning, keyword, message_of

_this_thread = threading.local()


def explain(fault: Exception) -> Message:
    """Return one line about what went wrong."""
    if isinstance(fault, InputError):
        return message_of(fault)
    if isinstance(fault, MemoryError):
        ways_out = f"work in tiles with {keyword('tile')}, or on fewer cores with SEGCRF_THREADS=1"
        return Message(f"out of memory: {ways_out}")
    if isinstance(fault, OSError):
        return Message(f"can't write {fault.filename or 'the output'}: {fault.strerror or fault}")
    origin = traceback.extract_tb(fault.__traceback__)[-1]
    place = f"{Path(origin.filename).name}:{origin.lineno}"
    return Message(f"unexpected {type(fault).__name__} at {place}: {' '.join(str(fault).split())}")


class _WarningRouter:
    """Stands in for ``warnings.showwarning``, since ``catch_warnings`` is not safe in threads."""

    def __init__(self, otherwise: Callable[..., None]) -> None:
        self._otherwise = otherwise

    def __call__(self, warning: Warning | str, *origin: object) -> None:
        if (gathered := getattr(_this_thread, "warnings", None)) is not None:
            gathered.append(message_of(warning))
        else:
            self._otherwise(warning, *origin)


@contextmanager
def collected_warnings() -> Iterator[list[Message]]:
    """Gather the warnings of this thread alone. Of nested calls, the innermost gets them."""
    if not isinstance(warnings.showwarning, _WarningRouter):
        warnings.showwarning = _WarningRouter(warnings.showwarning)  # type: ignore[assignment]
    warnings.simplefilter("always", SegcrfWarning)
    outer, _this_thread.warnings = getattr(_this_thread, "warnings", None), []
    try:
        yield _this_thread.warnings
    finally:
        _this_thread.warnings = outer
