"""The editor's page in a real browser."""

import threading

import numpy as np
import pytest
from playwright.sync_api import expect

from segcrf.editor.app import create_app, listening_server

GROUND, DISC, SQUARE = [(8, 8), (150, 8), (150, 110)], [(35, 60), (55, 60)], [(110, 60), (130, 60)]


@pytest.fixture
def server(session):
    with listening_server(create_app(session, save=None), 0) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def editor(painter, server):
    painter.open(f"http://127.0.0.1:{server.port}/")
    return painter


@pytest.fixture
def painted(editor):
    editor.drag(*GROUND)
    editor.drag(*DISC, key="2")
    editor.settle()
    return editor


def test_the_overlay_follows_strokes_undo_and_the_eraser(painted, page, session, truth):
    expect(page.locator("#name")).to_have_text(session.name)
    assert painted.label("#overlay", 45, 45) == 2 and painted.label("#overlay", 80, 20) == 1
    painted.drag(*SQUARE, key="n")
    painted.settle()
    assert painted.label("#overlay", 120, 50) == 3
    assert np.mean(session.answer().result.labels == truth) > 0.97

    page.keyboard.press("Control+z")
    painted.settle()
    assert painted.label("#overlay", 120, 50) != 3 and painted.label("#strokes", 120, 60) is None
    page.click("#redo")
    painted.settle()
    assert painted.label("#strokes", 120, 60) == 3

    page.fill("#brush-size", "40")
    painted.drag(*SQUARE, key="e")
    painted.settle()
    assert painted.label("#strokes", 120, 60) is None
    assert session.answer().result.class_ids == (1, 2)


def test_settings_and_the_before_view(painted, page, session):
    page.select_option("#solver", "icm")
    page.fill("#smoothness", "0")
    page.locator("#redo").evaluate("(button) => button.onclick()")  # a reply arrives mid-typing
    painted.settle()
    page.press("#smoothness", "Enter")
    painted.settle()
    result = session.answer().result
    assert (result.solver, result.smoothness) == ("icm", 0)
    assert page.inner_text("#energy") == page.inner_text("#before-energy") != ""

    page.click("#smoothness-auto")
    page.select_option("#solver", "graphcut")
    page.keyboard.press("f")
    painted.settle()
    result = session.answer().result
    y, x = np.argwhere(result.before != result.labels)[0]
    assert painted.label("#overlay", x, y) == result.before[y, x]
    page.keyboard.press("h")
    expect(page.locator("#overlay")).to_be_hidden()


def test_a_stroke_lands_under_the_pointer_after_zoom_and_pan(editor, page, session):
    fitted = page.locator("#photo").bounding_box()
    page.mouse.move(*editor.on_screen(45, 60))
    page.mouse.wheel(0, -600)
    page.wait_for_function(
        "(width) => photo.getBoundingClientRect().width > 2 * width", arg=fitted["width"]
    )
    anchor = editor.on_screen(45, 60)
    page.keyboard.down("Space")
    editor.drag((45, 60), (50, 60))
    page.keyboard.up("Space")
    editor.settle()
    assert editor.on_screen(45, 60)[0] > anchor[0] + 20

    editor.drag((47, 58))
    editor.settle()
    assert np.argwhere(session.answer().scribbles).mean(axis=0).tolist() == [58, 47]
    page.keyboard.press("0")
    editor.settle()
    assert page.locator("#photo").bounding_box() == fitted


def test_one_finger_paints_and_two_zoom_on_a_tablet(editor, page, session):
    page.set_viewport_size({"width": 768, "height": 1024})
    editor.settle()
    screen = page.context.new_cdp_session(page)

    def swipe(*steps):
        places = [[editor.on_screen(*point) for point in step] for step in steps]
        for kind, fingers in zip(["Start", "Move", "End"], [*places, []], strict=True):
            points = [{"id": id_, "x": x, "y": y} for id_, (x, y) in enumerate(fingers)]
            screen.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": points})
        editor.settle()

    swipe([(35, 60)], [(55, 60)])
    assert session.answer().scribbles[60, 45] == 1
    width = page.locator("#photo").bounding_box()["width"]
    swipe([(70, 60), (90, 60)], [(60, 60), (100, 60)])
    assert page.locator("#photo").bounding_box()["width"] == pytest.approx(2 * width, rel=0.05)
    assert len(session.journal.hints.sketch.strokes) == 1
    for control in ("#save", "#undo", "#solver", "#time"):
        expect(page.locator(control)).to_be_in_viewport()


def test_a_reload_loses_no_stroke_even_one_not_yet_sent(painted, page, session):
    page.route("**/edits", lambda route: route.abort())
    painted.drag(*SQUARE, key="n")
    expect(page.locator("#message")).to_contain_text("not answering")
    page.unroute("**/edits")
    page.reload()
    painted.settle()
    assert [stroke.label for stroke in session.journal.hints.sketch.strokes] == [1, 2, 3]
    assert [painted.label("#strokes", x, 60) for x in (150, 45, 120)] == [1, 2, 3]
    expect(page.get_by_label("Class 3")).to_be_visible()


def test_a_slow_answer_never_replaces_a_newer_one(painted, page):
    held = []
    page.route("**/labels/after", held.append, times=1)
    with page.expect_request("**/labels/after"):
        painted.drag((80, 100))
    old_answer = page.request.get(f"{page.url}labels/after")
    painted.drag(*SQUARE, key="n")
    painted.settle()
    with page.expect_request_finished(lambda request: request == held[0].request):
        held[0].fulfill(response=old_answer)
    painted.settle()
    assert painted.label("#overlay", 120, 50) == 3
