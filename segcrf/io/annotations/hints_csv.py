"""A CSV file with each image's boxes or clicks: a header, then a row for each box or click."""

import csv
import io
import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from segcrf.base.errors import InputError
from segcrf.io.annotations.drawings import Drawing, Entry, label_of
from segcrf.io.annotations.hints_file import Layer
from segcrf.io.formats.reading import reading, text_of

# Headers are compared in lower case, with nothing but letters and digits.
_IMAGE = ("image", "file", "filename", "imagename", "path", "imagepath", "filepath", "name")
_CORNERS = ("x0 y0 x1 y1", "x1 y1 x2 y2", "left top right bottom", "xmin ymin xmax ymax")
_CORNER_AND_SIZE = ("x y width height", "x y w h", "left top width height")
# What a box in a volume has too, by the name of its first column.
_DEPTHS = {"x0": "z0 z1", "x1": "z1 z2", "xmin": "zmin zmax", "left": "front back", "x": "z depth"}
_CLASS = ("class", "classname", "classid", "category", "categoryname", "categoryid", "label")
_POINT_ID = ("id", "label")
_ALONG_Z = re.compile(r"z([012]|min|max)")
_EMPTY = re.compile(r"^(NA|NaN)$")  # as R and MATLAB write an empty cell
# A comma is a decimal point, except before three digits, where it could mark thousands.
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+|\d+,(\d{1,2}|\d{4,}))(e[-+]?\d\d?)?", re.IGNORECASE)
# Semicolons part the cells in the countries that write a thousand as 1.000.
_GROUPED = re.compile(r"[1-9]\d{0,2}\.\d{3}")


class _Columns(NamedTuple):
    """The headers of the image's name, a box, its class, a click's place and its id."""

    image: str
    box: list[str]
    depth: list[str]
    label: str | None
    point: list[str]
    point_id: str | None
    delimiter: str


class _Row(NamedTuple):
    cells: dict[str, str]
    columns: _Columns

    def box(self) -> tuple[int, ...] | None:
        if not any(self.cells[name] for name in self.columns.box):
            return None
        names, depth = self.columns.box, self.columns.depth
        if any(self.cells[name] for name in depth):
            names = [*names[:2], depth[0], *names[2:], depth[1]]
        starts, stops = np.reshape(self._pixels(names), (2, -1))
        if " ".join(self.columns.box) in _CORNER_AND_SIZE:
            stops += starts
        if (stops <= starts).any():
            raise InputError(f"the box is empty or reversed: its order is {', '.join(names)}")
        return *map(math.floor, starts), *map(math.ceil, stops)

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


def read_table(path: Path) -> list[Drawing]:
    """Return a drawing for each name of an image. A faulty row fails only that one."""
    entries = defaultdict(list)
    with reading(path, "a CSV file") as file:
        if path.suffix.lower() in (".xlsx", ".xls", ".ods"):
            raise InputError("a workbook can't be read: save its sheet as CSV")
        for line, row in _rows(text_of(file)):
            label = label_of(row.cells[row.columns.label]) if row.columns.label else None
            entries[row.cells[row.columns.image]].append(Entry(f"line {line}", label, row))
    return [Drawing(path, "CSV", name, rows, _draw) for name, rows in entries.items() if name]


def _draw(row: _Row, *_: object) -> Iterator[Layer]:
    box: Any = row.box()
    clicks: Any = tuple(filter(None, [row.point()]))
    if box or clicks:
        yield Layer(box=box, clicks=clicks)


def _rows(text: str) -> Iterator[tuple[int, _Row]]:
    """Yield the numbered rows below the header, which also tells the delimiter."""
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
            yield lines.line_num, _Row(named, columns)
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
    depths = _DEPTHS[box[0]].split() if box else []
    depth = depths if set(depths) <= set(header) else []
    if box and not depth and (z := [n for n in header if _ALONG_Z.fullmatch(n) and n not in point]):
        raise InputError(f"the column {z[0]} doesn't go with {box[0]}: use x0,y0,z0,x1,y1,z1")
    label = next((n for n in _CLASS if n in header and not (point and n == point_id)), None)
    if twice := [name for name in (image, *box, *depth, *point) if header.count(name) > 1]:
        raise InputError(f"the header has the column {twice[0]} twice")
    if point and not point_id and set(header) - {image, *box, *point, ""}:
        # One of the other columns may say which clicks are off the object.
        raise InputError("clicks need a column id: 1 on the object, 2 off it")
    return _Columns(image, box, depth, label, point, point_id, delimiter)
