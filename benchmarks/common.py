"""What the benchmarks share: their command line, a clock and a table printer."""

import argparse
import math
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TypeVar

Outcome = TypeVar("Outcome")


def parser(description: str | None) -> argparse.ArgumentParser:
    """Return a command line that takes the folder of evaluation data."""
    arguments = argparse.ArgumentParser(description=description)
    arguments.add_argument("data", type=Path, help="the folder of evaluation data")
    return arguments


def timed(job: Callable[[], Outcome], repeats: int = 1) -> tuple[Outcome, float]:
    """Return a job's outcome and its least wall time. A job of over a second runs once."""
    least = math.inf
    for _ in range(repeats):
        start = time.perf_counter()
        outcome = job()
        least = min(least, time.perf_counter() - start)
        if least > 1:
            break
    return outcome, least


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a Markdown table, each row as soon as it is known."""
    print("| " + " | ".join(header) + " |\n|" + "---|" * len(header))
    for row in rows:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
    print()
