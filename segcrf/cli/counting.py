"""The options with which ``segment`` and ``refine`` go on to count and measure objects."""

from dataclasses import dataclass
from typing import Annotated

from typer import Option

from segcrf.cli.options import as_usage_errors, usage_error
from segcrf.cli.terminal import flag


@dataclass(frozen=True)
class Counting:
    """Whether to write objects, and the keywords of `objects`."""

    objects: Annotated[
        bool, Option("--objects", help="Also write the objects' ids, table and outlines.")
    ] = False
    split: Annotated[
        bool, Option("--split", help="With --objects: part round objects that touch.")
    ] = False
    split_size: Annotated[
        float | None,
        Option(metavar="PIXELS", help="With --split: an object's width; by default measured."),
    ] = None
    min_size: Annotated[
        int | None, Option(min=0, metavar="PIXELS", help="With --objects: leave out smaller ones.")
    ] = None
    object_classes: Annotated[
        list[int] | None,
        Option(metavar="ID", help="With --objects: a class to count, not all but 0; repeatable."),
    ] = None

    def __post_init__(self) -> None:
        given = [
            name for name, value in vars(self).items() if value is not None and value is not False
        ]
        if given and not self.objects:
            raise usage_error(f"{flag(given[0])} needs --objects")
        if self.objects:
            from segcrf.tasks.counting.objects import check_object_options

            with as_usage_errors():
                check_object_options(self.split, self.min_size, self.split_size)
