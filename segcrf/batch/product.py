"""A task's result on one input, with all that it takes to write its outputs."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from segcrf.batch.items import Item
from segcrf.io.image_file import ImageFile
from segcrf.io.images import write_picture
from segcrf.io.outputs.atomic import write_text
from segcrf.io.palette import Color
from segcrf.io.source import Source
from segcrf.render import report
from segcrf.render.panels import result_stage
from segcrf.render.stage import Stage
from segcrf.tasks.counting.objects import Objects


@dataclass
class Product:
    """What each writer in the table of outputs is given.

    Attributes
    ----------
    result : Segmentation or Denoised
    image : ImageFile
        The grid and its metadata.
    pixels : ndarray or None
        What to draw on; None for scores that came with no image.
    preview : Segmentation, Denoised or None
        In tiles, `result` reduced for pictures. So are `image` and `pixels` then.
    source : Source
        The image at full size; by default `image`.
    instances : ndarray or None
        The id of each pixel's object, if hints have told the objects apart.
    objects : Objects or None
        Those of `result`, once they are written.
    record, findings : dict
        What else was found, such as a score: as values for JSON, and in words by their title.
    contact : str
        The input's part of a contact sheet, once its report is written.
    """

    item: Item
    result: Any
    image: ImageFile
    pixels: np.ndarray | None
    colors: Mapping[int, Color] | None = None
    preview: Any = None
    source: Any = None
    instances: np.ndarray | None = None
    objects: Objects | None = None
    record: dict[str, Any] = field(default_factory=dict)
    findings: dict[str, str] = field(default_factory=dict)
    contact: str = ""

    def __post_init__(self) -> None:
        self.source = self.source or Source.of(self.image)

    @property
    def shown(self) -> Any:
        """The result on the grid of `pixels`."""
        return self.preview or self.result

    @property
    def style(self) -> dict[str, Any]:
        """The keywords of every function that draws."""
        axis = "auto" if self.pixels is None else self.image.channel_axis
        return {"colors": self.colors, "channel_axis": axis, "like": self.image}

    def in_class(self, class_id: int | None, names: Mapping[int, str]) -> "Product":
        """Return the product of one object, as an object of this class."""

        def relabelled(result: Any) -> Any:
            ids = np.int32(class_id or 1)
            arrays = {"labels": result.labels * ids, "before": result.before * ids}
            return replace(result, **arrays, class_ids=(0, int(ids)), class_names=names)

        if not names and class_id in (None, 1):
            return self
        preview = self.preview and relabelled(self.preview)
        return replace(self, result=relabelled(self.result), preview=preview)

    def stage(self, side: int | None = None) -> Stage:
        """Return what to draw `shown` on, at its own size or scaled to fit `side`."""
        full_shape = self.result.mask.shape
        return result_stage(self.pixels, self.shown, side, full_shape=full_shape, **self.style)

    def write_report(self, compose: Callable[..., str], *more: object) -> None:
        """Write the page that a function of `report` composes, and its part of a contact sheet."""
        item, draft = self.item, self.draft("report", ".html")
        # What was estimated replaces its option.
        estimated = self.record.keys() & vars(item.request).keys()
        settings = {**item.settings, **{n: self.record[n] for n in estimated}, **self.findings}
        shown = item.name, self.pixels, self.result
        write_text(
            draft, compose(*shown, *more, settings, in_batch=not item.is_alone, **self.style)
        )
        self.contact = report.contact_entry(
            *shown, report_name=draft.name, things=self.objects, **self.style
        )

    def draft(self, kind: str, suffix: str) -> Path:
        return self.item.outputs.draft(kind, suffix)

    def picture(self, kind: str, rgb: np.ndarray) -> None:
        write_picture(self.draft(kind, ".png"), rgb, self.image)
