"""Each job on a large image against the number of threads, and the share of it that is serial.

The serial share is measured on one thread, in CPU time: all that is done outside `parallel_map`,
and the longest item of each call. Waiting for the GIL or for memory shows only in the wall times.
"""

import argparse
import os
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from unittest import mock

import cv2
import numpy as np
from common import print_table, timed

import segcrf
from segcrf.base.threads import parallel_map, thread_count

SAMPLES = Path(__file__).parent.parent / "sample_images"
COFFEE_BOX = np.array([72, 14, 484, 392])


def sample(name: str, pixels: float, method: int = cv2.INTER_CUBIC) -> np.ndarray:
    image = segcrf.read_labels(SAMPLES / name) if "scribbles" in name else None
    image = segcrf.read_image(SAMPLES / name) if image is None else image.astype(np.uint8)
    scale = (pixels / image.shape[0] / image.shape[1]) ** 0.5
    return cv2.resize(image, None, fx=scale, fy=scale, interpolation=method)


def noisy(image: np.ndarray, sigma: float) -> np.ndarray:
    return image + sigma * np.random.default_rng(0).standard_normal(image.shape, np.float32)


def box(pixels: float) -> Callable[[], object]:
    image = sample("coffee.png", pixels)
    return partial(segcrf.segment, image, box=COFFEE_BOX * len(image) / 400)


def scribbles(pixels: float) -> Callable[[], object]:
    marks = sample("chelsea.scribbles.png", pixels, cv2.INTER_NEAREST)
    return partial(segcrf.segment, sample("chelsea.png", pixels), scribbles=marks)


def unhinted(name: str, pixels: float, **keywords: object) -> Callable[[], object]:
    return partial(segcrf.segment, sample(name, pixels), **keywords)


def page(pixels: float) -> Callable[[], object]:
    text = segcrf.read_image(SAMPLES / "text.png")
    copies = round((pixels / text.size) ** 0.5)
    return partial(segcrf.segment, np.tile(text, (copies, copies)), subject="ink")


def scores(classes: int, pixels: float) -> Callable[[], object]:
    image = sample("coffee.png", pixels)
    logits = 3 * np.eye(classes, dtype=np.float32)[image[..., 0] // (256 // classes + 1)]
    return partial(segcrf.refine, noisy(logits, 1), image, kind="logits")


def denoising(pixels: float) -> Callable[[], object]:
    return partial(segcrf.denoise, noisy(sample("camera.png", pixels), 15))


# Each job, and its megapixels.
JOBS = {
    "Box": (box, 24),
    "Scribbles": (scribbles, 12),
    "Foreground": (partial(unhinted, "cell.png", classes=2), 12),
    "Two tones": (partial(unhinted, "camera.png", find="tones", classes=2), 12),
    "No hints": (partial(unhinted, "coffee.png"), 6),
    "Ink": (page, 6),
    "Refine 2 classes": (partial(scores, 2), 12),
    "Refine 4 classes": (partial(scores, 4), 6),
    "Denoise": (denoising, 6),
}


class Stopwatch:
    """Stands in for `parallel_map`, and adds up the time that more threads could save."""

    def __init__(self) -> None:
        self.shareable, self.depth = 0.0, 0

    def __call__(self, function: Callable[[object], object], items: Iterable[object]) -> list:
        items = list(items)
        if self.depth or len(items) < 2:
            return parallel_map(function, items)
        self.depth, outcomes, times = 1, [], []
        for item in items:
            started = time.process_time()
            outcomes.append(function(item))
            times.append(time.process_time() - started)
        self.shareable, self.depth = self.shareable + sum(times) - max(times), 0
        return outcomes

    @contextmanager
    def installed(self) -> Iterator[None]:
        with ExitStack() as patches:
            for name, module in list(sys.modules.items()):
                if name.startswith("segcrf") and "parallel_map" in vars(module):
                    patches.enter_context(mock.patch.object(module, "parallel_map", self))
            yield


def row(name: str, counts: list[int]) -> list[str]:
    make, megapixels = JOBS[name]
    make(5e5)()  # loads the kernels
    job, watch = make(megapixels * 1e6), Stopwatch()
    os.environ["SEGCRF_THREADS"], started = "1", time.process_time()
    with watch.installed():
        seconds = [timed(job)[1]]
    serial = 1 - watch.shareable / (time.process_time() - started)
    for count in counts[1:]:
        os.environ["SEGCRF_THREADS"] = str(count)
        seconds.append(timed(job)[1])
    return [name, str(megapixels), *(f"{each:.2f} s" for each in seconds), f"{serial:.0%}"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", help=f"some of: {', '.join(JOBS)}")
    counts = [1 << power for power in range(thread_count().bit_length())]
    header = ["Job", "Megapixels", *(f"{count} threads" for count in counts), "Serial"]
    print_table(header, (row(name, counts) for name in parser.parse_args().jobs or JOBS))
