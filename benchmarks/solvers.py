"""Race the grid solvers against PyMaxflow, bkgco, PGMax and NumPy, from cost arrays to labels."""

import os
import subprocess
import sys
import tempfile
import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from statistics import geometric_mean, mean

import numpy as np
import peers
from common import parser, print_table, timed
from energies import Energy, far_apart, in_floats, middlebury, photo_energy, volume_energy

import segcrf

BEST_SEEN = {"tsukuba": 369_279, "venus": 3_049_392, "teddy": 1_342_814, "penguin": 15_354_950}
REPEATS = 5
SWEEPS = 10
GRABCUT_SCRIPT = """
import sys, cv2, numpy as np
image = cv2.imread(sys.argv[1])
mask = np.zeros(image.shape[:2], np.uint8)
cv2.grabCut(image, mask, (70, 10, 420, 380), None, None, 5, cv2.GC_INIT_WITH_RECT)
cv2.imwrite(sys.argv[2], 255 * (mask & 1))
"""


def ours(energy: Energy, solver: str = "graphcut", **options) -> segcrf.Solution:
    return segcrf.solve(energy.crf(), solver, **options)


def on_one_core(job: Callable[[], object]) -> float:
    os.environ["SEGCRF_THREADS"] = "1"
    _, seconds = timed(job, REPEATS)
    del os.environ["SEGCRF_THREADS"]
    return seconds


def race(energies: Iterator[Energy], rivals: dict[str, Callable]) -> None:
    """Print our speed against the fastest rival, and by how much our energy exceeds the best."""
    ratios: list[tuple[float, float]] = []

    def rows() -> Iterator[list[object]]:
        for energy in energies:
            runs = [timed(partial(rival, energy), REPEATS) for rival in rivals.values()]
            solution, seconds = timed(partial(ours, energy), REPEATS)
            fastest = min(seconds for _, seconds in runs)
            ratios.append((fastest / seconds, fastest / on_one_core(partial(ours, energy))))
            excess = solution.energy / min(energy.crf().energy(labels) for labels, _ in runs) - 1
            times = [f"{1000 * time:,.1f}" for time in (*(time for _, time in runs), seconds)]
            speeds = [f"{ratio:.1f}×" for ratio in ratios[-1]]
            yield [energy.name, *times, *speeds, f"{excess:+.3%}" if excess else "same"]
        means = [f"**{geometric_mean(column):.1f}×**" for column in zip(*ratios, strict=True)]
        yield ["**geometric mean**", *[""] * (len(rivals) + 1), *means, ""]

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
        yield photo(3, "weak", rows=9)
        yield volume_energy(data, 3, "weak")
        yield middlebury(data, "tsukuba")
        yield middlebury(data, "teddy")

    race(energies(), {"bkgco": peers.bkgco_expansion})


def bp(data: Path) -> None:
    """Time a sweep, in which every message is sent once, with set-up left out for the rivals."""

    def rows(energy: Energy) -> Iterator[list[object]]:
        crf, rivals = energy.crf(), {"NumPy": partial(peers.numpy_bp, energy)}
        if find_spec("pgmax"):
            rivals["PGMax"] = peers.pgmax_bp(energy)
            rivals["PGMax"](SWEEPS)  # compile
        best = segcrf.solve(crf, "trws").energy
        solution, seconds = timed(partial(ours, energy, "bp", max_iter=SWEEPS), REPEATS)
        alone = on_one_core(partial(ours, energy, "bp", max_iter=SWEEPS))
        sweep, sweep_alone = (time / len(solution.history) for time in (seconds, alone))
        yield [
            energy.name,
            "segcrf",
            f"{1000 * sweep:.1f}",
            "",
            "",
            f"{solution.energy / best - 1:.2%}",
        ]
        for name, rival in rivals.items():
            labels, time = timed(partial(rival, SWEEPS), REPEATS)
            speeds = [f"{time / SWEEPS / own:.1f}×" for own in (sweep, sweep_alone)]
            yield [
                "",
                name,
                f"{1000 * time / SWEEPS:.1f}",
                *speeds,
                f"{crf.energy(labels) / best - 1:.2%}",
            ]

    header = [
        "Energy",
        "BP",
        "ms a sweep",
        "Our speed",
        "On one core",
        f"Above TRW-S after {SWEEPS}",
    ]
    energies = [photo_energy(data, labels, "moderate", photo=1) for labels in (2, 6, 12)]
    print_table(header, (row for energy in energies for row in rows(energy)))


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
        pixels, (_, seconds) = energy.unary.size // 2, timed(partial(ours, energy), REPEATS)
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


def startup(_: Path) -> None:
    """Time whole processes, in turn so that a busy moment slows them all."""
    coffee = str(Path(__file__).parent.parent / "sample_images" / "coffee.png")
    with tempfile.TemporaryDirectory() as folder:
        segment = ["-m", "segcrf", "segment", coffee, "--out", folder]
        boxed = [*segment, "--box", "70,10,490,390"]
        commands = {
            "`segcrf --help`": ["-m", "segcrf", "--help"],
            "`segcrf segment coffee.png --box 70,10,490,390`": boxed,
            "a script of `cv2.grabCut`": ["-c", GRABCUT_SCRIPT, coffee, f"{folder}/mask.png"],
            "`segcrf segment coffee.png`": segment,
        }

        def seconds(arguments: list[str]) -> float:
            environment = os.environ | {"NUMBA_CACHE_DIR": folder}
            run = partial(subprocess.run, env=environment, check=True, capture_output=True)
            return timed(partial(run, [sys.executable, *arguments]))[1]

        compiling = seconds(boxed)
        rounds = [[seconds(command) for command in commands.values()] for _ in range(REPEATS)]
    rows = [*zip(commands, np.min(rounds, axis=0), strict=True), ("the box, compiling", compiling)]
    print_table(["Whole process", "Seconds"], ([name, f"{time:.2f}"] for name, time in rows))


PARTS = {
    part.__name__: part for part in (cuts, floats, expansions, bp, gaps, stereo, memory, startup)
}

if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    chosen = arguments.parse_args()
    for labels, solver in [(2, "graphcut"), (3, "graphcut"), (3, "swap"), (3, "icm"), (3, "bp")]:
        ours(photo_energy(chosen.data, labels, "weak"), solver, max_iter=1)  # compile or load
    for name in chosen.only:
        PARTS[name](chosen.data)
