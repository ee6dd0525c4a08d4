"""The routes as they were first released, which name no image and no layer, and the guards."""

import io
import threading

import numpy as np
import pytest
from PIL import Image

import segcrf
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


def test_the_replies_keep_their_keys(run):
    setup = run.client.get("/setup").json
    assert setup.keys() >= {"session", "name", "height", "width", "size", "solvers", "colors"}
    assert setup["openedIds"] == [] and setup["colors"]["255"]
    hints = run.edit(DISC, BOX)
    assert hints["strokes"] == [{key: DISC[key] for key in ("label", "size", "points")}]
    assert hints.keys() >= {"box", "showsOpened", "solver", "smoothness", "canUndo", "canRedo"}
    assert run.facts().keys() >= {"advice", "warning", "beforeEnergy", "status", "time"}
    saved = run.client.post("/save", json={}).json
    kinds = [name.split(".")[-2] for name in saved["files"]]
    assert kinds == ["labels", "overlay", "cutout", "scribbles"]
    assert saved.keys() >= {"command", "reopen"}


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


def test_undo_and_redo_walk_through_the_hints(run):
    assert not run.edit({"type": "undo"})["canRedo"]
    run.edit(GROUND, BOX, {"type": "clear"})
    assert run.edit({"type": "undo"})["box"] == BOX["box"]
    assert run.edit({"type": "undo"})["box"] is None
    assert run.edit({"type": "redo"})["box"] == BOX["box"]
    hints = run.edit(DISC)
    assert not hints["canRedo"] and [stroke["label"] for stroke in hints["strokes"]] == [1, 2]


def test_an_edit_sent_twice_counts_once(run):
    run.edit(GROUND, DISC)
    assert len(run.edit({"type": "undo"}, {"type": "undo"}, id="same")["strokes"]) == 1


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
        {**DISC, "session": "an earlier one"},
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
        "/opened",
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
        assert np.array_equal(run.labels(address="/opened"), opened)
        assert set(np.unique(run.labels())) == {3, 300}
    else:
        assert "renumber" in run.client.get("/setup").json["error"]
