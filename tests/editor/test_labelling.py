"""Labelling the objects of a folder, in Chromium."""

import threading

import numpy as np
from playwright.sync_api import expect

from segcrf.editor import session
from segcrf.io.annotations.hints_file import Settings, read_hints
from segcrf.tasks.annotating.layers import segment_layer


def test_polygons_are_drawn_reshaped_and_kept_exactly(painter, page, start, photos):
    run = start(photos)
    painter.open(run.serve())
    page.keyboard.press("p")
    for corner in [(20, 20), (60, 20), (90, 90)]:
        painter.drag(corner)
    page.keyboard.press("Backspace")
    for corner in [(60, 50), (20, 50), (20, 20)]:
        painter.drag(corner)
    painter.drag((40, 50), (40, 70))  # a new corner, out of a side
    painter.drag((60, 20), button="right")
    page.keyboard.press("Shift+Digit2")
    painter.drag((40, 55), key="b")
    page.keyboard.press("x")
    painter.drag((30, 45))
    painter.settle()
    (layer,) = run.layers()
    assert np.floor(layer.polygon).tolist() == [[20, 20], [60, 50], [40, 70], [20, 50]]
    assert run.labels()[[45, 45, 65, 25], [30, 40, 40, 55]].tolist() == [0, 2, 2, 0]

    painter.drag((100, 20), (140, 20), (140, 50), key="p")
    for corner in [(100, 80), (140, 80), (140, 110)]:
        painter.drag(corner)
    page.keyboard.press("d")  # leaving the image closes the polygon
    expect(page.locator("#message")).to_contain_text("not an image")
    assert [each.class_id for each in start(photos).layers()] == [2, 1, 1]


def test_an_open_polygon_is_neither_lost_nor_joined_to_the_next(painter, page, run):
    def triangle(left):
        for corner in [(left, 20), (left + 20, 20), (left, 50)]:
            painter.drag(corner)

    def kept():
        painter.settle()
        return [(layer.class_id, len(layer.polygon)) for layer in run.layers()]

    painter.open(run.serve())
    page.keyboard.press("p")
    triangle(5)
    page.click("#new-object")
    triangle(35)
    page.keyboard.press("2")
    triangle(65)
    painter.drag((60, 40))
    page.click("#undo")
    expect(page.locator("#kept")).to_have_text("Polygon not closed")
    page.reload()
    assert kept() == [(1, 3), (1, 3)]
    page.click("#clear")
    assert kept() == []
    page.click("#undo")
    assert kept() == [(1, 3), (1, 3), (2, 3)]


def test_a_phone_shows_whole_advice_and_a_finger_removes_a_corner(painter, page, run):
    run.edit({"type": "polygon", "polygon": [[20, 20], [90, 20], [90, 90], [20, 90]]})
    page.set_viewport_size({"width": 340, "height": 700})
    painter.open(run.serve())
    screen, (x, y) = page.context.new_cdp_session(page), painter.on_screen(90, 90)
    screen.send(
        "Input.dispatchTouchEvent", {"type": "touchStart", "touchPoints": [{"x": x, "y": y}]}
    )
    page.wait_for_timeout(700)
    screen.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    painter.settle()
    assert len(run.layers()[0].polygon) == 3
    expect(page.locator("#message")).to_contain_text("touch and hold a corner")
    assert page.locator("#message").evaluate("(line) => line.scrollHeight <= line.clientHeight")


def test_clicks_mark_correct_and_select_objects(painter, page, run, truth):
    painter.open(run.serve())
    painter.drag((45, 60))
    painter.drag((90, 20), button="right")
    page.keyboard.press("2")
    painter.drag((120, 60))
    painter.settle()
    assert np.mean(run.labels() == truth - 1) > 0.98

    page.keyboard.press("Escape")
    painter.drag((40, 50))  # selects the disc
    painter.drag((90, 20))  # takes that click back
    painter.settle()
    assert [layer.clicks for layer in run.layers()] == [((45, 60, 1),), ((120, 60, 1),)]


def test_the_page_is_usable_while_the_network_encodes(painter, page, start, photos, monkeypatch):
    release, encoded, networks = threading.Event(), [], []

    def encode(pixels, network, **reading):
        release.wait()
        encoded.append(network)

    def segment_plainly(scene, layer, settings, file):
        networks.append(settings.network)
        return segment_layer(scene, layer, Settings(), file)

    monkeypatch.setattr(session, "encode_ahead", encode)
    monkeypatch.setattr(session, "segment_layer", segment_plainly)
    try:
        page.goto(start(photos[2:], settings={"network": "sam"}).serve())
        expect(page.locator("#message")).to_contain_text("main object is proposed")
        expect(page.locator("#delay")).to_contain_text("encoding")
        painter.drag((45, 60))
        expect(page.locator("#objects small")).to_contain_text(["%"])
        page.keyboard.press("Enter")
        painter.drag((120, 60))
        expect(page.locator("#objects small")).to_contain_text(["%", "%"])
        assert networks == [False, False] and not page.inner_text("#energy")
    finally:
        release.set()
    painter.settle()
    expect(page.locator("#delay")).to_be_hidden()
    assert networks[2:] == ["sam", "sam"] and page.inner_text("#energy")
    while len(encoded) < 2:  # the next image, which nobody has asked for yet
        page.wait_for_timeout(10)


def test_going_through_a_folder(painter, page, start, photos, out):
    run = start(photos)
    painter.open(run.serve())
    painter.drag((15, 30), (70, 80))
    painter.drag((70, 80), (75, 90))  # its lower right handle
    painter.settle()
    assert np.allclose(run.layers()[0].box, (15, 30, 75, 90), atol=1)
    painter.drag((40, 60), (60, 75), key="r")  # another object, inside its box
    page.locator("#objects button").first.dblclick()
    expect(page.locator("[data-state=unreadable]")).to_have_count(1)
    page.dblclick("#done", delay=150)
    expect(page.locator("#name")).to_have_text("second.png")
    hints = read_hints(out / f"{photos[0].stem}.hints.json")
    assert hints.done and np.allclose(
        [each.box for each in hints.layers], [(40, 60, 60, 75)], atol=1
    )

    page.keyboard.type("gTHI\n")
    expect(page.locator("#place")).to_have_text("4 of 4")
    expect(page.locator("#done-count")).to_have_text("1 done")
    painter.settle()
    later = start(photos)
    later.folder.survey()
    painter.open(later.serve())
    expect(page.locator("#name")).to_have_text("third.png")
    page.click(".thumbnail[data-state=done]")
    painter.settle()
    expect(page.locator("#objects span")).to_have_text(["Class 1 #1"])
