"""What segment, refine and denoise all do with a result: draw it, describe it, and finish."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from segcrf.cli import terminal
from segcrf.cli.batch import Batch, Item, Job, Outcome, Workers
from segcrf.io.atomic import write_text
from segcrf.io.image_file import ImageFile
from segcrf.io.images import write_image
from segcrf.io.labels import labels_suffix, write_labels
from segcrf.io.palette import Color
from segcrf.problem.result import Segmentation, TaskResult
from segcrf.render import report
from segcrf.render.maps import uncertainty_picture
from segcrf.render.markup import Html
from segcrf.render.overlay import overlay
from segcrf.render.sheet import before_after
from segcrf.render.wording import energy_text, gap_text, size_text
from segcrf.solvers.messages.sum_product import grid_marginals

_CONTACT_SHEET = "report.html"


@dataclass(frozen=True)
class Drawing:
    """Writes the pictures of one result. `pixels` is None if there is no image to draw on."""

    item: Item
    pixels: np.ndarray | None
    grid: ImageFile
    colors: Mapping[int, Color] | None = None

    @property
    def style(self) -> dict[str, Any]:
        axis = "auto" if self.pixels is None else self.grid.channel_axis
        return {"colors": self.colors, "channel_axis": axis, "spacing": self.grid.spacing}

    def picture(self, kind: str, rgb: np.ndarray) -> None:
        write_image(self.item.outputs.draft(kind, ".png"), rgb)

    def labels(self, result: Segmentation) -> None:
        """Write the label image and, if there is an image, the overlay."""
        draft = self.item.outputs.draft("labels", labels_suffix(result.labels, self.grid))
        write_labels(draft, result.labels, colors=self.colors, like=self.grid)
        if self.pixels is not None:
            tinted = overlay(self.pixels, result.labels, mask=result.mask, **self.style)
            self.picture("overlay", tinted)

    def extras(self, result: TaskResult, kinds: list[str], settings: Mapping[str, object]) -> str:
        """Write the before/after sheet and any optional `kinds`; return a contact sheet entry."""
        self.picture("compare", before_after(self.pixels, result, **self.style))
        if "uncertainty" in kinds:
            self.picture("uncertainty", self._uncertainty(result))
        if "report" not in kinds:
            return ""
        name = self.item.path.name
        page = report.result_report(name, self.pixels, result, settings, **self.style)
        write_text(self.item.outputs.draft("report", ".html"), page)
        return report.contact_entry(name, self.pixels, result, **self.style)

    def _uncertainty(self, result: Any) -> np.ndarray:
        # Only a dense CRF has no grid energy, and it brings its own marginals.
        chances = result.probabilities if result.crf is None else grid_marginals(result.crf)
        return uncertainty_picture(chances, mask=result.mask, spacing=self.grid.spacing)


def described(result: TaskResult, chosen: str, contact: str, **record: object) -> Outcome:
    """Return what to print of a result. `chosen` is what the task found, such as "4 classes"."""
    ids = getattr(result, "class_ids", None)
    facts = ("smoothness", "energy", "lower_bound", "before_energy", "relative_gap", "status")
    proof = gap_text(result.status, result.relative_gap)
    smoothing = "" if result.smoothness is None else f"smoothness {result.smoothness:.3g}"
    masked = result.mask.size - int(np.count_nonzero(result.mask))
    size = size_text(result.mask.shape) + (f" ({masked:,} masked)" if masked else "")
    return Outcome(
        {
            "solver": result.solver,
            "classes": None if ids is None else len(ids),
            "class_ids": ids,
            **{name: getattr(result, name) for name in facts},
            **record,
        },
        ", ".join(filter(None, (size, chosen, smoothing, proof))),
        [_energy_line(result)],
        contact=contact,
    )


def given(*groups: object) -> dict[str, object]:
    """Return the options of some groups that have a value, for a report to list."""
    options = {name: value for group in groups for name, value in vars(group).items()}
    return {
        name.replace("_", " "): "yes" if value is True else value
        for name, value in options.items()
        if not (value is None or value is False or value == "auto")
    }


def wanted(**kinds: object) -> list[str]:
    """Return the names of the kinds of output whose conditions hold."""
    return [kind for kind, is_wanted in kinds.items() if is_wanted]


def run_batch(batch: Batch, job: Job, workers: Workers, settings: Mapping[str, object]) -> None:
    """Run a batch of a task, write its contact sheet if one is wanted, and end the command."""
    with terminal.announcing_compilation():
        outcomes = batch.run(job, workers)
    if batch.output.report and len(outcomes) > 1 and any(each.contact for each in outcomes):
        sheet = batch.output.out / _CONTACT_SHEET
        write_text(sheet, report.contact_sheet("segcrf", _entries(batch, outcomes), settings))
        batch.tell(f"wrote {sheet}")
    batch.finish(outcomes)


def _entries(batch: Batch, outcomes: Sequence[Outcome]) -> list[Html]:
    return [
        Html(outcome.contact) or report.failed_entry(path.name, outcome.error or outcome.headline)
        for path, outcome in zip(batch.inputs, outcomes, strict=True)
    ]


def _energy_line(result: TaskResult) -> str:
    stop = {"max_iter": ", stopped by --max-iter", "time_limit": ", stopped by --time-limit"}
    if result.energy is None:
        return f"solved by {result.solver}"
    before = "" if result.before_energy is None else f" from {energy_text(result.before_energy)}"
    ending = stop.get(result.status or "", "")
    return f"{result.solver} took the energy{before} to {energy_text(result.energy)}{ending}"
