"""What `objects` is asked for."""

from collections.abc import Sequence
from dataclasses import dataclass

from segcrf.base.errors import InputError, keyword
from segcrf.base.options import option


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

    def __post_init__(self) -> None:
        from segcrf.base.checks import finite_number, whole_number

        if self.min_size is not None:
            whole_number(self.min_size, "min_size")
        if self.split_size is not None:
            finite_number(self.split_size, "split_size", positive=True)
            if not self.split:
                raise InputError(
                    f"{keyword('split_size')} applies only with {keyword('split', True)}"
                )
