"""The plots: energy against time, and the sizes of objects."""

import math
from collections.abc import Sequence
from itertools import cycle

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.ticker import FixedLocator, FuncFormatter, MaxNLocator, NullFormatter

from segcrf.io.palette import color_table
from segcrf.problem.result import TaskResult
from segcrf.render.wording import energy_text
from segcrf.solvers.solution import Solution

# Width and height in inches, and dots per inch. Lettering keeps its size in inches.
_WIDE, _NARROW = ((8, 4.2), 150), ((3.4, 4.2), 220)
# The default colours without yellow, which is too faint for a line. Markers tell the solvers
# apart in grey print too.
_COLOR_IDS = (1, 2, 3, 4, 7, 6)
_MARKERS = "osD^vP"
# An axis turns logarithmic when its values span more than this factor.
_WIDEST_LINEAR = 30
_MOST_BARS = 40
_INK, _GRID = "#58606c", "#e4e7eb"


def energy_plot(
    solutions: Sequence[Solution | TaskResult], before: float | None = None, narrow: bool = False
) -> np.ndarray:
    """Plot the histories of solutions of one energy, and their bounds; return an RGB picture.

    Heights are measured from the best lower bound, or without one from the least energy found,
    since the differences between solvers are a tiny part of the energy itself. `before` is the
    energy of the per-pixel labels, to mark. A `narrow` plot is for a phone.
    """
    bounds = [each.lower_bound for each in solutions if each.lower_bound is not None]
    energies = [each.energy for each in solutions if each.energy is not None]
    floor = max(bounds) if bounds else min(energies)
    floor_name = "lower bound" if bounds else "least energy"

    figure = Figure(*(_NARROW if narrow else _WIDE), facecolor="white", layout="constrained")
    axes = figure.add_subplot()
    styles = zip(color_table(_COLOR_IDS) / 255, _MARKERS, strict=True)
    for solution, (color, marker) in zip(solutions, cycle(styles)):
        _plot_history(axes, solution, floor, tuple(color), marker)
    levels = [(floor_name, floor, "-")]
    if before is not None and math.isfinite(before):
        levels.append(("before", before, ":"))
    _choose_scales(axes, [energy - floor for _, energy, _ in levels])
    for name, energy, style in levels:
        label = f"{name}\n{energy_text(energy)}"
        axes.axhline(
            energy - floor, color=_INK, linestyle=style, linewidth=1, label=label, zorder=1
        )
    _dress(axes, "seconds", f"energy above the {floor_name}")
    if narrow:
        figure.legend(loc="outside lower center", ncols=2, frameon=False, fontsize=9)
    else:
        axes.legend(loc="upper left", bbox_to_anchor=(1.01, 1), frameon=False, fontsize=9)
    return _drawn(figure)


def size_histogram(sizes: np.ndarray, title: str, narrow: bool = False) -> np.ndarray:
    """Plot how many objects there are of each size; return an RGB picture."""
    figure = Figure(*(_NARROW if narrow else _WIDE), facecolor="white", layout="constrained")
    axes = figure.add_subplot()
    count = min(math.ceil(2 * math.sqrt(len(sizes))), _MOST_BARS)
    bins = np.linspace(0, sizes.max(), count + 1)
    if sizes.max() > _WIDEST_LINEAR * np.median(sizes):  # a giant would leave the rest one bar
        axes.set_xscale("log")
        bins = np.geomspace(sizes.min(), sizes.max(), count + 1)
    axes.hist(sizes, bins.tolist(), color=color_table([1])[0] / 255, edgecolor="white")
    axes.yaxis.set_major_locator(MaxNLocator(integer=True))
    _dress(axes, title, "objects")
    return _drawn(figure)


def _drawn(figure: Figure) -> np.ndarray:
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return np.array(canvas.buffer_rgba())[..., :3].copy()


def _plot_history(
    axes: Axes, solution: Solution | TaskResult, floor: float, color: tuple, marker: str
) -> None:
    entries = [entry for entry in solution.history if math.isfinite(entry.energy)]
    axes.plot(
        [entry.seconds for entry in entries],
        [entry.energy - floor for entry in entries],
        color=color,
        marker=marker,
        markersize=5,
        markevery=1 + len(entries) // 20,
        label=solution.solver,
    )
    proofs = [(e.seconds, e.lower_bound - floor) for e in entries if e.lower_bound is not None]
    if len(proofs) > 1:
        axes.plot(*np.transpose(proofs), "--", color=color, label=f"{solution.solver} bound")


def _choose_scales(axes: Axes, levels: list[float]) -> None:
    seconds, heights = np.concatenate([line.get_xydata() for line in axes.lines]).T
    if seconds.size and seconds.max() > _WIDEST_LINEAR * seconds.min() > 0:
        axes.set_xscale("log")
    else:
        axes.set_xlim(0, 1.05 * seconds.max(initial=1e-3))
        axes.locator_params("x", nbins=4)
    axes.update_datalim([(0, level) for level in levels], updatex=False)
    sizes = np.abs([height for height in (*heights, *levels) if height != 0])
    if sizes.size and sizes.max() > _WIDEST_LINEAR * sizes.min():
        # Linear near 0, where an optimal solver ends; five decades are as many as can be read.
        least = max(sizes.min(), sizes.max() * 1e-5)
        linear = 10.0 ** math.ceil(math.log10(least))
        axes.set_yscale("symlog", linthresh=linear)
        decades = linear * 10.0 ** np.arange(6)  # a tick within the linear part would overprint 0
        axes.yaxis.set_major_locator(FixedLocator([*-decades, 0, *decades]))
    axes.autoscale_view()


def _dress(axes: Axes, width_name: str, height_name: str) -> None:
    for axis, name in ((axes.xaxis, width_name), (axes.yaxis, height_name)):
        axis.set_label_text(name, color=_INK, parse_math=False)
        axis.set_major_formatter(FuncFormatter(lambda value, _: energy_text(value)))
        axis.set_minor_formatter(NullFormatter())
    axes.tick_params(which="both", length=0, colors=_INK, labelsize=9)
    axes.grid(color=_GRID)
    axes.set_axisbelow(True)
    axes.spines[:].set_visible(False)
