import os
import shutil
from dataclasses import dataclass

import numpy as np
import pytest
from playwright.sync_api import Page, expect, sync_playwright

import segcrf
from segcrf.editor.hints import Hints, Sketch
from segcrf.editor.session import Session
from segcrf.io.palette import label_colors

SHAPE = (120, 160)
QUIET_BROWSER = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
]
# Long enough for a first compile on a busy machine. A test that passes never waits for it.
PATIENCE_MS = 90_000


@pytest.fixture(scope="session")
def truth():
    """A ground (1) with a disc (2) on its left and a square (3) on its right."""
    y, x = np.indices(SHAPE)
    return 1 + (np.hypot(x - 45, y - 60) < 25) + 2 * (np.maximum(abs(x - 120), abs(y - 60)) < 20)


@pytest.fixture
def photo(tmp_path, truth):
    colors = np.array([[0, 0, 0], [90, 110, 90], [190, 100, 80], [90, 110, 200]])
    noisy = np.random.default_rng(0).normal(colors[truth], 22).clip(0, 255)
    path = tmp_path / "café [1] $x 'a' &amp; <b>.png"
    segcrf.write_image(path, noisy.astype(np.uint8))
    return path


@pytest.fixture
def session(photo):
    session = Session(photo.name, segcrf.open_image(photo), Hints(Sketch(), "graphcut", None), {})
    yield session
    session.answer()  # so that no segmentation runs on into the next test


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        give_up = pytest.fail if os.environ.get("SEGCRF_REQUIRE_BROWSER") else pytest.skip
        give_up("no chromium on PATH: install it to test the pages in a browser")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET_BROWSER)


@pytest.fixture
def page(browser):
    """A tab with a mouse and a touch screen, in which no script may fail."""
    context = browser.new_context(viewport={"width": 900, "height": 600}, has_touch=True)
    context.set_default_timeout(PATIENCE_MS)
    page, failures = context.new_page(), []
    page.on("pageerror", lambda error: failures.append(error))
    yield page
    context.close()
    assert not failures


@dataclass
class Painter:
    """Works the editor as a user does. Points are pixels of the image."""

    page: Page

    def open(self, address):
        self.page.goto(address)
        self.settle()

    def settle(self):
        """Wait until the overlay shows the newest hints, at the newest zoom."""
        expect(self.page.locator("main")).to_have_attribute("aria-busy", "false")
        self.page.evaluate("""async () => {
            await document.getElementById("photo").decode();
            await new Promise(requestAnimationFrame);
            await new Promise(requestAnimationFrame);
        }""")

    def on_screen(self, x, y):
        photo = self.page.locator("#photo").bounding_box()
        scale = photo["width"] / SHAPE[1]
        return photo["x"] + (x + 0.5) * scale, photo["y"] + (y + 0.5) * scale

    def drag(self, first, *others, key=None):
        """Press `key`, if any, and drag the mouse through the points."""
        if key:
            self.page.keyboard.press(key)
        self.page.mouse.move(*self.on_screen(*first))
        self.page.mouse.down()
        for point in others:
            self.page.mouse.move(*self.on_screen(*point))
        self.page.mouse.up()

    def color(self, canvas, x, y):
        """The red, green, blue and alpha that a layer has over a pixel."""
        script = """(canvas, [x, y]) => {
            const { left, top } = canvas.getBoundingClientRect();
            return [...canvas.getContext("2d").getImageData(x - left, y - top, 1, 1).data];
        }"""
        return self.page.locator(canvas).evaluate(script, self.on_screen(x, y))

    def label(self, canvas, x, y):
        """The class whose colour a layer has over a pixel; None where it is clear."""
        *color, alpha = self.color(canvas, x, y)
        palette = np.array(list(label_colors(range(10)).values()))
        return np.abs(palette - color).sum(axis=1).argmin() if alpha else None


@pytest.fixture
def painter(page):
    return Painter(page)
