"""Time from the end of a stroke in ``segcrf paint`` to the frame that shows its labels.

The same strokes are timed through `Segmenter`, and in a fresh `segment`, whose labels must agree.
Needs Playwright, from the dev extra, and chromium on PATH.
"""

import csv
import math
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from common import parser, print_table
from playwright.sync_api import Browser, Page, sync_playwright

import segcrf
from segcrf.io.annotations.hints_file import read_hints
from segcrf.tasks.annotating.marks import layer_marks

PHOTOS, STROKES_A_PHOTO = 4, 4
MEGAPIXELS = (1, 12)
# A user looks at the first result for at least this long, while the editor loads its kernels.
LOOKING_MS = 1000
# So that the frames of the stroke itself are drawn before it ends, as they are under a hand.
LIFTING_MS = 50
# Enlarging a photo removes its grain, which a camera's file of that size would have.
GRAIN = 3
OBJECT, BACKGROUND = 255, 0
QUIET_BROWSER = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
]
# The clock stops in the first task after the frame in which the page is no longer busy.
STOPWATCH = """() => {
    const main = document.querySelector("main");
    window.latency = new Promise((resolve) => {
        addEventListener("pointerup", ({ timeStamp }) => {
            const observer = new MutationObserver(() => {
                if (main.ariaBusy !== "false") return;
                observer.disconnect();
                const stop = () => resolve(performance.now() - timeStamp);
                requestAnimationFrame(() => setTimeout(stop));
            });
            observer.observe(main, { attributes: true });
        }, { once: true, capture: true });
    });
}"""


def enlarged(data: Path, row: dict[str, str], megapixels: int, folder: Path) -> dict[str, list]:
    """Write a photo at the wanted size; return the arguments for each kind of hint."""
    photo = segcrf.read_image(next(data.glob(f"images/{row['name']}.*")))
    scale = math.sqrt(megapixels * 1e6 / math.prod(photo.shape[:2]))
    large = cv2.resize(photo, None, fx=scale, fy=scale, interpolation=cv2.INTER_CUBIC)
    grain = GRAIN * np.random.default_rng(0).standard_normal(large.shape, np.float32)
    image, scribbles = folder / "photo.npy", folder / "scribbles.png"
    segcrf.write_image(image, np.clip(large + grain, 0, 255).astype(np.uint8))
    marks = segcrf.read_labels(data / "scribbles" / f"{row['name']}.png")
    segcrf.write_labels(
        scribbles, cv2.resize(marks, large.shape[1::-1], interpolation=cv2.INTER_NEAREST)
    )
    box = ",".join(str(round(int(row[edge]) * scale)) for edge in ("x0", "y0", "x1", "y1"))
    return {"strokes": [image, "--scribbles", scribbles], "box": [image, "--box", box]}


@contextmanager
def editor(browser: Browser, arguments: list) -> Iterator[Page]:
    """Run the command, and give its page once that shows the first overlay."""
    command = [sys.executable, "-m", "segcrf", "paint", *arguments, "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        try:
            with browser.new_page(viewport={"width": 1440, "height": 900}) as page:
                page.set_default_timeout(180_000)
                page.goto(re.search(r"http://\S+", process.stdout.readline().decode())[0])
                page.wait_for_selector("main[aria-busy=false]")
                page.wait_for_timeout(LOOKING_MS)
                yield page
        finally:
            process.terminate()


def stroke_times(page: Page, truth: np.ndarray) -> Iterator[float]:
    """Paint short strokes of each class in turn; give their latencies in ms."""
    photo, generator = page.locator("#photo").bounding_box(), np.random.default_rng(0)
    has_object = page.locator("#selected").is_visible()
    page.keyboard.press("b")
    for index in range(STROKES_A_PHOTO):
        label, value = [(1, OBJECT), (2, BACKGROUND)][index % 2]
        depth = cv2.distanceTransform(np.pad(truth == value, 1).view(np.uint8), cv2.DIST_L2, 3)
        row, column = generator.choice(np.argwhere(depth[1:-1, 1:-1] > depth.max() / 2))
        scale = photo["width"] / truth.shape[1]
        x, y = photo["x"] + column * scale, photo["y"] + row * scale
        if has_object:
            page.check(f"[name=side][value='{label}']")
        else:
            page.keyboard.press(str(label))
        page.evaluate(STOPWATCH)
        page.mouse.move(x, y)
        page.mouse.down()
        page.mouse.move(x + depth.max() / 3 * scale, y, steps=8)
        page.wait_for_timeout(LIFTING_MS)
        page.mouse.up()
        yield page.evaluate("latency")


def replayed(image: np.ndarray, hints: Path) -> Iterator[tuple[float, float]]:
    """Give the ms that each stroke of a hints file takes in a `Segmenter`, and in `segment`."""
    segmenter, (layer,) = segcrf.Segmenter(image), read_hints(hints).layers
    for count in range(len(layer.strokes) + 1):
        marks = layer_marks(replace(layer, strokes=layer.strokes[:count]), image.shape[:2])
        given = {"box": layer.box, "scribbles": marks if marks.any() else None}
        start = time.perf_counter()
        labels = segmenter.update(**given).labels
        middle = time.perf_counter()
        fresh = segcrf.segment(image, **given).labels
        if count:
            yield 1000 * (middle - start), 1000 * (time.perf_counter() - middle)
        assert np.array_equal(labels, fresh)


def rows(browser: Browser, data: Path, sizes: list[int], folder: Path) -> Iterator[list[str]]:
    with (data / "boxes.csv").open() as file:
        photos = list(csv.DictReader(file))
    for megapixels in sizes:
        times: dict[str, list] = {"strokes": [[], []], "box": [[], []]}
        for photo in photos[:: len(photos) // PHOTOS][:PHOTOS]:
            truth = segcrf.read_labels(data / "truth" / f"{photo['name']}.png")
            for hint, arguments in enlarged(data, photo, megapixels, folder).items():
                out = Path(tempfile.mkdtemp(dir=folder))
                with editor(browser, [*arguments, "--out", out]) as page:
                    times[hint][0] += stroke_times(page, truth)
                times[hint][1] += replayed(np.load(arguments[0]), out / "photo.hints.json")
        for hint, (shown, again) in times.items():
            figures = np.median(shown), max(shown), *np.median(again, axis=0)
            yield [f"{megapixels} MP", hint, *(f"{figure:,.0f} ms" for figure in figures)]


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--megapixels", type=int, nargs="+", default=MEGAPIXELS)
    options = arguments.parse_args()
    header = ["Photo", "Hints", "In the page", "Worst", "Segmenter", "segment"]
    with sync_playwright() as playwright, tempfile.TemporaryDirectory() as folder:
        program = shutil.which("chromium") or sys.exit("chromium is not on PATH")
        browser = playwright.chromium.launch(executable_path=program, args=QUIET_BROWSER)
        print_table(
            header, rows(browser, options.data / "objects", options.megapixels, Path(folder))
        )


if __name__ == "__main__":
    main()
