"""Everything that is printed. Results go to standard output, all else to standard error."""

import json
import logging
import math
import sys
import threading
import unicodedata
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from segcrf.base.errors import Message, SegcrfWarning, message_of


def say(line: str) -> None:
    """Print one line of results."""
    print(_printable(line), flush=True)


def say_json(record: dict[str, Any]) -> None:
    """Print a record as one line of strict JSON, in which what is not finite is null."""
    print(json.dumps(_plain(record)), flush=True)


def say_table(rows: Sequence[Sequence[str]]) -> None:
    """Print a table whose first column is text and whose others are figures."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for name, *figures in rows:
        cells = (figure.rjust(width) for figure, width in zip(figures, widths[1:], strict=True))
        say("  ".join(["", name.ljust(widths[0]), *cells]).rstrip())


def note(line: str) -> None:
    """Print one line that is not a result."""
    print(_printable(line), file=sys.stderr, flush=True)


class Notes(logging.Handler):
    """Prints what segcrf logs, such as that it is about to fetch a network."""

    def emit(self, record: logging.LogRecord) -> None:
        note(record.getMessage())


def error(message: str) -> None:
    note(f"error: {message.removeprefix('Invalid value: ')}")


def warning(message: str) -> None:
    note(f"warning: {message}")


def as_options(message: Message) -> str:
    """Return a message with each Python keyword as the option of the same name."""

    def option(name: str, value: str) -> str:
        if value == "False":
            return flag(f"no_{name}")
        shown = {"True": "", "None": "none"}.get(value, value.strip('"'))
        return f"{flag(name)} {shown}".rstrip()

    return message.spelled(option)


def flag(keyword: str) -> str:
    """Return the option for a keyword. The one that is given once for each point is singular."""
    return "--point" if keyword == "points" else f"--{keyword.replace('_', '-')}"


def route_warnings() -> None:
    """Print each warning as one line, except those in which libraries address programmers."""
    warnings.showwarning = lambda message, *_, **__: warning(as_options(message_of(message)))
    warnings.simplefilter("always", SegcrfWarning)
    for category in (DeprecationWarning, FutureWarning):
        warnings.simplefilter("ignore", category)


@contextmanager
def progress(description: str, total: int) -> Iterator[Callable[[], None]]:
    """Show a bar, or for one item the time so far, on a terminal. Gives the function to advance."""
    if not sys.stderr.isatty():
        yield lambda: None
        return
    from rich import progress as bars
    from rich.console import Console

    counts = [bars.BarColumn(), bars.MofNCompleteColumn(), bars.TimeRemainingColumn()]
    with bars.Progress(
        bars.SpinnerColumn(),
        bars.TextColumn("{task.description}", markup=False),
        *(counts if total > 1 else [bars.TimeElapsedColumn()]),
        console=Console(stderr=True, soft_wrap=True),
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
    ) as bar:
        task = bar.add_task(_printable(description), total=total)
        yield lambda: bar.advance(task)


@contextmanager
def announcing_compilation() -> Iterator[None]:
    """Say so, once, if a kernel is not in Numba's cache and has to be compiled."""
    from numba.core import event

    first = threading.Lock()

    class Announcer(event.Listener):
        def on_start(self, _: object) -> None:
            if first.acquire(blocking=False):
                note("Compiling for this machine, once: up to a minute. Later runs start at once.")

        def on_end(self, _: object) -> None:
            """Nothing is said when it is done, since more may follow."""

    with event.install_listener("numba:compile", Announcer()):
        yield


def counted(number: int, noun: str) -> str:
    """Return "1 file" or "2 files"."""
    return f"{number:,} {noun}{'' if number == 1 else 'es' if noun.endswith('s') else 's'}"


def _printable(line: str) -> str:
    """Escape the control characters that a file's name may hold, and nothing else."""
    return "".join(
        repr(letter)[1:-1] if unicodedata.category(letter) in ("Cc", "Cs") else letter
        for letter in line
    )


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, Path):
        return str(value)
    if hasattr(value, "item"):  # a NumPy scalar
        value = value.item()
    return None if isinstance(value, float) and not math.isfinite(value) else value
