"""Reading COCO, labelme and YOLO: which entries a file has, and how each is drawn."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from segcrf.base.errors import InputError, warn
from segcrf.base.windows import Shape, Window
from segcrf.imaging.polygons import polygon_area, polygon_window
from segcrf.io.annotations.drawings import (
    Drawing,
    Entry,
    Label,
    box_layer,
    label_of,
    line_layer,
    member,
    points_of,
    polygon_layer,
)
from segcrf.io.annotations.features import read_features
from segcrf.io.annotations.hints_file import Layer
from segcrf.io.annotations.outlines import polygons
from segcrf.io.formats.reading import json_of, reading, text_of
from segcrf.io.placement import Placement

_CLASS_LISTS = ("classes.txt", "obj.names", "labels.txt")
_YOLO_LINE = re.compile(r"^\s*\d+(\.0*)?(\s+[-+.\de]+){4,}\s*$", re.MULTILINE | re.IGNORECASE)
_CIRCLE = np.exp(2j * np.pi * np.arange(64) / 64)


def read_json(file: Path, class_property: str | None) -> list[Drawing]:
    """Return a drawing for each image of a file, or none if it is JSON of another kind."""
    with reading(file, "annotations"):
        match content := json_of(text_of(file)):
            case {"images": list(), "annotations": list()}:
                return _coco(file, content)
            case {"shapes": list()}:
                return [_labelme(file, content)]
            case {"type": "FeatureCollection", "features": list(features)}:
                return [read_features(file, features, content.get("crs"), class_property)]
            case {"type": "Feature"} | [{"type": "Feature"}, *_]:
                features = content if isinstance(content, list) else [content]
                return [read_features(file, features, None, class_property)]
    return []


def listed_names(folder: Path) -> dict[Label, str]:
    """Return the names from a data.yaml or a classes.txt, in a `folder` of labels or above it."""
    import yaml

    for place in (folder, *folder.absolute().parents[:2]):
        for file in (*sorted(place.glob("*.y*ml")), *(place / name for name in _CLASS_LISTS)):
            if not file.is_file() or not file.stat().st_size:
                continue
            with reading(file, "a list of classes"):
                if file.name in _CLASS_LISTS:
                    return dict(enumerate(map(str.strip, text_of(file).strip().splitlines())))
                if re.search(r"^names\s*:", text := text_of(file), re.MULTILINE):
                    if "kpt_shape" in text:  # they would be taken for the corners of polygons
                        raise InputError("these labels are key points, not boxes or polygons")
                    names = yaml.load(text, yaml.BaseLoader)["names"]  # so that "no" stays a name
                    pairs = names.items() if isinstance(names, dict) else enumerate(names)
                    return {int(number): str(name) for number, name in pairs}
    return {}


def _size(height: Any, width: Any) -> Shape | None:
    sides = label_of(height), label_of(width)
    return (int(height), int(width)) if all(isinstance(n, int) and n for n in sides) else None


def _coco(file: Path, content: Mapping[str, Any]) -> list[Drawing]:
    entries = defaultdict(list)
    for index, each in enumerate(content["annotations"]):
        id_, raw = member(each, "id"), [member(each, "segmentation"), member(each, "bbox")]
        place = f"annotations[{index}]" if id_ is None else f"annotation {id_}"
        entry = Entry(place, label_of(member(each, "category_id")), raw)
        entries[label_of(member(each, "image_id"))].append(entry)
    categories = (each for each in content.get("categories") or () if member(each, "name"))
    names = {label_of(each.get("id")): str(each["name"]) for each in categories}
    images = [each for each in content["images"] if member(each, "file_name")]
    ids = [label_of(each.get("id")) for each in images]
    if len(set(ids)) < len(ids):
        raise InputError("two of its images have the same id, so their annotations are mixed")
    if strays := [entry.place for id_ in entries.keys() - ids for entry in entries[id_]]:
        warn(f"{file}: {len(strays):,} annotations are of no listed image, such as {strays[0]}")
    sizes = (_size(each.get("height"), each.get("width")) for each in images)
    return [
        Drawing(file, "COCO", str(each["file_name"]), entries[id_], _draw_coco, size, names)
        for each, id_, size in zip(images, ids, sizes, strict=True)
    ]


def _draw_coco(raw: list[Any], shape: Shape, _: Placement) -> Iterator[Layer]:
    segmentation, box = raw
    if isinstance(segmentation, dict):
        return _traced(*_decoded(segmentation, shape), shape)
    parts = segmentation or []
    parts = [each for each in (parts if parts and isinstance(parts[0], list) else [parts]) if each]
    if not parts:
        if np.shape(box) != (4,):
            raise InputError("it needs a segmentation, or a bbox of four numbers")
        corner, size = points_of(box)
        return box_layer(np.array([corner, corner + size.clip(0)]), shape)
    # Beside a true polygon, COCO's own files have specks of one or two points.
    rings = [points_of(each, 3) for each in [p for p in parts if np.size(p) > 4] or parts]
    if len(rings) > 1:
        window = polygon_window(np.vstack(rings), shape)
        covers = sum(polygon_area(ring, window).astype(np.int32) for ring in rings)
        if np.max(covers, initial=0) > 1:  # an object is their union, and overlaps would cancel
            return _traced(np.greater(covers, 0), window, shape)
    return polygon_layer(rings, shape)


def _decoded(lengths: Mapping[str, Any], shape: Shape) -> tuple[np.ndarray, Window]:
    """Return the columns that COCO's run lengths cover, and where they lie."""
    counts, height = lengths["counts"], shape[0]
    ends = np.cumsum(_unpacked(counts) if isinstance(counts, str) else counts, dtype=np.int64)
    if tuple(lengths["size"]) != shape or ends[-1] != height * shape[1]:
        raise InputError("its run lengths don't add up to the size of the image")
    ends = ends[: len(ends) // 2 * 2]  # without the last run of 0
    left, right = (ends[0] // height, -(-ends[-1] // height)) if len(ends) else (0, 0)
    runs = np.diff(ends, prepend=left * height, append=right * height)
    columns = np.repeat(np.arange(len(runs)) % 2 == 1, runs).reshape(-1, height)
    return columns.T, (slice(0, height), slice(int(left), int(right)))


def _unpacked(text: str) -> list[int]:
    """A letter has five bits of a signed number: a length, less that of the run two before."""
    counts: list[int] = []
    value = shift = 0
    for code in (ord(letter) - 48 for letter in text):
        value, shift = value | (code & 31) << shift, shift + 5
        if not code & 32:
            value -= bool(code & 16) << shift
            counts.append(value + (counts[-2] if len(counts) > 2 else 0))
            value = shift = 0
    return counts


def _traced(mask: np.ndarray, window: Window, shape: Shape) -> Iterator[Layer]:
    pieces = polygons(mask, window) if mask.any() else []
    return polygon_layer([ring for piece in pieces for ring in piece], shape)


def _labelme(file: Path, content: Mapping[str, Any]) -> Drawing:
    """Shapes of one label and one group are the parts of one object."""
    objects: dict[Any, Entry] = {}
    for number, each in enumerate(content["shapes"], 1):
        label, group = label_of(member(each, "label")), label_of(member(each, "group_id"))
        is_part = group is not None and each.get("shape_type") in (None, "polygon")
        key = (label, group) if is_part else number
        objects.setdefault(key, Entry(f"shape {number}", label, [])).raw.append(each)
    size = _size(content.get("imageHeight"), content.get("imageWidth"))
    picture = str(file.absolute().with_suffix(""))  # its "imagePath" goes stale on renaming
    return Drawing(file, "labelme", picture, [*objects.values()], _draw_labelme, size)


def _draw_labelme(parts: list[Any], shape: Shape, placement: Placement) -> Iterator[Layer]:
    kind, points = parts[0].get("shape_type") or "polygon", points_of(parts[0]["points"])
    if kind in ("polygon", "oriented_rectangle"):
        rings = [points_of(each["points"], 3).tolist() for each in parts]
        return _draw_coco([rings, None], shape, placement)
    if kind == "rectangle":
        return box_layer(points, shape)
    if kind == "circle":
        rim = complex(*points[0]) + np.hypot(*(points[1] - points[0])) * _CIRCLE
        return polygon_layer([np.column_stack([rim.real, rim.imag])], shape)
    if kind in ("point", "line", "linestrip"):
        return line_layer(points, shape)
    if kind == "mask":
        from base64 import b64decode

        from imagecodecs import png_decode

        mask, (x, y) = png_decode(b64decode(parts[0]["mask"])) > 0, points[0].astype(int)
        return _traced(mask, (slice(y, y + len(mask)), slice(x, x + mask.shape[1])), shape)
    raise InputError(f"a shape of the type {kind!r} can't be read")


def is_yolo(file: Path) -> bool:
    """Whether a text file has a line of a class and its numbers."""
    return file.is_file() and bool(_YOLO_LINE.search(text_of(file)))


def read_yolo(file: Path) -> Drawing:
    lines = (line.partition("#")[0].split() for line in text_of(file).splitlines())
    entries = [Entry(f"line {n}", label_of(w[0]), w) for n, w in enumerate(lines, 1) if w]
    # A malformed line must not add a class to the other images.
    entries = [e if isinstance(e.label, int) else e._replace(label=None) for e in entries]
    # Its pictures lie in a folder of the same path, with "images" for "labels".
    parts = file.absolute().with_suffix("").parts
    picture = str(Path(*("images" if part == "labels" else part for part in parts)))
    return Drawing(file, "YOLO", picture, entries, _draw_yolo)


def _draw_yolo(words: list[str], shape: Shape, _: Placement) -> Iterator[Layer]:
    if len(words) < 5 or not isinstance(label_of(words[0]), int):
        raise InputError("it needs a class's number, then a box's x y width height, or corners")
    shares = points_of(words[1 : len(words) - 1 + len(words) % 2])  # a last odd one is a confidence
    if shares.max() > 1.5 or shares.min() < -0.5:
        raise InputError("its numbers must be shares of the image's size, from 0 to 1")
    points = shares * shape[::-1]
    if len(points) > 2:
        return polygon_layer([points], shape)
    return box_layer(points[0] + np.outer([-0.5, 0.5], points[1].clip(0)), shape)
