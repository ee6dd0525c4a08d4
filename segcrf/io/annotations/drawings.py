"""What another tool's file marks on one image, and the layers of hints that this comes to."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from segcrf.base.errors import InputError, message_of, warn
from segcrf.base.windows import Shape, area
from segcrf.imaging.polygons import polygon_window
from segcrf.io.annotations.hints_file import ON, Layer, Stroke
from segcrf.io.image_file import require_same_size
from segcrf.io.placement import Placement

# A class as a file has it: a number, a name, or nothing.
Label: TypeAlias = int | str | None
_LINE_WIDTH = 3


class Entry(NamedTuple):
    """One object. Its `raw` JSON is checked only when it is drawn, so it fails only its image."""

    place: str
    label: Label
    raw: Any


@dataclass(frozen=True)
class Drawing:
    """The entries of one image. It can be sent to a worker.

    Attributes
    ----------
    picture : str
        The image's path as the file gives it, with or without an extension.
    draw : callable
        Yields the layers of an entry's `raw`, given the image's shape and placement.
    names : mapping
        What the file calls its labels.
    class_ids, class_names : mapping
        The class of each label and the name of each class, which all images of a source share.
    """

    file: Path
    format: str
    picture: str
    entries: Sequence[Entry]
    draw: Callable[[Any, Shape, Placement], Iterable[Layer]]
    shape: Shape | None = None
    names: Mapping[Label, str] = field(default_factory=dict)
    class_ids: Mapping[Label, int] = field(default_factory=dict)
    class_names: Mapping[int, str] = field(default_factory=dict)

    @property
    def content(self) -> list[Any]:
        """All that bears on the result, as plain values."""
        entries = [(self.class_ids.get(each.label), each.raw) for each in self.entries]
        return [entries, self.shape, sorted(self.class_names.items())]

    def layers(self, shape: Shape, placement: Placement, snap: bool = False) -> tuple[Layer, ...]:
        """Return a layer for each object on an image. With `snap`, polygons follow its edges."""
        if self.format != "CSV" and len(shape) != 2:
            raise InputError(f"{self.file} marks pictures, and this is a volume")
        require_same_size(self.shape or shape, shape, f"the annotations in {self.file} are for")
        layers = [
            replace(
                layer, class_id=self.class_ids.get(entry.label), snap=snap and bool(layer.polygon)
            )
            for entry in self.entries
            for layer in self._drawn(entry, shape, placement)
        ]
        if self.format == "CSV" and not layers:
            raise InputError(f"{self.file} has no box or click for {self.picture}")
        if self.entries and not layers:
            warn(f"nothing that {self.file} marks lies on the image")
        return tuple(_gathered(layers, self.file) if self.format == "CSV" else layers)

    def rows(self) -> tuple[Layer, ...]:
        """Return the `layers` of a table, which are the same on any image."""
        return self.layers((), Placement())

    def _drawn(self, entry: Entry, shape: Shape, placement: Placement) -> list[Layer]:
        try:
            layers = list(self.draw(entry.raw, shape, placement))
            # A table's click takes the class of its box.
            needs_class = any(layer.box or self.format != "CSV" for layer in layers)
            if needs_class and entry.label not in self.class_ids:
                raise InputError("it has no class, though others have")
        except InputError as error:
            fault = message_of(error).marked
        except KeyError as error:
            fault = f"it lacks {error}"
        except (ValueError, TypeError, IndexError, AttributeError, OverflowError) as error:
            fault = f"it is not valid {self.format} ({error})"
        else:
            return layers
        raise InputError(f"{self.file}{entry.place and ', '}{entry.place}: {fault}")


def label_of(value: object) -> Label:
    """Return a whole number however it is written, or else a name."""
    text = "" if value is None else unicodedata.normalize("NFC", str(value)).strip()
    return int(float(text)) if re.fullmatch(r"\d{1,9}(\.0*)?", text) else text or None


def member(entry: Any, key: str) -> Any:
    """Return a member of a JSON object; None if it has no such key, or is no object."""
    return entry.get(key) if isinstance(entry, dict) else None


def points_of(values: Any, least: int = 1) -> np.ndarray:
    """Return rows of (x, y) from pairs, or from a flat list of numbers."""
    numbers = np.array(values, float)
    if numbers.size < 2 * least or (numbers.ndim == 1 and numbers.size % 2):
        raise InputError(f"it needs x and y of at least {least} points; got {numbers.size} numbers")
    if not (np.abs(numbers) < 1e9).all():
        raise InputError("one of its coordinates is no number, or is out of all range")
    return numbers[:, :2] if numbers.ndim == 2 else numbers.reshape(-1, 2)


def box_layer(corners: np.ndarray, shape: Shape) -> Iterator[Layer]:
    """Yield the box that holds some points. Shares of a size are rounded, which adds no pixel."""
    rows, columns = window = polygon_window(corners.round(2), shape)
    if not area(window) or not np.ptp(corners, axis=0).all():
        raise InputError("its box is empty, or lies outside the image")
    yield Layer(box=(columns.start, rows.start, columns.stop, rows.stop))


def polygon_layer(rings: Sequence[np.ndarray], shape: Shape) -> Iterator[Layer]:
    """Yield pieces and holes as one polygon. The way to each is drawn twice, and so cancels."""
    if rings and area(polygon_window(np.vstack(rings), shape)):
        first, *others = rings
        loops = (part for ring in others for part in (first[:1], ring, ring[:1]))
        corners = np.vstack([first, *loops, *[first[:1]] * bool(others)])
        yield Layer(polygon=tuple(map(tuple, corners.tolist())))


def line_layer(points: np.ndarray, shape: Shape) -> Iterator[Layer]:
    """Yield the object under a point or a line."""
    pixels = np.floor(points).astype(int)
    inside = pixels[((pixels >= 0) & (pixels < shape[::-1])).all(axis=1)].tolist()
    stroke = Stroke(ON, _LINE_WIDTH, tuple(map(tuple, points.tolist())))
    if inside:
        x, y = inside[len(inside) // 2]
        yield Layer(clicks=((x, y, 1),), strokes=(stroke,) * (len(points) > 1))


def _gathered(rows: Sequence[Layer], file: Path) -> list[Layer]:
    """Give a table's clicks to its objects: to the only one, or to the least box round each."""
    objects: dict[Any, Layer] = {(row.class_id, row.box): row for row in rows if row.box}
    objects = objects or {(row.class_id, None): row for row in rows if row.class_id}
    clicks: dict[Any, list[Any]] = {key: [] for key in objects or [(None, None)]}
    for row in (row for row in rows if row.clicks):
        (click,), own = row.clicks, (row.class_id, row.box)
        keys = [key for key in clicks if key[1] and _holds(key[1], click)]
        keys.sort(key=lambda key: np.ptp(np.reshape(key[1], (2, -1)), axis=0).prod())
        keys = [*clicks] if len(clicks) == 1 else [own] if own in clicks else keys
        if not keys and click[-1] == ON:
            raise InputError(f"{file}: the click {click[:-1]} lies in none of the boxes")
        for key in keys[: 1 if click[-1] == ON else None]:
            clicks[key].append(click)
    return [Layer(id_, box, tuple(each)) for (id_, box), each in clicks.items()]


def _holds(box: Sequence[int], click: Sequence[int]) -> bool:
    return all(a <= at < b for a, at, b in zip(box, click, box[len(box) // 2 :], strict=False))
