"""The editor's addresses on one image, and the guards."""

import io
import mimetypes
import threading

import numpy as np
import pytest
from PIL import Image, ImageCms

import segcrf
from segcrf.cli.app import run as command
from segcrf.editor import session
from segcrf.editor.guards import LARGEST_REQUEST
from segcrf.editor.server import listening_server
from segcrf.io.folders import Companions
from segcrf.tasks.annotating.layers import segment_layer

GROUND = {"type": "stroke", "label": 1, "size": 5, "points": [[10, 10], [150, 10], [150, 110]]}
DISC = {"type": "stroke", "label": 2, "size": 5, "points": [[35, 60], [55, 60]]}
BOX = {"type": "box", "box": [10, 25, 80, 95]}


def test_the_labels_sent_are_those_of_segment(run, photo):
    run.edit(GROUND, DISC, {"type": "solver", "solver": "icm"})
    run.edit({"type": "smoothness", "smoothness": 0.7})
    marks = run.marks()
    assert marks[10, 80] == 1 and marks[60, 45] == 2 and marks[45, 60] == 0
    result = segcrf.segment(segcrf.read_image(photo), scribbles=marks, solver="icm", smoothness=0.7)
    assert np.array_equal(run.labels(), result.labels)
    assert np.array_equal(run.labels(address="/labels/before"), result.before)


def test_a_photo_is_shown_with_its_color_profile(start, photo):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    Image.open(photo).save(photo, icc_profile=profile)
    run = start(box=tuple(BOX["box"]))
    for address in "/photo", "/thumbnail", "/cutout":
        assert Image.open(io.BytesIO(run.client.get(address).data)).info["icc_profile"] == profile


def test_save_writes_the_files_of_segment(run, photo, out, tmp_path):
    run.edit({**DISC, "label": 1}, BOX)
    saved = run.post("/save").json
    kinds = [name.split(".")[-2] for name in saved["files"]]
    assert kinds == ["labels", "overlay", "cutout", "scribbles"]
    line = ["segment", photo, "--box", "10,25,80,95", "--scribbles", saved["files"][-1]]
    assert command([*map(str, line), "--out", str(tmp_path / "again")]) == 0
    for kind, read in ("labels", segcrf.read_labels), ("cutout", Image.open):
        name = f"{photo.stem}.{kind}.png"
        assert np.array_equal(read(out / name), read(tmp_path / "again" / name))


def test_the_photo_is_served_exactly(run, photo):
    served = Image.open(io.BytesIO(run.client.get("/photo").data))
    assert np.array_equal(served, segcrf.read_image(photo))


def test_too_few_hints_get_advice_and_cannot_be_saved(run, out):
    assert "drag a box" in run.facts()["advice"]
    run.edit(GROUND)
    assert "another class" in run.facts()["advice"]
    run.edit(DISC)
    assert "energy" in run.facts()
    run.edit({**DISC, "label": 0})
    assert "another class" in run.facts()["advice"]
    assert run.post("/save").status_code == 400 and not list(out.glob("*.png"))


def test_beside_a_box_every_other_class_is_background(run):
    run.edit({**DISC, "label": 1}, {**GROUND, "label": 7}, BOX)
    assert set(np.unique(run.labels())) == {0, 1}
    run.edit({"type": "box", "box": None})
    assert set(np.unique(run.labels())) == {1, 7}


def test_undo_and_redo_walk_through_every_kind_of_change(run):
    def state():
        hints = run.hints()
        return [hints[key] for key in ("layers", "classes", "solver", "smoothness")]

    assert not run.edit({"type": "undo"})["canRedo"]
    square = {"type": "change-class", "class": 3, "name": "square", "color": [1, 2, 3]}
    states = [state()]
    for change in [
        GROUND,
        {"type": "smoothness", "smoothness": 3},
        square,
        {**DISC, "label": 3},
        {**square, "name": "disc"},
        {"type": "solver", "solver": "icm"},
        {"type": "remove-class", "class": 3},
        {"type": "remove-class", "class": 2},
        {"type": "clear"},
    ]:
        run.edit(change)
        states.append(state())
    for direction, expected in ("undo", states[-2::-1]), ("redo", states[1:]):
        assert [run.edit({"type": direction}) and state() for _ in expected] == expected
    assert not run.edit({"type": "undo"}, DISC)["canRedo"]


def test_an_edit_sent_twice_counts_once(run):
    run.edit(GROUND, DISC)
    run.edit({"type": "undo"}, {"type": "undo"}, id="same")
    assert run.stroke_labels() == [1]


@pytest.mark.parametrize(
    "change",
    [
        BOX,
        DISC,
        {**DISC, "size": 1},
        {**DISC, "points": [[-50, -50]]},
        {**GROUND, "label": 0},
        {"type": "unclick", "click": [1, 1, 1]},
        {"type": "reclass", "class": 1},
        {"type": "remove", "layer": "absent"},
        {"type": "box", "box": None, "layer": "absent", "class": 2},
        {"type": "solver", "solver": "graphcut"},
    ],
)
def test_an_edit_that_changes_nothing_is_no_step(run, change):
    assert not run.edit({"type": "clear"})["canUndo"]
    hints = run.edit(BOX, DISC, GROUND, {"type": "undo"})
    assert run.edit(change) == hints and hints["canRedo"]


def test_strokes_made_during_a_solve_share_the_next_one(run, monkeypatch):
    started, release, calls = threading.Event(), threading.Event(), []

    def held(scene, layer, *others):
        calls.append(len(layer.strokes))
        started.set()
        release.wait()
        return segment_layer(scene, layer, *others)

    monkeypatch.setattr(session, "segment_layer", held)
    run.edit(GROUND)
    for row in range(4):
        run.edit({**DISC, "points": [[45, 45 + 10 * row]]})
        started.wait()
    release.set()
    run.labels()
    assert calls == [2, 5]


def test_what_segment_says_reaches_the_page(run):
    run.edit({"type": "box", "box": [500, 500, 600, 600]})
    assert "box" in run.facts()["warning"]


@pytest.mark.parametrize(
    "change",
    [
        {"type": "explode"},
        {"type": "stroke"},
        {**DISC, "id": None},
        {"type": "change-class", "class": 1, "name": "CLASS 2", "color": [0, 0, 0]},
        {**DISC, "label": 256},
        {**DISC, "label": [1]},
        {**DISC, "size": 0},
        {**DISC, "points": []},
        {**DISC, "points": [[1, 2, 3]]},
        {**DISC, "points": [[1, float("nan")]]},
        {**DISC, "points": [[2**40, 1]]},
        {"type": "box", "box": [9, 9, 1, 1]},
        {"type": "click", "click": [160, 0, 1]},
        {"type": "click", "click": [5, 5, 3]},
        {**BOX, "layer": ["a"]},
        {**BOX, "layer": "new", "class": 0},
        {"type": "change-class", "class": 1, "name": "x", "color": [0, 0, 256]},
        {"type": "solver", "solver": "magic"},
        {"type": "smoothness", "smoothness": -1},
        {"type": "smoothness", "smoothness": "much"},
    ],
)
def test_a_bad_edit_is_explained_and_changes_nothing(run, change):
    hints = run.hints()
    response = run.post("/edits", change)
    assert response.status_code == 400 and response.json["error"]
    assert run.hints() == hints


@pytest.mark.parametrize(
    "headers, status",
    [
        ({"Host": "other.example"}, 400),
        ({"Host": "localhost.other.example"}, 400),
        ({"Origin": "http://other.example"}, 403),
        ({"Origin": "http://localhost:1"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
        ({"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "document"}, 403),
    ],
)
def test_other_hosts_and_origins_are_refused(run, out, headers, status):
    reads = ("photo", "setup", "labels/after", "folder", "thumbnail", "cutout", "status", "states")
    for address in reads:
        assert run.client.get(f"/{address}", headers=headers).status_code == status
    for address in ("/save", "/edits", "/export", "/visit"):
        assert run.post(address, DISC, headers=headers).status_code == status
    assert not run.hints()["canUndo"] and not out.exists()


@pytest.mark.parametrize("query", ["", "?token=", "?token=é", "?token={earlier}"])
def test_nothing_but_the_scripts_is_served_without_the_token(start, out, query):
    query, run = query.format(earlier=start().keys.token), start(box=tuple(BOX["box"]))
    stranger = run.app.test_client()
    for rule in run.app.url_map.iter_rules():
        if rule.endpoint != "static":
            address = ("/labels/after" if rule.arguments else rule.rule) + query
            method = "POST" if "POST" in rule.methods else "GET"
            response = stranger.open(address, method=method, json={"id": "1", **DISC})
            assert response.status_code == 403 and "address" in response.text
    assert not out.exists()


def test_the_ticket_that_opens_the_browser_serves_once(run):
    browser, address = run.app.test_client(), f"/?ticket={run.keys.ticket}"
    assert browser.get(address).location == f"/?token={run.keys.token}"
    assert browser.get(address).status_code == 403


def test_the_types_of_files_do_not_depend_on_the_system(run, monkeypatch):
    monkeypatch.setattr(mimetypes, "guess_type", lambda *_: ("text/plain", None))
    kinds = {
        "": "html",
        "page/main.js": "javascript",
        "page/stage.css": "css",
        "page/icons.svg": "svg",
    }
    for address, kind in kinds.items():
        with run.client.get(f"/{address}") as response:
            assert kind in response.mimetype


def test_a_link_may_lead_to_the_page_but_no_frame_may_hold_it(run):
    link = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}
    with run.client.get("/", headers=link) as response:
        assert response.status_code == 200
        assert "frame-ancestors 'none'" in response.headers["Content-Security-Policy"]


def test_large_requests_and_forms_are_refused(run, out):
    run.edit(BOX)
    assert run.post("/edits", {**DISC, "padding": "x" * LARGEST_REQUEST}).status_code == 413
    for address in ("/save", "/export"):
        assert run.client.post(address, data="{}", content_type="text/plain").status_code == 415
        assert run.client.get(address).status_code == 405
    assert not list(out.glob("*.png"))


@pytest.mark.parametrize(
    "address",
    [
        "/page/../app.py",
        "/page/%2e%2e/app.py",
        "/app.py",
        "/photo?image=1",
        "/photo?image=../x",
    ],
)
def test_no_other_file_is_served(run, address):
    assert run.client.get(address).status_code == 404


def test_the_server_listens_on_this_machine_alone(run):
    with listening_server(run.app, 0) as server:
        assert server.socket.getsockname() == ("127.0.0.1", server.port)
        with pytest.raises(segcrf.InputError, match=f"port {server.port}"):
            listening_server(run.app, server.port)


@pytest.mark.parametrize("scale", [1, 1000])
def test_opened_scribbles_keep_large_ids(start, tmp_path, truth, scale):
    opened = np.zeros_like(truth)
    opened[5], opened[60, 40:50] = 3, 300
    segcrf.write_labels(tmp_path / "marks.tif", opened * scale)
    run = start(scribbles=Companions(tmp_path / "marks.tif", "scribbles"))
    if scale == 1:
        assert np.array_equal(run.marks(), opened)
        assert set(np.unique(run.labels())) == {3, 300}
    else:
        assert "renumber" in run.client.get("/setup").json["error"]
