"""The options that commands share. Each has the name of its Python keyword.

A group checks its values when it is made, so that wrong usage ends before any file is touched.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, TypeAlias

import typer
from typer import Argument, Option

from segcrf.base.errors import InputError
from segcrf.cli.terminal import explain

Images: TypeAlias = Annotated[
    list[str], Argument(metavar="IMAGE", help="Files, folders or patterns.", show_default=False)
]
Json: TypeAlias = Annotated[bool, Option("--json", help="Print one JSON object a line per input.")]
Out: TypeAlias = Annotated[Path, Option(metavar="DIR", help="The folder for the outputs.")]
Seed: TypeAlias = Annotated[int, Option(min=0, metavar="N", help="Seeds the sampling of pixels.")]
Uncertainty: TypeAlias = Annotated[
    bool, Option("--uncertainty", help="Also draw where the labelling is in doubt.")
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
        raise usage_error(explain(error)) from error


def refuse_with(option: str, **others: object) -> None:
    """Refuse those of the `others` that were given, since they can't apply with `option`."""
    for name, value in others.items():
        if value is not None and value is not False:
            raise usage_error(f"--{name.replace('_', '-')} can't be used with {option}")


def parse_axis(text: str, option: str) -> int | None:
    """Return the axis that `text` names, or None for "none"."""
    if text.lower() == "none":
        return None
    try:
        return int(text)
    except ValueError:
        raise usage_error(f"{option} takes the number of an axis, or none; got {text!r}") from None


def parse_box(text: str) -> tuple[int, int, int, int]:
    """Return the box that `text` gives as left, top, right, bottom."""
    order = "X0,Y0,X1,Y1: left, top, right, bottom"
    try:
        left, top, right, bottom = map(int, _listed(text))
    except ValueError:
        raise usage_error(f"--box takes four whole numbers, {order}; got {text!r}") from None
    if right <= left or bottom <= top:
        raise usage_error(f"--box {text} is empty or reversed: the order is {order}")
    return left, top, right, bottom


def _listed(text: str) -> list[str]:
    return text.strip("()[] ").replace(",", " ").split()


@dataclass(frozen=True)
class Hints:
    """What tells `segment` and `compare` the classes."""

    classes: Annotated[
        int | None, Option(min=1, metavar="K", help="The number of classes; by default chosen.")
    ] = None
    box: Annotated[
        str | None,
        Option(
            metavar="X0,Y0,X1,Y1", help="Cut out the object in this box: left,top,right,bottom."
        ),
    ] = None
    scribbles: Annotated[
        Path | None, paired_option("Strokes, one colour or id a class; they also correct a box.")
    ] = None
    model: Annotated[
        Path | None, Option(metavar="FILE", help="Classes from train or --save-model.")
    ] = None
    seed: Seed = 0

    def __post_init__(self) -> None:
        if self.classes is not None:
            refuse_with("--classes", box=self.box, scribbles=self.scribbles, model=self.model)
        if self.model is not None:
            refuse_with("--model", box=self.box, scribbles=self.scribbles)
        if self.box is not None:
            parse_box(self.box)

    @property
    def corners(self) -> tuple[int, int, int, int] | None:
        return None if self.box is None else parse_box(self.box)


@dataclass(frozen=True)
class Reading:
    """How to take the pixels of an input."""

    mask: Annotated[Path | None, paired_option("Leave out the pixels where this is 0.")] = None
    nodata: Annotated[
        float | None, Option(metavar="VALUE", help="Leave out the pixels with this value.")
    ] = None
    spacing: Annotated[
        str | None,
        Option(metavar="[Z,]Y,X", help="The pixel size along each axis; by default the file's."),
    ] = None
    channel_axis: Annotated[
        str,
        Option(metavar="AXIS", help="The stored axis with the channels, or none for a volume."),
    ] = "auto"

    def __post_init__(self) -> None:
        _ = self.axis, self.sizes

    @property
    def axis(self) -> int | Literal["auto"] | None:
        is_auto = self.channel_axis == "auto"
        return "auto" if is_auto else parse_axis(self.channel_axis, "--channel-axis")

    @property
    def sizes(self) -> tuple[float, ...] | None:
        if self.spacing is None:
            return None
        try:
            sizes = tuple(map(float, _listed(self.spacing)))
        except ValueError:
            sizes = ()
        if len(sizes) not in (2, 3) or not all(0 < size < math.inf for size in sizes):
            raise usage_error(
                f"--spacing takes sizes above 0 as Y,X or Z,Y,X; got {self.spacing!r}"
            )
        return sizes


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
        bool, Option("--skip-existing", help="Skip the inputs whose outputs are all there.")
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
