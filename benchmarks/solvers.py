"""Race the solvers against PyMaxflow, bkgco, PGMax and NumPy, from cost arrays to labels."""

import os
import tracemalloc
import warnings
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from statistics import geometric_mean, mean

import numpy as np
import peers
from common import Outcome, parser, print_table, timed
from energies import (
    Energy,
    GraphEnergy,
    far_apart,
    graph_energy,
    in_floats,
    middlebury,
    photo_energy,
    volume_energy,
)

import segcrf

BEST_SEEN = {"tsukuba": 369_279, "venus": 3_049_392, "teddy": 1_342_814, "penguin": 15_354_950}
# The nodes, whether they are numbered in rows, and the smoothing.
GRAPHS = [
    (50_000, False, "weak"),
    (50_000, True, "moderate"),
    (50_000, False, "strong"),
    (50_000, True, "strong"),
    (150_000, False, "moderate"),
    (500_000, True, "weak"),
    (500_000, False, "moderate"),
]


def ours(energy: Energy | GraphEnergy, solver: str = "graphcut", **options) -> segcrf.Solution:
    return segcrf.solve(energy.crf(), solver, **options)


def best_time(job: Callable[[], Outcome]) -> tuple[Outcome, float]:
    """Return a job's outcome, and the least time of the runs that fit in a second, up to 20."""
    outcome, first = timed(job)
    return outcome, min(first, timed(job, min(19, int(1 / first)))[1]) if first < 1 else first


def on_one_core(job: Callable[[], object]) -> float:
    os.environ["SEGCRF_THREADS"] = "1"
    _, seconds = best_time(job)
    del os.environ["SEGCRF_THREADS"]
    return seconds


def above(crf: segcrf.GridCRF | segcrf.GraphCRF, energy: float, other: float) -> float:
    """Return by what share an energy exceeds another, both counted above Σ min unary."""
    return (energy - other) / (other - crf.unary.min(axis=-1).sum(dtype=float))


def race(energies: Iterable[Energy | GraphEnergy], rivals: dict[str, Callable]) -> None:
    """Print our speed against the fastest rival, and by how much our energy exceeds the best."""
    ratios: list[tuple[float, float]] = []

    def rows() -> Iterator[list[object]]:
        for energy in energies:
            crf = energy.crf()
            segcrf.solve(crf, max_iter=1)  # compile or load
            runs = [best_time(partial(rival, energy)) for rival in rivals.values()]
            solution, seconds = best_time(partial(ours, energy))
            fastest = min(seconds for _, seconds in runs)
            ratios.append((fastest / seconds, fastest / on_one_core(partial(ours, energy))))
            excess = above(crf, solution.energy, min(crf.energy(labels) for labels, _ in runs))
            times = [f"{1000 * time:,.1f}" for time in (*(time for _, time in runs), seconds)]
            speeds = [f"{ratio:.1f}×" for ratio in ratios[-1]]
            yield [energy.name, *times, *speeds, f"{excess:+.3%}" if excess else "same"]
        means = [f"**{geometric_mean(column):.1f}×**" for column in zip(*ratios, strict=True)]
        yield ["**Geometric mean**", *[""] * (len(rivals) + 1), *means, ""]

    times = [f"{name}, ms" for name in (*rivals, "segcrf")]
    print_table(["Energy", *times, "Speed", "On one core", "Our energy"], rows())


def cuts(data: Path) -> None:
    def energies() -> Iterator[Energy]:
        photo = partial(photo_energy, data, 2)
        yield photo("weak")
        yield photo("weak", noisy=True, photo=7)
        yield photo("moderate", noisy=True, photo=1)
        yield photo("strong", photo=2)
        yield photo("strong", noisy=True, photo=3)
        yield photo("moderate", connectivity=2, photo=4)
        yield photo("strong", connectivity=2, noisy=True, photo=5)
        yield photo("weak", rows=3, noisy=True, connectivity=2)
        yield photo("strong", rows=3, noisy=True)
        yield photo("moderate", rows=6)
        yield volume_energy(data, 2, "weak")
        yield volume_energy(data, 2, "moderate")

    race(energies(), {"PyMaxflow": peers.pymaxflow_cut, "bkgco": peers.bkgco_cut})


def floats(data: Path) -> None:
    """Race on costs that aren't whole, up to those that need more than 64-bit integers."""

    def energies() -> Iterator[Energy]:
        yield in_floats(photo_energy(data, 2, "weak"), np.float32)
        yield in_floats(photo_energy(data, 2, "strong", photo=2), np.float64)
        yield from far_apart()

    race(energies(), {"PyMaxflow": peers.pymaxflow_cut})


def expansions(data: Path) -> None:
    def energies() -> Iterator[Energy]:
        photo = partial(photo_energy, data)
        yield photo(6, "weak")
        yield photo(6, "moderate", photo=1)
        yield photo(6, "strong", photo=2)
        yield photo(4, "strong", noisy=True, photo=3)
        yield photo(6, "moderate", noisy=True, photo=6)
        yield photo(6, "moderate", connectivity=2, photo=4)
        yield photo(21, "moderate", photo=5)
        yield photo(6, "moderate", rows=3)
        yield volume_energy(data, 3, "weak")
        yield middlebury(data, "tsukuba")
        yield middlebury(data, "teddy")

    race(energies(), {"bkgco": peers.bkgco_expansion})


def graph_cuts(data: Path) -> None:
    race((graph_energy(data, 2, *graph) for graph in GRAPHS), {"bkgco": peers.bkgco_cut})


def graph_expansions(data: Path) -> None:
    energies = (graph_energy(data, 8, *graph) for graph in GRAPHS)
    race(energies, {"bkgco": peers.bkgco_graph_expansion})


def bp_sweeps(data: Path) -> None:
    """Run BP to its end, and each peer for as many sweeps. Only PGMax's set-up is left out."""

    def rows(labels: int) -> Iterator[list[object]]:
        energy = photo_energy(data, labels, "moderate", photo=1)
        crf, job = energy.crf(), partial(ours, energy, "bp")
        (solution, seconds), cut = best_time(job), segcrf.solve(crf).energy
        sweeps = len(solution.history)
        ends = [[entry.seconds for entry in job().history] for _ in range(10)]
        sweep = np.diff(ends).mean(axis=1).min()
        rivals = {"NumPy": partial(peers.numpy_bp, energy)}
        if find_spec("pgmax"):
            rivals["PGMax"] = peers.pgmax_bp(energy)
            rivals["PGMax"](sweeps)  # compile
        for name, rival in rivals.items():
            (found, time), (_, set_up) = (best_time(partial(rival, n)) for n in (sweeps, 1))
            theirs = (time - set_up) / (sweeps - 1)
            times = [f"{1000 * each:.2f}" for each in (theirs, sweep)]
            speeds = [f"{ratio:.1f}×" for ratio in (theirs / sweep, time / seconds)]
            excesses = [above(crf, each, cut) for each in (crf.energy(found), solution.energy)]
            yield [labels, sweeps, name, *times, *speeds, *(f"{each:+.2%}" for each in excesses)]

    header = ["Labels", "Sweeps", "Peer", "Its sweep, ms", "Ours, ms", "Speed", "With set-up"]
    header += ["Its energy", "Our energy"]
    print_table(header, (row for labels in (2, 3, 4, 6, 8, 12) for row in rows(labels)))


def bp_energies(data: Path) -> None:
    """Compare BP with the graph cut on the energies that `segment` makes of photos."""
    samples = Path(__file__).parent.parent / "sample_images"
    paths = [samples / name for name in ("coffee.png", "chelsea.png")]
    paths += sorted((data / "bsds" / "images").iterdir())[::5]
    photos = [segcrf.read_image(path) for path in paths]

    warnings.filterwarnings("ignore", "smoothing erased")

    def row(classes: int) -> list[object]:
        found, sweeps = [], []
        for photo in photos:
            crf = segcrf.segment(photo, classes=classes).crf
            solution = segcrf.solve(crf, "bp")
            found.append(above(crf, solution.energy, segcrf.solve(crf).energy))
            sweeps.append(len(solution.history))
        return [classes, f"{mean(found):+.2%}", f"{max(found):+.2%}", f"{mean(sweeps):.0f}"]

    print_table(["Classes", "Mean", "Worst", "Mean sweeps"], map(row, range(2, 9)))


def gaps(data: Path) -> None:
    """Certify 6 labels under moderate smoothing, on ten photos, half of them with noise."""
    energies = [photo_energy(data, 6, "moderate", photo=n, noisy=n % 2 == 1) for n in range(10)]

    def row(solver: str) -> list[object]:
        runs = [timed(partial(ours, energy, solver, certify=True)) for energy in energies]
        found = [solution.relative_gap for solution, _ in runs]
        alone = mean(timed(partial(ours, energy, solver))[1] for energy in energies)
        seconds = mean(seconds for _, seconds in runs)
        return [solver, f"{mean(found):.3%}", f"{max(found):.3%}", f"{alone:.3f}", f"{seconds:.2f}"]

    header = ["Solver", "Mean gap", "Worst gap", "Seconds", "Seconds with the proof"]
    print_table(header, map(row, ["trws", "expansion", "swap", "bp", "icm"]))


def stereo(data: Path) -> None:
    def rows() -> Iterator[list[object]]:
        for name, best_seen in BEST_SEEN.items():
            energy = middlebury(data, name)
            for solver in ["trws", "expansion"][: 1 + isinstance(energy.pairwise, segcrf.Linear)]:
                solution, seconds = timed(partial(ours, energy, solver))
                bound = f"{solution.lower_bound:,.0f}" if solution.lower_bound else ""
                excess = f"{solution.energy / best_seen - 1:+.3%}"
                yield [name, solver, f"{solution.energy:,.0f}", bound, excess, f"{seconds:.1f}"]

    print_table(["Problem", "Solver", "Energy", "Bound", "Above best seen", "Seconds"], rows())


def memory(data: Path) -> None:
    def row(rows: int) -> list[object]:
        energy = photo_energy(data, 2, "moderate", rows=rows)
        pixels, (_, seconds) = energy.unary.size // 2, best_time(partial(ours, energy))
        tracemalloc.start()
        crf = energy.crf()
        copies = tracemalloc.get_traced_memory()[0]
        segcrf.solve(crf)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        per_pixel = [1e9 * seconds, copies, peak - copies]
        return [f"{pixels / 1e6:.1f}", *(f"{value / pixels:.1f}" for value in per_pixel)]

    header = ["Megapixels", "ns a pixel", "GridCRF, bytes a pixel", "The cut, bytes a pixel"]
    print_table(header, map(row, (3, 5, 8)))


PARTS = {
    part.__name__: part
    for part in (
        cuts,
        floats,
        expansions,
        graph_cuts,
        graph_expansions,
        bp_sweeps,
        bp_energies,
        gaps,
        stereo,
        memory,
    )
}

if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    chosen = arguments.parse_args()
    for labels, solver in [(2, "graphcut"), (3, "graphcut"), (3, "swap"), (3, "icm"), (3, "bp")]:
        ours(photo_energy(chosen.data, labels, "weak"), solver, max_iter=1)  # compile or load
    for name in chosen.only:
        print(f"{name}:\n")
        PARTS[name](chosen.data)
