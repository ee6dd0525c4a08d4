"""Self-contained HTML reports: of one result, of several solvers, and of a batch."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any
from urllib.parse import quote

import numpy as np
from numpy.typing import ArrayLike

from segcrf.io.palette import Colors, color_table
from segcrf.problem.result import Segmentation, TaskResult
from segcrf.render.markup import Html, card, data_address, page, picture, table, tag
from segcrf.render.objects import count_text, overlay_of, sizes_of
from segcrf.render.panels import (
    Panel,
    after_panel,
    before_panel,
    input_panels,
    result_stage,
    solution_panel,
)
from segcrf.render.scroller import scroller
from segcrf.render.stage import Stage
from segcrf.render.wording import (
    SOLVER_COLUMNS,
    classes_text,
    energy_text,
    gap_text,
    joined,
    setting_text,
    size_text,
    solver_row,
    status_sentence,
    status_text,
)
from segcrf.solvers.solution import Solution
from segcrf.tasks.counting.objects import Objects

# The longest sides of the slider's pictures, of the others, and of a contact sheet's.
_SLIDER_SIDE, _FIGURE_SIDE, _THUMBNAIL_SIDE = 1400, 640, 240
_CONTACT_SHEET = "report.html"
_ENERGY = (
    "Energy is the cost of disagreeing with the data, plus that of boundaries. Less is better."
)
_GAP = (
    "No labelling has less energy than the lower bound, so the gap is the most that any solver "
    "could still gain. It is a share of the energy above the least that the data alone would cost, "
    "and says nothing of how well the energy suits the image."
)
_NO_GAP = "No lower bound was computed, so a labelling with less energy may exist."
_PHONE = "(max-width: 600px)"
_MOVE_SLIDER = "this.parentNode.style.setProperty('--split', this.value + '%')"


def result_report(
    name: str,
    image: ArrayLike | None,
    result: TaskResult,
    settings: Mapping[str, object],
    *,
    things: Objects | None = None,
    in_batch: bool = False,
    **style: Any,
) -> str:
    """Return the page of one result of `segment`, `refine` or `denoise`.

    `settings` are listed with the solver and the smoothness, except those that are None.
    `things` are the result's objects, if they were counted. `style` is as for `Stage`.
    """
    stage = result_stage(image, result, _SLIDER_SIDE, **style)
    figures = [_slider(before_panel(stage, result), after_panel(stage, result))]
    settings = {**settings, "solver": result.solver, "smoothness": result.smoothness}
    facts = [_energy_card(result), _settings_card(settings, result)]
    if isinstance(result, Segmentation):
        facts.insert(0, _class_card(result.labels, result, stage.colors))
        if image is not None:
            small = result_stage(image, result, _FIGURE_SIDE, **style)
            overlay = Panel(overlay_of(small, result, things), "Overlay")
            figures.append(_gallery([*input_panels(small), overlay]))
    if len(stage.shape) > 2:
        figures.insert(0, scroller(stage, result, things))
    if things is not None:
        facts.insert(0, _object_card(things))
        figures += [_size_card(things)] if len(things) else []
    if result.history:
        figures.append(_plot_card([result], result.before_energy))
    return _report(name, _summary(stage, result, things), figures, facts, in_batch)


def compare_report(
    name: str,
    image: ArrayLike,
    result: Segmentation,
    solutions: Sequence[Solution],
    settings: Mapping[str, object],
    *,
    in_batch: bool = False,
    **style: Any,
) -> str:
    """Return the page of several `solutions` of ``result.crf``, which share their best bound."""
    best = min(solutions, key=lambda solution: solution.energy)
    large = result_stage(image, result, _SLIDER_SIDE, **style)
    small = result_stage(image, result, _FIGURE_SIDE, **style)
    after = solution_panel(large, best, result.class_ids)
    labellings = [solution_panel(small, solution, result.class_ids) for solution in solutions]
    figures = [
        _slider(before_panel(large, result), after._replace(title=f"After: {best.solver}")),
        _solver_card(solutions),
        _plot_card(solutions, result.before_energy),
        _gallery([*input_panels(small), *labellings]),
    ]
    facts = [
        _class_card(np.take(result.class_ids, best.labels), result, large.colors),
        _settings_card({**settings, "smoothness": result.smoothness}, result),
    ]
    return _report(name, f"{len(solutions)} solvers on one energy", figures, facts, in_batch)


def contact_entry(
    name: str,
    image: ArrayLike | None,
    result: TaskResult,
    *,
    report_name: str | None = None,
    things: Objects | None = None,
    **style: Any,
) -> Html:
    """Return one image's part of a contact sheet: some 20 kB of text, whatever the image's size."""
    stage = result_stage(image, result, _THUMBNAIL_SIDE, **style)
    after = after_panel(stage, result)
    thumbnail = (
        overlay_of(stage, result, things) if isinstance(result, Segmentation) else after.picture
    )
    figure = _figure(Panel(thumbnail, name, joined(_summary(stage, result, things), after.note)))
    if report_name is None:
        return figure
    return tag("a", figure, href=f"{quote(os.fsencode(report_name))}#batch")


def failed_entry(name: str, reason: str) -> Html:
    """Return the part of a contact sheet for an input that has no result."""
    return tag("figure", tag("p", reason, class_="failure"), _caption(name, ""))


def contact_sheet(title: str, entries: Iterable[Html], settings: Mapping[str, object]) -> str:
    """Return the page of a batch, from `contact_entry` and `failed_entry` parts."""
    figures = list(entries)
    grid = tag("div", *figures, class_="gallery contacts")
    failures = sum('class="failure"' in figure for figure in figures)
    count = joined(f"{len(figures):,} inputs", f"{failures:,} failed" if failures else "")
    return page(title, count, grid, tag("aside", _settings_card(settings)))


def _report(name: str, summary: str, figures: list[Html], facts: list[Html], in_batch: bool) -> str:
    # A later batch may take in a lone report, whose link shows only on coming from the sheet.
    style = "back" if in_batch else "back lone"
    back = tag("a", "← All inputs", href=_CONTACT_SHEET, id="batch", class_=style)
    return page(name, summary, tag("div", *figures), tag("aside", *facts), lead=back)


def _summary(stage: Stage, result: TaskResult, things: Objects | None) -> str:
    count = len(result.class_ids) if isinstance(result, Segmentation) else 0
    classes = f"{count} class{'es' * (count > 1)}" if count else ""
    return joined(size_text(stage.shape), classes, "" if things is None else count_text(things))


def _slider(before: Panel, after: Panel) -> Html:
    height, width = after.picture.shape[:2]
    control = tag(
        "input", type="range", step="any", aria_label="Before and after", oninput=_MOVE_SLIDER
    )
    pictures = (picture(panel.picture, panel.title) for panel in (after, before))
    return tag(
        "figure",
        tag("div", *pictures, control, class_="slider", style=f"--aspect: {width / height:.5f}"),
        tag("figcaption", *(_lines(panel.title, panel.note) for panel in (before, after))),
        class_="card comparison",
    )


def _gallery(panels: Iterable[Panel]) -> Html:
    return tag("div", *map(_figure, panels), class_="gallery")


def _figure(panel: Panel) -> Html:
    return tag("figure", picture(panel.picture, panel.title), _caption(panel.title, panel.note))


def _caption(title: str, note: str) -> Html:
    return tag("figcaption", _lines(title, note))


def _lines(title: str, note: str) -> Html:
    return tag("p", tag("b", title), tag("small", note))


def _class_card(labels: np.ndarray, result: Segmentation, colors: Colors | None) -> Html:
    counted = np.count_nonzero(result.mask)
    rows = []
    for id_, color in zip(result.class_ids, color_table(result.class_ids, colors), strict=True):
        area = np.count_nonzero((labels == id_) & result.mask)
        swatch = tag("i", class_="swatch", style=f"background: #{color.tobytes().hex()}")
        name = tag("span", swatch, classes_text([id_], result.class_names))
        rows.append((name, f"{area:,}", f"{area / counted:.1%}"))
    if counted < labels.size:
        rows.append((tag("span", "masked"), f"{labels.size - counted:,}", ""))
    unit = "Voxels" if labels.ndim == 3 else "Pixels"
    return card("Classes", table(rows, ("Label", unit, "Share")))


def _object_card(things: Objects) -> Html:
    sizes, title = sizes_of(things)
    rows = [("Count", f"{len(things):,}"), ("At an edge", f"{things.table['on_edge'].sum():,}")]
    if len(things):
        rows.append((f"Median {title}", energy_text(float(np.median(sizes)))))
    rows += [
        (f"{name.replace('_', ' ').capitalize()} (chosen)", setting_text(value))
        for name, value in things.guesses.items()
    ]
    return card("Objects", table(rows))


def _size_card(things: Objects) -> Html:
    from segcrf.render.plots import size_histogram

    return _card_of_plot("Sizes of the objects", partial(size_histogram, *sizes_of(things)))


def _energy_card(result: TaskResult) -> Html:
    gap = gap_text(result.status, result.relative_gap)
    facts = {
        "Before": energy_text(result.before_energy),
        "After": energy_text(result.energy),
        "Lower bound": energy_text(result.lower_bound),
        "Gap": gap or "not known",
    }
    notes = [_ENERGY, status_sentence(result.status)]
    if result.status != "optimal":
        notes.append(_GAP if gap else _NO_GAP)
    return card("Energy", table(fact for fact in facts.items() if fact[1]), *map(_note, notes))


def _settings_card(settings: Mapping[str, object], result: TaskResult | None = None) -> Html:
    texts = {
        name: setting_text(value)
        for name, value in settings.items()
        if value is not None and value is not False and setting_text(value) not in ("auto", "")
    }
    guesses = getattr(result, "guesses", {})
    texts |= {name: f"{setting_text(value)} (chosen)" for name, value in guesses.items()}
    rows = [(name.replace("_", " "), text) for name, text in texts.items()]
    return card("Settings", table(rows)) if rows else Html()


def _solver_card(solutions: Sequence[Solution]) -> Html:
    rows = table(map(solver_row, solutions), [name.capitalize() for name in SOLVER_COLUMNS])
    statuses = dict.fromkeys(solution.status for solution in solutions)
    meanings = (f"{status_text(each).capitalize()}: {status_sentence(each)}" for each in statuses)
    notes = map(_note, (f"{_ENERGY} {_GAP}", *meanings))
    return card("Solvers", tag("div", rows, class_="solvers"), *notes)


def _note(text: str) -> Html:
    return tag("p", text, class_="note") if text else Html()


def _plot_card(solutions: Sequence[Solution | TaskResult], before: float | None) -> Html:
    from segcrf.render.plots import energy_plot  # a contact sheet need not wait for matplotlib

    return _card_of_plot("Energy against time", partial(energy_plot, solutions, before))


def _card_of_plot(title: str, plot: Callable[..., np.ndarray]) -> Html:
    narrow = tag("source", media=_PHONE, srcset=data_address(plot(narrow=True), "png"))
    return card(title, tag("picture", narrow, picture(plot(), title, "png")))
