"""One input of a batch, and what became of it."""

import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from segcrf.base.errors import Message
from segcrf.base.memory import memory_limit
from segcrf.base.threads import thread_count
from segcrf.batch.options import Importing, Reading, Tiling, Writing
from segcrf.io.folders import name_of
from segcrf.io.outputs.publisher import Outputs

if TYPE_CHECKING:
    from segcrf.io.annotations.drawings import Drawing

# What the hungriest ordinary job needs for a pixel.
_BYTES_PER_PIXEL = 400
_LARGE_JOB = threading.Lock()


@dataclass(frozen=True, kw_only=True)
class Order:
    """What is asked for each input of a batch.

    Attributes
    ----------
    request : SegmentRequest, RefineRequest, DenoiseRequest or None
        The task's. Where a file goes with each input, such as scribbles, it holds what was typed.
    kinds : sequence of str
        What to write, if the result has it: the middle parts of ``STEM.kind.ext``.
    settings : mapping
        The options as they were typed. Reports list them and reruns compare them, and that is all.
    """

    request: Any = None
    kinds: Sequence[str] = ()
    reading: Reading = field(default_factory=Reading)
    importing: Importing = field(default_factory=Importing)
    writing: Writing = field(default_factory=Writing)
    tiling: Tiling = field(default_factory=Tiling)
    settings: Mapping[str, object] = field(default_factory=dict)


@dataclass(frozen=True)
class Item(Order):
    """One input, with all that a job needs to know of its batch. It can be sent to a worker.

    Attributes
    ----------
    companions, drawings : mapping
        By role, the files that go with this input; or its part of another tool's annotations.
    folders : str
        What tells the input from its namesakes, such as "day2/".
    is_alone : bool
        Whether it is the batch's only input.
    agreed : mapping
        The keywords that were guessed once for the whole batch.
    until_done : ExitStack
        What the job holds until it ends.
    """

    path: Path
    outputs: Outputs
    companions: Mapping[str, Sequence[Path]] = field(default_factory=dict)
    drawings: Mapping[str, "Drawing"] = field(default_factory=dict)
    folders: str = ""
    is_alone: bool = True
    agreed: Mapping[str, Any] = field(default_factory=dict)
    until_done: ExitStack = field(default_factory=ExitStack)

    @property
    def name(self) -> str:
        """The input as tables and reports name it, which gives none of the user's paths away."""
        return self.folders + name_of(self.path)

    @property
    def is_one_object(self) -> bool:
        """Whether a box or clicks mark one object, so that strokes only correct it."""
        return any(getattr(self.request, name, None) for name in ("box", "points"))

    @property
    def how_to_read(self) -> dict[str, Any]:
        """The keywords that open the input: those of `reading`, with its own mask."""
        return vars(self.reading) | {"mask": self.companion("mask")}

    def companion(self, role: str) -> Path | None:
        return self.companions[role][0] if role in self.companions else None

    def reserve_memory(self, pixel_count: int) -> None:
        """Make large jobs wait for each other, since each checks only that it fits alone."""
        if pixel_count * _BYTES_PER_PIXEL * thread_count() > memory_limit():
            self.until_done.enter_context(_LARGE_JOB)


@dataclass(frozen=True)
class Outcome:
    """What became of one input. It holds no pixels, so a batch's memory doesn't grow.

    A job fills in the first six fields: the `record` for --json, a `headline`, further lines and
    a table (header first) for when the input is the only one, its part of a contact sheet, and
    `advice` that a batch gives once.
    """

    record: dict[str, Any] = field(default_factory=dict)
    headline: str = ""
    details: Sequence[str] = ()
    table: Sequence[Sequence[str]] = ()
    contact: str = ""
    advice: str = ""
    outputs: Sequence[Path] = ()
    warnings: Sequence[Message] = ()
    error: Message | None = None
    is_skipped: bool = False


Job: TypeAlias = Callable[[Item], Outcome]
