"""A CSV file with each image's box or clicks: a header, then a row for each box or click."""

import csv
import io
import math
import os
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from segcrf.base.errors import InputError, about
from segcrf.io.folders import stem_of
from segcrf.io.formats.reading import reading, text_of

_WORKBOOKS = (".xlsx", ".xls", ".ods")
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", *_WORKBOOKS)
# Headers are compared in lower case, with nothing but letters and digits.
_IMAGE = ("image", "file", "filename", "imagename", "path", "imagepath", "filepath", "name")
_CORNERS = ("x0 y0 x1 y1", "x1 y1 x2 y2", "left top right bottom", "xmin ymin xmax ymax")
_CORNER_AND_SIZE = ("x y width height", "x y w h", "left top width height")
_POINT_ID = ("id", "label")
_EMPTY = re.compile(r"^(NA|NaN)$")  # as R and MATLAB write an empty cell
# A comma is a decimal point, except before three digits, where it could mark thousands.
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+|\d+,(\d{1,2}|\d{4,}))(e[-+]?\d\d?)?", re.IGNORECASE)
# Semicolons part the cells in the countries that write a thousand as 1.000.
_GROUPED = re.compile(r"[1-9]\d{0,2}\.\d{3}")

Name: TypeAlias = tuple[str, ...]  # the parts of a path


class _Columns(NamedTuple):
    """The headers that name the image, and that hold a box, a click's place and its id."""

    image: str
    box: list[str]
    point: list[str]
    point_id: str | None
    delimiter: str


class _Row(NamedTuple):
    line: int
    cells: dict[str, str]
    columns: _Columns

    def box(self) -> tuple[int, ...] | None:
        if not any(self.cells[name] for name in self.columns.box):
            return None
        left, top, right, bottom = self._pixels(self.columns.box)
        if " ".join(self.columns.box) in _CORNER_AND_SIZE:
            right, bottom = left + right, top + bottom
        return math.floor(left), math.floor(top), math.ceil(right), math.ceil(bottom)

    def point(self) -> tuple[int, ...] | None:
        if not any(self.cells[name] for name in self.columns.point):
            return None
        column = self.columns.point_id
        if (id_ := self._number(column) if column else 1) not in (1, 2):
            raise InputError(f"{column} must be 1 on the object, or 2 off it; got {id_:g}")
        axes = [axis for axis in self.columns.point if axis != "z" or self.cells["z"]]
        return *map(math.floor, self._pixels(axes)), int(id_)

    def _pixels(self, columns: Sequence[str]) -> list[float]:
        values = list(map(self._number, columns))
        if max(values) <= 1 and any(value % 1 for value in values):
            raise InputError("these look like shares of the image's size: give pixels")
        return values

    def _number(self, column: str) -> float:
        cell = self.cells[column].replace("\N{MINUS SIGN}", "-")
        if self.columns.delimiter == ";" and _GROUPED.fullmatch(cell):
            raise InputError(f"the point in {cell} could mark thousands: save whole numbers")
        if not _NUMBER.fullmatch(cell):
            raise InputError(f"{column} must be a plain number, such as 1234 or 12.5; got {cell!r}")
        return float(cell.replace(",", "."))


class HintsTable:
    """The rows of a file, to share out among `inputs`. A faulty row fails only its own image."""

    def __init__(self, path: Path, inputs: Sequence[Path]) -> None:
        self._path = path
        self._rows: dict[Name, list[_Row]] = defaultdict(list)
        with reading(path, "a CSV file") as file:
            if path.suffix.lower() in _WORKBOOKS:
                raise InputError("a workbook can't be read: save its sheet as CSV")
            for row in _rows(text_of(file)):
                self._rows[_parts(row.cells[row.columns.image])].append(row)
        self._by_stem = {_bare_stem(name[-1]): rows[0] for name, rows in self._rows.items() if name}
        self._claims = Counter(name for image in inputs for name in self._names(image))

    def keywords(self, image: Path) -> dict[str, Any]:
        """Return the `box` and the `points` of one of the inputs."""
        box = None
        points: list[tuple[int, ...]] = []
        rows = [(row, name) for name in self._names(image) for row in self._rows[name]]
        for row, name in sorted(rows, key=lambda pair: pair[0].line):
            try:
                if self._claims[name] > 1:
                    raise InputError("the name fits several inputs: add its folder and extension")
                if box and row.box() not in (None, box):
                    raise InputError("a second box for this image, where only one can be cut out")
                box = box or row.box()
                points += filter(None, [row.point()])
            except InputError as error:
                raise about(f"{self._path}, line {row.line}", error) from error
        if not box and not points:
            near_miss = "" if rows else self._near_miss(image)
            raise InputError(f"{self._path} has no box or click for {image.name}{near_miss}")
        return {"box": box, "points": points or None}

    def _near_miss(self, image: Path) -> str:
        """Name a row with the image's stem, but with another folder or extension."""
        if (row := self._by_stem.get(_bare_stem(image.name))) is None:
            return ""
        return f"; line {row.line} is for {row.cells[row.columns.image]}"

    def _names(self, image: Path) -> set[Name]:
        """Return the names in the file that end the image's path, with or without extension."""
        whole = Path(os.path.abspath(image))
        paths = _parts(str(whole)), _parts(str(whole.with_name(stem_of(whole))))
        return {parts[start:] for parts in paths for start in range(len(parts))} & self._rows.keys()


def _rows(text: str) -> Iterator[_Row]:
    """Yield the rows below the header, which also tells the delimiter."""
    for delimiter in ",;\t|":
        lines = csv.reader(
            io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True
        )
        for titles in lines:
            header = [re.sub(r"[\W_]", "", title.lower()) for title in titles]
            if columns := _columns(header, delimiter):
                break
        else:
            continue
        for line in lines:
            cells = [_EMPTY.sub("", cell.strip()) for cell in line] + [""] * len(header)
            named = dict(zip(header, cells, strict=False))
            if any(cells[len(header) :]):
                raise InputError(f"line {lines.line_num} has more cells than the header")
            if not named[columns.image] and any(map(named.get, columns.box + columns.point)):
                raise InputError(f"line {lines.line_num} names no image")
            yield _Row(lines.line_num, named, columns)
        return
    raise InputError("it needs a header: image,x0,y0,x1,y1 for boxes, or image,x,y,id for clicks")


def _columns(header: list[str], delimiter: str) -> _Columns | None:
    """Return what the cells of a line stand for, if it is the header."""
    image = next((name for name in _IMAGE if name in header), None)
    boxes = (names.split() for names in (*_CORNERS, *_CORNER_AND_SIZE))
    box = next((names for names in boxes if set(names) <= set(header)), [])
    if " ".join(box) in _CORNER_AND_SIZE and header.index(box[2]) < header.index(box[0]):
        raise InputError(f"{box[2]} could be the image's or the box's: use x0,y0,x1,y1 or x,y,id")
    if box and {"x3", "y3"} <= set(header):
        raise InputError("these are the corners of a polygon: give its bounds as x0,y0,x1,y1")
    has_points = {"x", "y"} <= set(header) - set(box)
    point = [axis for axis in "xyz" if has_points and axis in header]
    point_id = next((name for name in _POINT_ID if name in header), None)
    if image is None or not box + point:
        return None
    if twice := [name for name in (image, *box, *point) if header.count(name) > 1]:
        raise InputError(f"the header has the column {twice[0]} twice")
    if point and not point_id and set(header) - {image, *box, *point, ""}:
        # One of the other columns may say which clicks are off the object.
        raise InputError("clicks need a column id: 1 on the object, 2 off it")
    return _Columns(image, box, point, point_id, delimiter)


def _parts(path: str) -> Name:
    """Split a path as any system writes it, and without regard to case."""
    parts = re.split(r"[/\\]", unicodedata.normalize("NFKC", path).casefold())
    return tuple(part for part in parts if part not in ("", ".", ".."))


def _bare_stem(name: str) -> str:
    """Spreadsheets turn 007 into 7."""
    return stem_of(Path(name)).casefold().lstrip("0")
