"""The options of the command itself, and wrong usage, which is found before any file is written."""

import math
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, TypeAlias

import typer

from segcrf.base.errors import InputError, message_of
from segcrf.base.options import option
from segcrf.batch.options import Importing
from segcrf.cli.terminal import as_options, flag

Images: TypeAlias = Annotated[
    list[str],
    typer.Argument(metavar="IMAGE", help="Files, folders or patterns.", show_default=False),
]


@dataclass(frozen=True, kw_only=True)
class Output:
    """Where results go."""

    out: Path = option("The folder for the outputs.", Path("segcrf-out"), metavar="DIR")
    report: bool = option("Also write an HTML page, and a contact sheet for a batch.", False)
    skip_existing: bool = option("Skip what the same input and options made before.", False)
    json: bool = option("Print one JSON object a line per input.", False)


def usage_error(message: str) -> typer.BadParameter:
    """Return the error that ends a command with status 2."""
    return typer.BadParameter(message)


@contextmanager
def as_usage_errors() -> Iterator[None]:
    """Run a task's own checks of its keywords, and report what they refuse as wrong usage."""
    try:
        yield
    except InputError as error:
        if isinstance(error, ImportError):  # a missing extra is no slip of the user's
            raise
        raise usage_error(as_options(message_of(error))) from error


def require_amount(value: float | None, name: str) -> None:
    """Refuse a number that is negative or not finite, for an option that no request checks."""
    if value is not None and not 0 <= value < math.inf:
        raise usage_error(f"{flag(name)} must be a finite number, at least 0; got {value}")


def refuse_with(option: str, given: Iterable[str], *unfit: str) -> None:
    """Refuse those of the `unfit` keywords that were `given`: they can't apply with `option`."""
    for name in given:
        if name in unfit:
            raise usage_error(f"{flag(name)} can't be used with {option}")


def refuse_unused(importing: Importing, annotations: Mapping[str, Any]) -> None:
    """Refuse the options that the `annotations` of no role have any use for."""
    formats = {role: each.format for role, each in annotations.items()}
    if importing.class_property is not None and "GeoJSON" not in formats.values():
        raise usage_error("--class-property applies only to GeoJSON")
    if importing.snap and formats.get("hints", "CSV") == "CSV":
        raise usage_error("--snap applies only to polygons from --hints")
    if importing.sparse is not None and not formats:
        raise usage_error("--sparse applies only to annotations: for label images, give --ignore")


def refuse_to_overwrite(target: Path, option: str, inputs: Iterable[Path]) -> None:
    """Refuse an output that the user named, if it is one of the `inputs` or a folder."""
    if target.is_dir():
        raise usage_error(f"{option} takes the name of a file, but {target} is a folder")
    if target.exists() and any(path.exists() and path.samefile(target) for path in inputs):
        raise usage_error(f"{option} {target} would overwrite an input")
