"""One stretch of work in Firefox. Playwright can't drive a stock Firefox; Mozilla's driver can."""

import numpy as np
import pytest
from marionette_driver import By, Wait
from marionette_driver.keys import Keys
from marionette_driver.marionette import Marionette

# Long enough for a first compile on a busy machine.
PATIENCE = 90
SETTLED = "return document.querySelector('main').ariaBusy === 'false'"
ALPHA_AT = """
    const [id, x, y] = arguments;
    const canvas = document.getElementById(id), copy = new OffscreenCanvas(1, 1).getContext("2d");
    const { left, top, width } = canvas.getBoundingClientRect(), scale = canvas.width / width;
    copy.drawImage(canvas, Math.round((left - x) * scale), Math.round((top - y) * scale));
    return copy.getImageData(0, 0, 1, 1).data[3];
"""

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::ResourceWarning")


@pytest.fixture
def firefox(program, tmp_path):
    path = program("firefox-esr", "firefox")
    log = str(tmp_path / "firefox.log")
    browser = Marionette(bin=path, headless=True, port=0, gecko_log=log, workspace=str(tmp_path))
    try:
        browser.start_session()
        yield browser
    finally:
        browser.cleanup()


def test_labelling_a_folder(firefox, start, photos, out, truth):
    def until(script):
        Wait(firefox, PATIENCE, interval=0.05).until(lambda _: firefox.execute_script(script))

    def on_screen(x, y):
        photo = firefox.find_element(By.ID, "photo").rect
        scale = photo["width"] / truth.shape[1]
        return round(photo["x"] + (x + 0.5) * scale), round(photo["y"] + (y + 0.5) * scale)

    def drag(first, *others):
        mouse = firefox.actions.sequence("pointer", "mouse", {"pointerType": "mouse"})
        mouse.pointer_move(*on_screen(*first)).pointer_down()
        for point in others:
            mouse.pointer_move(*on_screen(*point))
        mouse.pointer_up().perform()
        until(SETTLED)

    def press(keys):
        firefox.actions.sequence("key", "keyboard").send_keys(keys).perform()
        until(SETTLED)

    def alphas(canvas):
        places = [on_screen(45, 75), on_screen(120, 70), on_screen(80, 10)]
        return [firefox.execute_script(ALPHA_AT, [canvas, *place]) for place in places]

    run = start(photos)
    firefox.navigate(run.serve())
    until(SETTLED)
    drag((15, 30), (75, 90))
    press(f"nsquare{Keys.RETURN}")
    drag((92, 32), (120, 88))
    drag((120, 88), (148, 88))  # its lower right handle
    press("b")
    drag((110, 50), (130, 50))
    assert np.mean(run.labels() == np.choose(truth - 1, [0, 1, 3])) > 0.98
    assert run.hints()["classes"][2]["name"] == "square" and len(run.layers()[1].strokes) == 1
    assert np.sign(alphas("overlay")).tolist() == [1, 1, 0]
    press("p")
    drag((70, 3), (95, 3), (95, 20), (70, 20))
    assert run.labels()[10, 80] == 3 and alphas("overlay")[2] > 0
    press(f"{Keys.DELETE}t")
    assert alphas("cutout") == [255, 255, 0]

    firefox.find_element(By.ID, "done").click()
    until("return document.title.startsWith('second.png')")
    firefox.find_element(By.ID, "export").click()
    until("return document.getElementById('job-summary').textContent.includes('2 objects')")
    assert (out / "coco.json").exists()
