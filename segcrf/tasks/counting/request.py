"""What `objects` is asked for."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias, get_args

from segcrf.base.errors import InputError, keyword
from segcrf.base.options import option

Stain: TypeAlias = Literal["membrane", "cytoplasm"]


@dataclass(frozen=True, kw_only=True)
class ObjectsRequest:
    """The keywords of `objects` that hold for any labels. Checked on creation."""

    split: bool = option("With --objects: part round objects that touch.", False)
    split_size: float | None = option(
        "With --split: an object's width; by default measured.", metavar="PIXELS"
    )
    min_size: int | None = option("With --objects: leave out smaller ones.", metavar="PIXELS")
    object_classes: Sequence[int] | None = option(
        "With --objects: a class to count, not all but the background; repeatable.", metavar="ID"
    )
    instances: bool = option("With --objects: each label is one object, and keeps its id.", False)
    cells: int | None = option(
        "With --objects: grow a cell round each, in this channel's stain.", metavar="CHANNEL"
    )
    cell_stain: Stain | None = option("With --cells: what is stained; by default guessed.")
    cell_distance: float | None = option(
        "With --objects: grow each cell at most this far.", metavar="PIXELS"
    )

    def __post_init__(self) -> None:
        from segcrf.base.checks import finite_number, one_of, whole_number

        if self.min_size is not None:
            whole_number(self.min_size, "min_size")
        if self.cells is not None:
            whole_number(self.cells, "cells")
        if self.cell_distance is not None:
            finite_number(self.cell_distance, "cell_distance", positive=True)
        if self.cell_stain is not None:
            one_of(self.cell_stain, "cell_stain", get_args(Stain))
            if self.cells is None:
                raise InputError(f"{keyword('cell_stain')} applies only with {keyword('cells')}")
        if self.split_size is not None:
            finite_number(self.split_size, "split_size", positive=True)
            if not self.split:
                raise InputError(
                    f"{keyword('split_size')} applies only with {keyword('split', True)}"
                )
        if self.instances and (self.split or self.object_classes is not None):
            other = keyword("split", True) if self.split else keyword("object_classes")
            raise InputError(
                f"{keyword('instances', True)} keeps objects as they are: leave out {other}"
            )
