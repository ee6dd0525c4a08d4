"""Tables as CSV files."""

import csv
import io
import math
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from segcrf.io.outputs.atomic import PathLike, replacing

# A spreadsheet runs a cell that starts with one of these as a formula.
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")


def write_csv(path: PathLike, header: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> None:
    """Write `rows` under a `header`. NaN, and a column that a row lacks, give an empty cell."""
    with (
        replacing(path) as draft,
        draft.open("w", encoding="utf-8", errors="replace", newline="") as file,
    ):
        writer = csv.DictWriter(file, header)
        writer.writeheader()
        writer.writerows({name: _cell(value) for name, value in row.items()} for row in rows)


def join_csv(path: PathLike, parts: Sequence[Path]) -> None:
    """Write the rows of several CSV files as one, which has the columns of all."""
    header = dict.fromkeys(name for part in parts for name in _reader(part).fieldnames or ())
    write_csv(path, list(header), (row for part in parts for row in _reader(part)))


def count_rows(path: Path) -> int:
    return sum(1 for _ in _reader(path))


def as_text(text: str) -> str:
    """Return a user's text as a cell that no spreadsheet takes for a formula."""
    return f"'{text}" if text.lstrip(" ").startswith(_FORMULA_STARTS) else text


def _cell(value: Any) -> Any:
    if isinstance(value, float):
        return "" if math.isnan(value) else f"{value:.12g}"
    return int(value) if isinstance(value, bool) else value


def _reader(path: Path) -> csv.DictReader:
    return csv.DictReader(io.StringIO(path.read_bytes().decode("utf-8-sig", "replace"), newline=""))
