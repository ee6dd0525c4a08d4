"""The hints file: all that a user marked on one image, as JSON. docs/paint.md gives the format."""

import json
import math
import os
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any, Literal, TypeAlias, TypeVar

from pydantic import (
    AfterValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    TypeAdapter,
    ValidationError,
    with_config,
)

from segcrf.base.errors import InputError
from segcrf.io.formats.reading import json_of, reading
from segcrf.io.outputs.atomic import PathLike, replacing

HINTS_SUFFIX = ".hints.json"
# What a click or a stroke says of an object.
ON, OFF = 1, 2
# The most that a PNG of labels holds.
LARGEST_ID = 2**16 - 1
# OpenCV refuses much wider lines, and takes points as 32-bit integers.
WIDEST_BRUSH, _FARTHEST = 1 << 14, 1 << 24

_Record = TypeVar("_Record")
# A misspelt key would otherwise drop its hints in silence.
_strict_keys = with_config(ConfigDict(extra="forbid"))


def _ordered(box: tuple[int, int, int, int]) -> tuple[int, int, int, int]:
    if box[2] <= box[0] or box[3] <= box[1]:
        raise ValueError("it is empty or reversed: the order is left, top, right, bottom")
    return box


ClassId: TypeAlias = Annotated[int, Field(ge=1, le=LARGEST_ID)]
Smoothness: TypeAlias = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Box: TypeAlias = Annotated[tuple[int, int, int, int], AfterValidator(_ordered)]
_Count: TypeAlias = Annotated[int, Field(ge=0)]
_Place: TypeAlias = Annotated[float, Field(gt=-_FARTHEST, lt=_FARTHEST)]
_Point: TypeAlias = tuple[_Place, _Place]
Polygon: TypeAlias = Annotated[tuple[_Point, ...], Field(min_length=3)]
# JSON has no numbers for these, so they are written as "nan", "inf" and "-inf".
_AnyFloat: TypeAlias = Annotated[
    float, PlainSerializer(lambda x: x if math.isfinite(x) else str(x))
]
_Level: TypeAlias = Annotated[int, Field(ge=0, le=255)]
# x, y, and ON or OFF.
Click: TypeAlias = tuple[_Count, _Count, Literal[1, 2]]
# The first pixel, counted row after row, the number of pixels, and their label.
Run: TypeAlias = tuple[_Count, _Count, ClassId]


@_strict_keys
@dataclass(frozen=True)
class LabelClass:
    """A class as the user named and coloured it."""

    id: ClassId
    name: str
    color: tuple[_Level, _Level, _Level]


@_strict_keys
@dataclass(frozen=True)
class Stroke:
    """A line of a round brush, `size` pixels wide, through (x, y) points. Label 0 erases."""

    label: Annotated[int, Field(ge=0, le=LARGEST_ID)]
    size: Annotated[int, Field(ge=1, le=WIDEST_BRUSH)]
    points: Annotated[tuple[_Point, ...], Field(min_length=1)]


@_strict_keys
@dataclass(frozen=True)
class AppliedModel:
    """A model's path, from the folder of the hints file, and the classes that it knows."""

    file: str
    class_ids: tuple[ClassId, ...]


@_strict_keys
@dataclass(frozen=True)
class Layer:
    """The hints of one segmentation: of one object, or of classes painted all over the image.

    `scribbles` are marks that came from a file. The strokes lie on top of them. An object with
    a `polygon` is that area, as the marks add to it and take from it. With `snap`, its outline is
    first moved onto the image's edges. With a `model`, painted classes are its, as the marks
    correct them. With `main`, the clicks and marks correct the main object that the network finds.
    """

    class_id: ClassId | None = None
    box: Box | None = None
    clicks: tuple[Click, ...] = ()
    polygon: Polygon | None = None
    snap: bool = False
    main: bool = False
    model: AppliedModel | None = None
    strokes: tuple[Stroke, ...] = ()
    scribbles: tuple[Run, ...] = ()

    def __post_init__(self) -> None:
        if self.polygon and (self.box or self.clicks):
            raise InputError("an object that is drawn as a polygon takes no box and no clicks")
        if self.main and (self.box or self.polygon or not self.class_id):
            raise InputError("the main object needs a class, and takes no box and no polygon")
        if self.model and self.object_class:
            raise InputError("a model is for painted classes, and not for an object")

    @property
    def object_class(self) -> int | None:
        """The class of the object, or None if the strokes' labels are the classes."""
        return self.class_id or (1 if self.box or self.clicks or self.polygon else None)

    @property
    def is_proposal(self) -> bool:
        """Whether it is the main object, and nobody has marked it."""
        return self.main and not (self.clicks or self.strokes or self.scribbles)


@_strict_keys
@dataclass(frozen=True)
class Settings:
    """The keywords of `segment` that all layers share."""

    solver: str = "graphcut"
    smoothness: Smoothness | None = None
    network: bool | str = False


@_strict_keys
@dataclass(frozen=True)
class Reading:
    """The options that the image was read with. The mask's path is like the image's."""

    mask: str | None = None
    nodata: _AnyFloat | None = None
    spacing: tuple[_AnyFloat, ...] | None = None
    channel_axis: int | Literal["auto"] | None = "auto"


@_strict_keys
@dataclass(frozen=True)
class Annotation:
    """What a hints file holds.

    Attributes
    ----------
    image : str
        The image's path, from the folder of the hints file.
    content : (str, str) or None
        What `identity.content_of` gives for the image. Without it, the path and the size decide.
    started_from : str
        A checksum of the box and scribbles that the work began with, if any.
    """

    image: str
    width: _Count
    height: _Count
    content: tuple[str, str] | None = None
    done: bool = False
    classes: tuple[LabelClass, ...] = ()
    settings: Settings = Settings()
    reading: Reading = Reading()
    started_from: str = ""
    layers: tuple[Layer, ...] = ()

    def __post_init__(self) -> None:
        size = f"the image, whose size is {self.width}×{self.height}"
        for number, layer in enumerate(self.layers):
            if any(x >= self.width or y >= self.height for x, y, _ in layer.clicks):
                raise InputError(f"layers.{number}.clicks: one lies outside {size}")
            if any(first + count > self.width * self.height for first, count, _ in layer.scribbles):
                raise InputError(f"layers.{number}.scribbles: a run ends beyond {size}")
        if len({each.id for each in self.classes}) < len(self.classes):
            raise InputError("classes: two have the same id")

    @property
    def shape(self) -> tuple[int, int]:
        return self.height, self.width


@_strict_keys
@dataclass(frozen=True)
class Project:
    """What the images of an output folder share, and the path from it to the last one shown."""

    classes: tuple[LabelClass, ...] = ()
    last_image: str = ""


_FORMATS = {Annotation: "segcrf hints", Project: "segcrf project"}
# Version 2 of the hints only adds keys: `content`, and a layer's `snap`, `main` and `model`.
_VERSIONS = {Annotation: 2, Project: 1}


def read_hints(path: PathLike) -> Annotation:
    """Read a hints file, or say what is wrong with it."""
    return _read(path, Annotation)


def read_project(path: PathLike) -> Project:
    """Read the file that the images of an output folder share."""
    return _read(path, Project)


def write_record(path: PathLike, record: Annotation | Project) -> None:
    """Write either file whole or not at all, and wait until it is on the disk."""
    kind: Any = type(record)
    fields = {"format": _FORMATS[kind], "version": _VERSIONS[kind]}
    fields |= _adapter(kind).dump_python(record)
    with replacing(path) as draft, draft.open("w", encoding="ascii") as file:
        file.write("{\n" + ",\n".join(map(_lines, fields.items())) + "\n}\n")
        file.flush()
        os.fsync(file.fileno())


def validated(kind: Any, value: Any, name: str = "") -> Any:
    """Return plain JSON values as a `kind` of this module. An error names the field at fault."""
    try:
        return _adapter(kind).validate_python(value)
    except ValidationError as error:
        fault = error.errors()[0]
        place = ".".join(str(part) for part in (name, *fault["loc"]) if part != "")
        reason = fault["msg"].removeprefix("Value error, ")
        if fault["type"] == "unexpected_keyword_argument":
            reason = "no such key"
        raise InputError(f"{place}: {reason}" if place else reason) from None


def _read(path: PathLike, kind: type[_Record]) -> _Record:
    with reading(path, f"a {_FORMATS[kind]} file") as file:
        fields = json_of(file.read_bytes())
        if not isinstance(fields, dict) or fields.pop("format", None) != _FORMATS[kind]:
            raise InputError(f'not a file of segcrf paint: its "format" must be "{_FORMATS[kind]}"')
        version = validated(_Count, fields.pop("version", None), "version")
        if version > (newest := _VERSIONS[kind]):
            raise InputError(
                f"it has format version {version}, and this segcrf reads up to {newest}: upgrade"
            )
        return validated(kind, fields)


def _lines(member: tuple[str, Any]) -> str:
    """Give each class and layer one line, where ``indent`` would give each number one."""
    key, value = member
    if isinstance(value, tuple) and value and key != "content":
        return f'  "{key}": [\n' + ",\n".join(f"    {json.dumps(each)}" for each in value) + "\n  ]"
    return f'  "{key}": {json.dumps(value)}'


@cache
def _adapter(kind: Any) -> TypeAdapter:
    return TypeAdapter(kind)
