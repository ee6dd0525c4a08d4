"""The editor's page in Chromium. Each test is one stretch of a user's work."""

import numpy as np
import pytest
from playwright.sync_api import expect

GROUND, DISC, SQUARE = [(8, 8), (150, 8), (150, 110)], [(35, 60), (55, 60)], [(110, 60), (130, 60)]


@pytest.fixture
def editor(painter, run):
    painter.open(run.serve())
    return painter


@pytest.fixture
def painted(editor):
    editor.drag(*GROUND, key="b")
    editor.drag(*DISC, key="2")
    editor.settle()
    return editor


def add_class(page, name):
    page.keyboard.press("n")
    page.keyboard.type(f"{name}\n")


def test_painting_erasing_and_removing_classes(painted, page, run, truth):
    assert painted.label("#overlay", 45, 45) == 2 and painted.label("#overlay", 80, 20) == 1
    add_class(page, "class 2")  # a name that is taken
    page.click("#class-dialog [data-closes]")
    expect(page.locator("#classes span")).to_have_count(2)
    add_class(page, "square")
    painted.drag(*SQUARE)
    painted.settle()
    assert painted.label("#overlay", 120, 50) == 3 and np.mean(run.labels() == truth) > 0.97

    page.keyboard.press("Control+z")
    painted.settle()
    assert painted.label("#overlay", 120, 50) != 3 and painted.label("#strokes", 120, 60) is None
    page.click("#redo")
    painted.settle()
    assert painted.label("#strokes", 120, 60) == 3
    painted.drag((111, 61), (130, 59), key="e")
    painted.settle()
    assert painted.label("#strokes", 120, 60) is None and run.labels().max() == 2

    page.locator("#classes button").nth(1).click()
    page.fill("#class-color", "#ff00ff")
    page.click("#class-dialog .primary")
    painted.settle()
    assert painted.color("#strokes", 45, 60) == [255, 0, 255, 255]
    page.locator("#classes button").nth(1).click()
    page.dblclick("#remove-class")
    expect(page.locator("#class-removal")).to_contain_text("1 image")
    expect(page.get_by_role("button", name="OK")).to_be_hidden()
    page.click("#confirm-removal")
    expect(page.locator("#classes span")).to_have_text(["Class 1", "square"])
    assert run.marks().max() == 1


def test_settings_hand_the_keys_back(painted, page, run):
    page.select_option("#solver", "icm")
    page.fill("#smoothness", "0")
    page.locator("#redo").evaluate("(button) => button.onclick()")  # a reply arrives mid-typing
    painted.settle()
    page.keyboard.type("\ne")
    painted.settle()
    expect(page.locator("[value=eraser]")).to_be_checked()
    assert (run.hints()["solver"], run.hints()["smoothness"]) == ("icm", 0)
    assert page.inner_text("#energy") == page.inner_text("#before-energy") != ""

    page.fill("#smoothness", "")
    page.keyboard.type("95,0e-1\n1f")
    painted.settle()
    expect(page.get_by_role("radio", name="Class 1")).to_be_checked()
    before = run.labels(address="/labels/before")
    y, x = np.argwhere(before != run.labels())[0]
    assert run.hints()["smoothness"] == 9.5 and painted.label("#overlay", x, y) == before[y, x]
    page.keyboard.press("h")
    expect(page.locator("#overlay")).to_be_hidden()


def test_a_stroke_lands_under_the_pointer_after_zoom_and_pan(editor, page, run):
    fitted = page.locator("#photo").bounding_box()
    page.mouse.move(*editor.on_screen(45, 60))
    zoom = page.inner_text("#zoom-fit")
    page.mouse.wheel(0, -600)
    expect(page.locator("#zoom-fit")).not_to_have_text(zoom)
    anchor = editor.on_screen(45, 60)
    page.keyboard.down("Space")
    editor.drag((45, 60), (50, 60))
    page.keyboard.up("Space")
    editor.settle()
    assert editor.on_screen(45, 60)[0] > anchor[0] + 20

    editor.drag((47, 58), key="b")
    editor.settle()
    assert np.argwhere(run.marks()).mean(axis=0).tolist() == [58, 47]
    page.keyboard.press("0")
    editor.settle()
    assert page.locator("#photo").bounding_box() == fitted


def test_fingers_paint_zoom_and_scroll_on_a_tablet(editor, page, run):
    page.set_viewport_size({"width": 768, "height": 1024})
    page.keyboard.press("b")
    editor.settle()
    screen = page.context.new_cdp_session(page)

    def swipe(*steps):
        kinds = ["Start", *["Move"] * (len(steps) - 1), "End"]
        for kind, fingers in zip(kinds, [*steps, []], strict=True):
            points = [{"id": id_, "x": x, "y": y} for id_, (x, y) in enumerate(fingers)]
            screen.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": points})
        editor.settle()

    at = editor.on_screen
    swipe([at(35, 60)], [at(55, 60)])
    assert run.marks()[60, 45] == 1
    width = page.locator("#photo").bounding_box()["width"]
    swipe([at(70, 60), at(90, 60)], [at(60, 60), at(100, 60)])
    assert page.locator("#photo").bounding_box()["width"] == pytest.approx(2 * width, rel=0.05)
    assert run.stroke_labels() == [1]
    for control in ("#save", "#undo", "#solver"):
        expect(page.locator(control)).to_be_in_viewport()

    def slider():
        box = page.locator("#smoothness-slider").bounding_box()
        return box["x"] + 20, box["y"] + box["height"] / 2

    x, y = slider()
    swipe(*([(x + 20 * step, y)] for step in range(4)))
    chosen = run.hints()["smoothness"]
    swipe(*([(x + step, y - 15 * step)] for step in range(5)))
    assert slider()[1] < y and run.hints()["smoothness"] == chosen > 0.5


def test_work_survives_a_reload_a_second_tab_and_a_full_disk(painted, page, run, start, out):
    page.route("**/edits?*", lambda route: route.abort())
    painted.drag(*SQUARE)
    expect(page.locator("#kept")).not_to_have_text("Hints saved")
    page.reload()
    page.unroute("**/edits?*")
    painted.settle()
    assert [painted.label("#strokes", x, 60) for x in (150, 45, 120)] == [1, 2, 2]

    run.edit({"type": "box", "box": [95, 35, 145, 85], "layer": "other tab's", "class": 1})
    expect(page.locator("#objects span")).to_have_text(["Class 1 #1"])

    out.rename(out.with_name("aside"))
    out.write_text("a file in the way")
    page.keyboard.press("Control+z")
    expect(page.locator("#alarm")).to_contain_text("Not saved: can't write")
    out.unlink()
    expect(page.locator("#kept")).to_have_text("Hints saved")

    port = run.server.port
    run.stop()
    page.keyboard.press("r")
    painted.drag((95, 35), (145, 85))
    expect(page.locator("#alarm")).to_contain_text("nothing can be marked")
    painted.drag((15, 30), (75, 90))
    start().serve(port)
    page.keyboard.press("Control+s")
    expect(page.locator("#alarm")).to_contain_text("each run has a new one")
    expect(page.locator("#objects span")).to_have_count(0)
    assert not list(out.glob("*.png"))


def test_a_slow_answer_never_replaces_a_newer_one(painted, page):
    held = []
    page.route("**/labels/after?*", held.append, times=1)
    with page.expect_request("**/labels/after?*"):
        painted.drag((80, 100), key="1")
    old_answer = page.request.get(page.url.replace("/?", "/labels/after?"))
    add_class(page, "square")
    painted.drag(*SQUARE)
    painted.settle()
    with page.expect_request_finished(lambda request: request == held[0].request):
        held[0].fulfill(response=old_answer)
    painted.settle()
    assert painted.label("#overlay", 120, 50) == 3
