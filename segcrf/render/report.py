"""Self-contained HTML reports: of one result, of several solvers, and of a batch."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from segcrf.base.checks import ChannelAxis
from segcrf.problem.result import Segmentation, TaskResult
from segcrf.render.markup import Html, card, page, picture, table, tag
from segcrf.render.panels import (
    Panel,
    after_panel,
    before_panel,
    input_panels,
    result_stage,
    solution_panel,
    solve_seconds,
)
from segcrf.render.regions import Colors, class_colors
from segcrf.render.stage import Stage
from segcrf.render.wording import energy_text, gap_text, joined, seconds_text, size_text
from segcrf.solvers.solution import Solution

# The longest sides of the slider's pictures, of the others, and of a contact sheet's.
_SLIDER_SIDE, _FIGURE_SIDE, _THUMBNAIL_SIDE = 1400, 640, 240
_MOVE_SLIDER = "this.parentNode.style.setProperty('--split', this.value + '%')"


def result_report(
    name: str,
    image: ArrayLike | None,
    result: TaskResult,
    settings: Mapping[str, object],
    *,
    colors: Colors | None = None,
    channel_axis: ChannelAxis = "auto",
    spacing: ArrayLike | None = None,
) -> str:
    """Return the page of one result of `segment`, `refine` or `denoise`.

    `settings` are listed with the solver and the smoothness, except those that are None.
    """
    stage = result_stage(image, result, colors, channel_axis, spacing, _SLIDER_SIDE)
    figures = [_slider(before_panel(stage, result), after_panel(stage, result))]
    facts = [_energy_card(result), _settings_card({**settings, **_chosen(result)})]
    if isinstance(result, Segmentation):
        facts.insert(0, _class_card(result.labels, result, colors))
        if image is not None:
            small = result_stage(image, result, colors, channel_axis, spacing, _FIGURE_SIDE)
            overlay = Panel(small.overlay(result.labels), "Overlay")
            figures.append(_gallery([*input_panels(small), overlay]))
    if result.history:
        figures.append(_plot_card([result], result.before_energy))
    return page(name, _summary(stage, result), tag("div", *figures), tag("aside", *facts))


def compare_report(
    name: str,
    image: ArrayLike,
    result: Segmentation,
    solutions: Sequence[Solution],
    settings: Mapping[str, object],
    *,
    colors: Colors | None = None,
    channel_axis: ChannelAxis = "auto",
    spacing: ArrayLike | None = None,
) -> str:
    """Return the page of several `solutions` of ``result.crf``."""
    best = min(solutions, key=lambda solution: solution.energy)
    large = result_stage(image, result, colors, channel_axis, spacing, _SLIDER_SIDE)
    small = result_stage(image, result, colors, channel_axis, spacing, _FIGURE_SIDE)
    after = solution_panel(large, best, result.class_ids)
    labellings = [solution_panel(small, solution, result.class_ids) for solution in solutions]
    figures = [
        _slider(before_panel(large, result), after._replace(title=f"After: {best.solver}")),
        _solver_card(solutions),
        _plot_card(solutions, result.before_energy),
        _gallery([*input_panels(small), *labellings]),
    ]
    facts = [
        _class_card(np.take(result.class_ids, best.labels), result, colors),
        _settings_card({**settings, "smoothness": result.smoothness}),
    ]
    summary = f"{len(solutions)} solvers on one energy"
    return page(name, summary, tag("div", *figures), tag("aside", *facts))


def contact_entry(
    name: str,
    image: ArrayLike | None,
    result: TaskResult,
    *,
    colors: Colors | None = None,
    channel_axis: ChannelAxis = "auto",
    spacing: ArrayLike | None = None,
) -> Html:
    """Return one image's part of a contact sheet: some 20 kB of text, whatever the image's size."""
    stage = result_stage(image, result, colors, channel_axis, spacing, _THUMBNAIL_SIDE)
    after = after_panel(stage, result)
    thumbnail = stage.overlay(result.labels) if isinstance(result, Segmentation) else after.picture
    return _figure(Panel(thumbnail, name, joined(_summary(stage, result), after.note)))


def failed_entry(name: str, reason: str) -> Html:
    """Return the part of a contact sheet for an input that has no result."""
    return tag("figure", tag("p", reason, class_="failure"), _caption(name, ""))


def contact_sheet(title: str, entries: Iterable[Html], settings: Mapping[str, object]) -> str:
    """Return the page of a batch, from `contact_entry` and `failed_entry` parts."""
    figures = list(entries)
    grid = tag("div", *figures, class_="gallery contacts")
    return page(title, f"{len(figures):,} inputs", grid, tag("aside", _settings_card(settings)))


def _summary(stage: Stage, result: TaskResult) -> str:
    count = len(result.class_ids) if isinstance(result, Segmentation) else 0
    return joined(size_text(stage.shape), f"{count} class{'es' * (count > 1)}" if count else "")


def _chosen(result: TaskResult) -> dict[str, object]:
    return {"solver": result.solver, "smoothness": result.smoothness}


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
    for id_, color in zip(result.class_ids, class_colors(result.class_ids, colors), strict=True):
        area = np.count_nonzero((labels == id_) & result.mask)
        swatch = tag("i", class_="swatch", style=f"background: #{color.tobytes().hex()}")
        rows.append((tag("span", swatch, id_), f"{area:,}", f"{area / counted:.1%}"))
    if counted < labels.size:
        rows.append((tag("span", "masked"), f"{labels.size - counted:,}", ""))
    return card("Classes", table(rows, ("Label", "Pixels", "Share")))


def _energy_card(result: TaskResult) -> Html:
    facts = {
        "Before": energy_text(result.before_energy),
        "After": energy_text(result.energy),
        "Lower bound": energy_text(result.lower_bound),
        "Gap": gap_text(result.status, result.relative_gap) or "no bound was computed",
        "Status": result.status,
    }
    return card("Energy", table(fact for fact in facts.items() if fact[1]))


def _settings_card(settings: Mapping[str, object]) -> Html:
    rows = [
        (name.replace("_", " "), _setting_text(value))
        for name, value in settings.items()
        if not (value is None or value is False or value == "auto")
    ]
    return card("Settings", table(rows)) if rows else Html()


def _setting_text(value: object) -> str:
    if isinstance(value, tuple | list):
        return ",".join(map(_setting_text, value))
    return f"{value:.4g}" if isinstance(value, float) else "yes" if value is True else str(value)


def _solver_card(solutions: Sequence[Solution]) -> Html:
    bounds = [solution.lower_bound for solution in solutions if solution.lower_bound is not None]
    rows = []
    for solution in solutions:
        # All solve one energy, so the best bound holds for each.
        proven = replace(solution, lower_bound=max(bounds, default=None))
        gap = gap_text(proven.status, proven.relative_gap)
        time = seconds_text(solve_seconds(solution))
        rows.append((solution.solver, energy_text(solution.energy), gap, time, solution.status))
    return card("Solvers", table(rows, ("Solver", "Energy", "Gap", "Time", "Status")))


def _plot_card(solutions: Sequence[Solution | TaskResult], before: float | None) -> Html:
    from segcrf.render.plots import energy_plot  # a contact sheet need not wait for matplotlib

    plot = picture(energy_plot(solutions, before), "Energy curve", "png")
    return card("Energy against time", plot)
