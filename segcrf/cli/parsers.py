"""How the options that are no plain number or word are read, by their keyword."""

import math
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Any

import segcrf
from segcrf.base.errors import InputError, about
from segcrf.cli.options import usage_error
from segcrf.io.folders import find_files
from segcrf.io.units import parse_spacing

_NETWORK_ALONE = "default"


def _listed(text: str) -> list[str]:
    """Split numbers that stand apart by commas or spaces, in brackets or not."""
    return text.strip("()[] ").replace(",", " ").split()


def _axis(text: str) -> int | str | None:
    try:
        return {"none": None, "auto": "auto"}[text.lower()] if text.isalpha() else int(text)
    except (KeyError, ValueError):
        raise usage_error(f"it takes the number of an axis, or none; got {text!r}") from None


def _box(text: str) -> tuple[int, ...]:
    order = "X0,Y0,X1,Y1: left, top, right, bottom; in a volume X0,Y0,Z0,X1,Y1,Z1"
    if text.lower().endswith(".csv"):
        raise usage_error("it takes one box: give a file of boxes to segment --hints")
    with suppress(ValueError):
        box = tuple(map(int, _listed(text)))
        if len(box) in (4, 6):
            if any(stop <= start for start, stop in zip(box, box[len(box) // 2 :], strict=False)):
                raise usage_error(f"{text} is empty or reversed: the order is {order}")
            return box
    raise usage_error(f"it takes four whole numbers or six, {order}; got {text!r}")


def _point(text: str) -> tuple[int, ...]:
    with suppress(ValueError, OverflowError):
        numbers = tuple(math.floor(float(number)) for number in _listed(text))
        if len(numbers) == 2:
            return *numbers, 1
        if len(numbers) in (3, 4) and numbers[-1] in (1, 2):
            return numbers
    raise usage_error(
        "it takes X,Y,ID, or X,Y,Z,ID in a volume, where ID is 1 on the object and "
        f"2 off it; got {text!r}"
    )


def _channels(text: str) -> tuple[int, ...]:
    with suppress(ValueError):
        return tuple(map(int, _listed(text)))
    raise usage_error(f"it takes whole numbers, as in 0,2; got {text!r}")


def _spacing(text: str) -> tuple[float, ...] | str:
    """Sizes with a unit stay text, which `Placement.on_grid` reads."""
    with suppress(ValueError):
        sizes, unit = parse_spacing(",".join(_listed(text)))
        if len(sizes) in (2, 3) and all(size > 0 for size in sizes):
            return text if unit else sizes
    raise usage_error(
        f"it takes sizes above 0 as Y,X or Z,Y,X, then a unit such as um; got {text!r}"
    )


def _network(text: str) -> bool | str | Path:
    """A folder is a path, so that --skip-existing goes by what it holds."""
    if not text:
        raise usage_error("the name is empty: give a model's name or folder, or nothing")
    return text == _NETWORK_ALONE or (Path(text).absolute() if Path(text).is_dir() else text)


def with_network_named(arguments: Sequence[str]) -> list[str]:
    """Give a --network that stands alone its value, since typer has no optional values."""

    def is_model(word: str) -> bool:
        if word.startswith("-"):
            return False
        is_image = word and any(map(os.path.isfile, find_files([word])))
        return not is_image or os.path.exists(os.path.join(word, "config.json"))

    return [
        f"--network={_NETWORK_ALONE}" if word == "--network" and not is_model(following) else word
        for word, following in pairwise([*arguments, "--"])
    ]


def _pairwise_table(path: Path) -> Any:
    from segcrf.energy.pairwise import Table
    from segcrf.io.scores import read_matrix

    matrix = read_matrix(path)
    try:
        return Table(matrix).matrix
    except InputError as error:
        raise about(path, error) from error


# A file for all inputs, or a folder of files that are paired with them by name.
PAIRED = ("scribbles", "image", "reference", "mask", "hints")
# A file that is read once, for the request.
LOADERS: dict[str, Callable[[Path], Any]] = {
    "model": lambda path: segcrf.Model.load(path),
    "pairwise": _pairwise_table,
}
PARSERS: dict[str, Callable[[str], Any]] = {
    "box": _box,
    "points": _point,
    "channels": _channels,
    "spacing": _spacing,
    "channel_axis": _axis,
    "class_axis": _axis,
    "network": _network,
    "background": lambda text: Path(text).absolute() if os.path.isfile(text) else text,
    **dict.fromkeys([*PAIRED, *LOADERS], Path),
}
