import itertools
import json
import os
import shutil
import threading
import time
from dataclasses import dataclass

import numpy as np
import pytest
from flask.testing import FlaskClient
from playwright.sync_api import Page, expect, sync_playwright

import segcrf
from segcrf.editor.app import Terminal, create_app
from segcrf.editor.folder import Folder
from segcrf.editor.guards import Keys
from segcrf.editor.server import listening_server
from segcrf.editor.start import Options
from segcrf.io.palette import label_colors
from segcrf.tasks.annotating.marks import layer_marks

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
    path = tmp_path / "photos" / "café [1] $x 'a' &amp; <b>.png"
    segcrf.write_image(path, noisy.astype(np.uint8))
    return path


@pytest.fixture
def photos(photo):
    """The photo, a file that is no image, and two more copies of the photo."""
    photo.with_name("damaged.png").write_text("not an image")
    for name in ("second.png", "third.png"):
        shutil.copy(photo, photo.with_name(name))
    return sorted(photo.parent.iterdir())


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


class Client(FlaskClient):
    """Adds the run's token to each address."""

    token = ""

    def open(self, address, **request):
        return super().open(
            f"{address}{'&' if '?' in address else '?'}token={self.token}", **request
        )


class Run:
    """One run of the editor, as a script would talk to it."""

    _ids = itertools.count()

    def __init__(self, paths, out, **options):
        self.folder = Folder(paths, out, Options(**options))
        self.keys = Keys()
        self.app = create_app(self.folder, Terminal(print, lambda *_: ("", "")), self.keys)
        self.client = Client(self.app, self.app.response_class)
        self.client.token = self.keys.token
        self.server = None

    def post(self, address, fields=(), **request):
        body = {"id": str(next(self._ids)), **dict(fields)}
        return self.client.post(address, json=body, **request)

    def edit(self, *changes, **shared):
        """Send edits that must succeed, and return the hints after the last."""
        for change in changes:
            response = self.post("/edits", change | shared)
            assert response.status_code == 200, response.json
        return response.json

    def job(self, address="/export"):
        """Run a job on the whole folder, and return how it ended."""
        progress = self.post(address).json
        while progress["isRunning"]:
            time.sleep(0.01)
            progress = self.client.get("/status").json["job"]
        return progress

    def hints(self, image=0):
        return self.client.get(f"/setup?image={image}").json["hints"]

    def facts(self, image=0):
        return json.loads(self.client.get(f"/labels/after?image={image}").headers["Segcrf-Facts"])

    def labels(self, image=0, address="/labels/after"):
        body = self.client.get(f"{address}?image={image}").data
        ends, labels = np.frombuffer(body, "<u4").reshape(-1, 2).T
        return np.repeat(labels, np.diff(ends.astype(int), prepend=0)).reshape(SHAPE)

    def layers(self, image=0):
        return list(self.folder.session(image).journal.hints.layers.values())

    def stroke_labels(self):
        return [stroke.label for layer in self.layers() for stroke in layer.strokes]

    def marks(self):
        return layer_marks(self.layers()[0], SHAPE)

    def serve(self, port=0):
        """Listen for a browser, and return the address."""
        self.server = listening_server(self.app, port)
        threading.Thread(target=self.server.serve_forever, args=[0.02], daemon=True).start()
        return f"http://127.0.0.1:{self.server.port}/?token={self.keys.token}"

    def stop(self):
        if self.server is not None:
            self.server.shutdown()
            self.server.server_close()
        self.server = None
        for number in range(len(self.folder.paths)):
            if session := self.folder.open_session(number):
                session.answer()  # so that no segmentation runs on into the next test


@pytest.fixture
def start(photo, out):
    """Starts a run of the editor, by default on the one photo."""
    runs = []

    def started(paths=(photo,), **options):
        runs.append(Run(paths, out, **options))
        return runs[-1]

    yield started
    for run in runs:
        run.stop()


@pytest.fixture
def run(start):
    return start()


@pytest.fixture(scope="session")
def program():
    """Finds a browser on PATH. Without it a test is skipped, or in CI fails."""

    def found(*names):
        if path := next(filter(None, map(shutil.which, names)), None):
            return path
        give_up = pytest.fail if os.environ.get("SEGCRF_REQUIRE_BROWSER") else pytest.skip
        return give_up(f"no {names[0]} on PATH: install it to test the pages in a browser")

    return found


@pytest.fixture(scope="module")
def browser(program):
    chromium = program("chromium", "chromium-browser")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET_BROWSER)


@pytest.fixture
def page(browser):
    """A tab with a mouse and a touch screen, in which no script may fail."""
    context = browser.new_context(viewport={"width": 1000, "height": 800}, has_touch=True)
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
            await new Promise(requestAnimationFrame);
            await new Promise(requestAnimationFrame);
        }""")

    def on_screen(self, x, y):
        photo = self.page.locator("#photo").bounding_box()
        scale = photo["width"] / SHAPE[1]
        return photo["x"] + (x + 0.5) * scale, photo["y"] + (y + 0.5) * scale

    def drag(self, first, *others, key=None, button="left"):
        """Press `key`, if any, and drag the mouse through the points. One point is a click."""
        if key:
            self.page.keyboard.press(key)
        self.page.mouse.move(*self.on_screen(*first))
        self.page.mouse.down(button=button)
        for point in others:
            self.page.mouse.move(*self.on_screen(*point))
        self.page.mouse.up(button=button)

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
