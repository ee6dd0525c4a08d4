"""The options that commands share. Each has the name of its Python keyword.

Values are parsed and checked before a command starts, so that wrong usage touches no file. An
option with a parser is annotated as Any, since typer would take a tuple for several arguments.
"""

import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, TypeAlias

import typer
from typer import Argument, Option

from segcrf.base.errors import InputError, message_of
from segcrf.cli.terminal import as_options, flag

Images: TypeAlias = Annotated[
    list[str], Argument(metavar="IMAGE", help="Files, folders or patterns.", show_default=False)
]
Json: TypeAlias = Annotated[bool, Option("--json", help="Print one JSON object a line per input.")]
Out: TypeAlias = Annotated[Path, Option(metavar="DIR", help="The folder for the outputs.")]
Seed: TypeAlias = Annotated[int, Option(min=0, metavar="N", help="Seeds the sampling of pixels.")]
Uncertainty: TypeAlias = Annotated[
    bool, Option("--uncertainty", help="Also draw where the labelling is in doubt.")
]
Palette: TypeAlias = Annotated[
    bool, Option(help="Give label files colours, or leave them plain grey, for training code.")
]
Ignore: TypeAlias = Annotated[
    list[int] | None, Option(metavar="VALUE", help="A label that counts for nothing; repeatable.")
]
DEFAULT_OUT = Path("segcrf-out")


def amount_option(help: str, metavar: str = "NUMBER") -> Any:
    """Return an option for a finite number that is not negative."""

    def checked(value: float | None) -> float | None:
        if value is not None and not 0 <= value < math.inf:
            raise typer.BadParameter(f"it must be a finite number, at least 0; got {value}")
        return value

    return Option(metavar=metavar, help=help, callback=checked)


def paired_option(help: str) -> Any:
    """Return an option for a file that goes with each input."""
    return Option(metavar="FILE_OR_FOLDER", help=f"{help} A folder is paired by name.")


def usage_error(message: str) -> typer.BadParameter:
    """Return the error that ends a command with status 2."""
    return typer.BadParameter(message)


@contextmanager
def as_usage_errors() -> Iterator[None]:
    """Run a task's own checks of its keywords, and report what they refuse as wrong usage."""
    try:
        yield
    except InputError as error:
        raise usage_error(as_options(message_of(error))) from error


def refuse_with(option: str, **others: object) -> None:
    """Refuse those of the `others` that were given, since they can't apply with `option`."""
    for name, value in others.items():
        if value is not None and value is not False:
            raise usage_error(f"{flag(name)} can't be used with {option}")


def refuse_to_overwrite(target: Path, option: str, inputs: Iterable[Path]) -> None:
    """Refuse an output that the user named, if it is one of the `inputs` or a folder."""
    if target.is_dir():
        raise usage_error(f"{option} takes the name of a file, but {target} is a folder")
    if target.exists() and any(path.exists() and path.samefile(target) for path in inputs):
        raise usage_error(f"{option} {target} would overwrite an input")


def axis_option(help: str) -> Any:
    """Return an option for the number of an axis, None or "auto"."""
    return Option(metavar="AXIS", parser=_axis, help=help)


def box_option(help: str) -> Any:
    """Return an option for (left, top, right, bottom)."""
    return Option(metavar="X0,Y0,X1,Y1", parser=_box, help=help)


def _axis(text: str) -> int | str | None:
    try:
        return {"none": None, "auto": "auto"}[text.lower()] if text.isalpha() else int(text)
    except (KeyError, ValueError):
        raise usage_error(f"it takes the number of an axis, or none; got {text!r}") from None


def _box(text: str) -> tuple[int, int, int, int]:
    order = "X0,Y0,X1,Y1: left, top, right, bottom"
    if text.lower().endswith(".csv"):
        raise usage_error("it takes one box: give a file of boxes to segment --hints")
    try:
        left, top, right, bottom = map(int, listed(text))
    except ValueError:
        raise usage_error(f"it takes four whole numbers, {order}; got {text!r}") from None
    if right <= left or bottom <= top:
        raise usage_error(f"{text} is empty or reversed: the order is {order}")
    return left, top, right, bottom


def _spacing(text: str) -> tuple[float, ...]:
    with suppress(ValueError):
        sizes = tuple(map(float, listed(text)))
        if len(sizes) in (2, 3) and all(size > 0 for size in sizes):
            return sizes
    raise usage_error(f"it takes sizes above 0 as Y,X or Z,Y,X; got {text!r}")


def listed(text: str) -> list[str]:
    """Split numbers that stand apart by commas or spaces, in brackets or not."""
    return text.strip("()[] ").replace(",", " ").split()


@dataclass(frozen=True)
class Reading:
    """How to take the pixels of an input."""

    mask: Annotated[Path | None, paired_option("Leave out the pixels where this is 0.")] = None
    nodata: Annotated[
        float | None, Option(metavar="VALUE", help="Leave out the pixels with this value.")
    ] = None
    spacing: Annotated[
        Any,
        Option(
            metavar="[Z,]Y,X",
            parser=_spacing,
            help="The pixel size; by default the file's. A Z of inf keeps slices apart.",
        ),
    ] = None
    channel_axis: Annotated[
        Any, axis_option("The stored axis with the channels, or none for a volume.")
    ] = "auto"


@dataclass(frozen=True)
class Limits:
    """The energy's strength of smoothing, and how long any solver may work on it."""

    smoothness: Annotated[
        float | None, amount_option("The strength of smoothing; by default chosen from the data.")
    ] = None
    max_iter: Annotated[
        int | None, Option(min=1, metavar="N", help="Stop the solver after this many iterations.")
    ] = None
    time_limit: Annotated[
        float | None, amount_option("Stop the solver after this long.", "SECONDS")
    ] = None
    maxflow: Annotated[
        Literal["grid", "pymaxflow"] | None, Option(help="The max-flow behind graph cuts.")
    ] = None


@dataclass(frozen=True)
class Solving(Limits):
    """The keywords that all tasks take for their solver."""

    solver: Annotated[
        str, Option(metavar="NAME", help="graphcut, expansion, swap, icm, bp, trws or exact.")
    ] = "graphcut"
    certify: Annotated[
        bool, Option("--certify", help="Prove how near the optimum the answer is.")
    ] = False

    def __post_init__(self) -> None:
        from segcrf.solvers.solve import check_options

        with as_usage_errors():
            check_options(self.solver, self.max_iter, self.time_limit, self.maxflow)


@dataclass(frozen=True)
class Output:
    """Where results go."""

    out: Out = DEFAULT_OUT
    report: Annotated[
        bool, Option("--report", help="Also write an HTML page, and a contact sheet for a batch.")
    ] = False
    skip_existing: Annotated[
        bool, Option("--skip-existing", help="Skip what the same input and options made before.")
    ] = False
    json: Json = False


@dataclass(frozen=True)
class Tiling:
    """Work on Dask."""

    tile: Annotated[
        int | None,
        Option(min=1, metavar="N", help="Work in tiles of this side, for data larger than memory."),
    ] = None
    scheduler: Annotated[
        str | None,
        Option(metavar="ADDRESS", help="Run the tiles, or the batch, on this Dask cluster."),
    ] = None
    zarr: Annotated[bool, Option("--zarr", help="With --tile: write Zarr, not TIFF.")] = False

    def __post_init__(self) -> None:
        if self.zarr and self.tile is None:
            raise usage_error("--zarr needs --tile")
