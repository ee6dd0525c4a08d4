"""Time and peak memory of `segcrf segment --tile` from 10 megapixels to 1 gigapixel.

The images are generated, as tiled TIFFs in the temporary folder (up to 1.1 GB). Each run is the
whole command, from file to file, on a cluster of single-threaded worker processes on loopback.
Memory is the peak of the sum over the command, the scheduler and the workers.
"""

import argparse
import json
import math
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil
import tifffile
from common import print_table
from distributed import LocalCluster
from scipy import ndimage

SIZES = {
    "full": {"planes": (3200, 8192, 31744), "volume": 512, "workers": 8192},
    "quick": {"planes": (2200, 3200), "volume": 170, "workers": 3200},
}
TILES = {2: 1024, 3: 128}
# Of the pattern that an image repeats: no multiple of a tile, so that all tiles differ.
PERIODS = {2: 1500, 3: 150}
STORED_TILE = 256


class Run(NamedTuple):
    seconds: float
    peak_bytes: int
    record: dict


def write_image(path: Path, shape: tuple[int, ...]) -> None:
    """Write blobs about 40 pixels wide, whose two grey levels are 3 sigma of the noise apart."""
    rng, period = np.random.default_rng(0), PERIODS[len(shape)]
    hills = ndimage.gaussian_filter(rng.normal(size=[period] * len(shape)), 8, mode="wrap")
    pattern = (np.where(hills > 0, 158, 98) + rng.normal(0, 20, hills.shape)).clip(0, 255)
    pages = np.pad(
        pattern.astype(np.uint8).reshape(-1, period, period),
        [(0, 0), (0, STORED_TILE), (0, STORED_TILE)],
        mode="wrap",
    )
    tiles = (
        pages[page % len(pages), top % period :, left % period :][:STORED_TILE, :STORED_TILE]
        for page in range(math.prod(shape[:-2]))
        for top in range(0, shape[-2], STORED_TILE)
        for left in range(0, shape[-1], STORED_TILE)
    )
    tifffile.imwrite(path, tiles, shape=shape, dtype=np.uint8, tile=(STORED_TILE, STORED_TILE))


def segment(path: Path, ndim: int, address: str) -> Run:
    line = ["segment", path, "--classes", 2, "--tile", TILES[ndim], "--scheduler", address]
    line += ["--out", path.parent / "out", "--json"]
    peak, start = 0, time.perf_counter()
    command = [sys.executable, "-m", "segcrf", *map(str, line)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        while process.poll() is None:
            peak = max(peak, memory_in_use())
            time.sleep(0.1)
        seconds, output = time.perf_counter() - start, process.stdout.read()
    if process.returncode:
        sys.exit(f"segcrf failed on {path}")
    return Run(seconds, peak, json.loads(output))


def memory_in_use() -> int:
    total = 0
    for process in (psutil.Process(), *psutil.Process().children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            total += process.memory_info().rss
    return total


@contextmanager
def cluster_of(workers: int, folder: Path) -> Iterator[str]:
    """Give the address of a cluster whose workers have loaded their libraries."""
    with LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        host="127.0.0.1",
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        worker_dashboard_address="127.0.0.1:0",
    ) as cluster:
        write_image(folder / "warm.tif", (64, 8 * TILES[2]))
        segment(folder / "warm.tif", 2, cluster.scheduler_address)
        yield cluster.scheduler_address


def measured(shape: tuple[int, ...], address: str, folder: Path) -> Run:
    write_image(folder / "image.tif", shape)
    return segment(folder / "image.tif", len(shape), address)


def row(shape: tuple[int, ...], workers: int, run: Run) -> list[object]:
    pixels, record = math.prod(shape), run.record
    return [
        " × ".join(f"{length:,}" for length in shape),
        f"{pixels / 1e6:,.0f}",
        workers,
        f"{run.seconds:.1f}",
        f"{run.seconds / pixels * 1e9:.0f}",
        f"{record['seconds'] / pixels * 1e9:.0f}",
        f"{run.peak_bytes / 1e9:.2f}",
        record["status"],
    ]


def main() -> None:
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("data", nargs="?", help="not needed, as the images are generated")
    arguments.add_argument("--quick", action="store_true", help="use at most 10 megapixels")
    sizes = SIZES["quick" if arguments.parse_args().quick else "full"]
    shapes = [(side, side) for side in sizes["planes"]] + [(sizes["volume"],) * 3]
    compared, runs = (sizes["workers"],) * 2, {}

    def rows(folder: Path) -> Iterator[list[object]]:
        for workers, own_shapes in (1, [compared]), (2, shapes):
            with cluster_of(workers, folder) as address:
                for shape in own_shapes:
                    runs[shape, workers] = measured(shape, address, folder)
                    yield row(shape, workers, runs[shape, workers])

    header = ["Size", "Megapixels", "Workers", "Seconds", "ns a pixel", "Without start-up"]
    with tempfile.TemporaryDirectory() as folder:
        print_table([*header, "Peak GB", "Status"], rows(Path(folder)))
    one, two = runs[compared, 1], runs[compared, 2]
    least, most = (runs[shape, 2].seconds / math.prod(shape) for shape in (shapes[0], shapes[-2]))
    print(f"Two workers are {one.seconds / two.seconds:.2f} times as fast as one.")
    print(f"A pixel of the largest plane takes {most / least:.2f} times as long as of the least.")


if __name__ == "__main__":
    main()
