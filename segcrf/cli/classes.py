"""The options that tell ``segment`` and ``compare`` what to look for."""

import math
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Option

import segcrf
from segcrf.cli.network import Network
from segcrf.cli.options import (
    Seed,
    as_usage_errors,
    box_option,
    listed,
    paired_option,
    refuse_with,
    usage_error,
)
from segcrf.cli.terminal import flag


def _point(text: str) -> tuple[int, ...]:
    with suppress(ValueError, OverflowError):
        numbers = tuple(math.floor(float(number)) for number in listed(text))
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
        return tuple(map(int, listed(text)))
    raise usage_error(f"it takes whole numbers, as in 0,2; got {text!r}")


@dataclass(frozen=True)
class Classes:
    """Where `segment` and `compare` get their classes from."""

    find: Annotated[
        Literal["foreground", "tones", "regions"] | None,
        Option(
            help="With no hints: ink, cells or a product as 1 on 0; flat tones; or a photo's "
            "regions. By default chosen.",
        ),
    ] = None
    subject: Annotated[
        Literal["ink", "blobs", "product"] | None,
        Option(help="What the foreground is; by default guessed."),
    ] = None
    polarity: Annotated[
        Literal["light", "dark", "both"] | None,
        Option(help="The foreground against its ground; by default guessed."),
    ] = None
    object_size: Annotated[
        float | None,
        Option(metavar="PIXELS", help="The width of an object or stroke; by default measured."),
    ] = None
    classes: Annotated[
        int | None, Option(min=1, metavar="K", help="The number of classes; by default chosen.")
    ] = None
    box: Annotated[Any, box_option("Cut out the object in this box: left,top,right,bottom.")] = None
    points: Annotated[
        list[Any] | None,
        Option(
            "--point",
            metavar="X,Y[,ID]",
            parser=_point,
            help="A click on the object, or with the ID 2 off it; repeatable.",
        ),
    ] = None
    scribbles: Annotated[
        Path | None, paired_option("Strokes, one colour or id a class; they also correct a box.")
    ] = None
    network: Network = None
    model: Annotated[
        Path | None, Option(metavar="FILE", help="Classes from train or --save-model.")
    ] = None
    channels: Annotated[
        Any, Option(metavar="C,...", parser=_channels, help="Look only at these, numbered from 0.")
    ] = None
    seed: Seed = 0

    def __post_init__(self) -> None:
        for name, value in self.unhinted.items():
            if value is not None:
                refuse_with(flag(name), box=self.box, points=self.points, scribbles=self.scribbles)
        if self.model is not None:
            refuse_with("--model", classes=self.classes, **self.sought)

    @property
    def sought(self) -> dict[str, Any]:
        """The options that describe an image with no hints."""
        return {name: vars(self)[name] for name in ("find", "subject", "polarity", "object_size")}

    @property
    def unhinted(self) -> dict[str, Any]:
        """The options that no hints can go with."""
        return {"classes": self.classes, "model": self.model, **self.sought}

    @property
    def has_hints(self) -> bool:
        return bool(self.box or self.points or self.scribbles)

    def keywords(self, has_own_hints: bool = False) -> dict[str, Any]:
        """Return the keywords of `segment`, with the model loaded. Refuse what can't apply."""
        from segcrf.tasks.segmenting.network import network_name
        from segcrf.tasks.segmenting.request import SegmentRequest

        with as_usage_errors():
            SegmentRequest(**self.sought, classes=self.classes)
        if self.network and not (self.has_hints or has_own_hints):
            raise usage_error("--network needs hints: add --box, --point, --scribbles or --hints")
        network_name(self.network)  # a missing extra is told once, not for each input
        return vars(self) | {"model": self.model and segcrf.Model.load(self.model)}
