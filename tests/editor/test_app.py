import io
import itertools
import json
import threading

import numpy as np
import pytest
from PIL import Image

import segcrf
from segcrf.editor import session as session_module
from segcrf.editor.app import Saved, create_app, listening_server
from segcrf.editor.guards import LARGEST_REQUEST
from segcrf.editor.hints import Hints, Sketch
from segcrf.editor.session import Session
from segcrf.io.image_file import ImageFile

GROUND = {"type": "stroke", "label": 1, "size": 5, "points": [[10, 10], [150, 10], [150, 110]]}
DISC = {"type": "stroke", "label": 2, "size": 5, "points": [[35, 60], [55, 60]]}
BOX = {"type": "box", "box": [10, 25, 80, 95]}
_ids = itertools.count()


@pytest.fixture
def saves():
    return []


@pytest.fixture
def client(session, saves):
    def save(answer):
        saves.append(answer)
        return Saved([], "", "")

    return create_app(session, save).test_client()


@pytest.fixture
def edit(client, session):
    def post(change, **request):
        body = {"session": session.journal.name, "id": str(next(_ids)), **change}
        return client.post("/edits", json=body, **request)

    return post


def facts(client):
    return json.loads(client.get("/labels/after").headers["Segcrf-Facts"])


def decoded(response):
    ends, labels = np.frombuffer(response.data, "<u4").reshape(-1, 2).T
    return np.repeat(labels, np.diff(ends.astype(int), prepend=0)).reshape(120, 160)


def test_the_labels_sent_are_those_of_segment(client, edit, session):
    for change in (GROUND, DISC, {"type": "solver", "solver": "icm"}):
        edit(change)
    edit({"type": "smoothness", "smoothness": 0.7})
    scribbles = session.answer().scribbles
    assert scribbles[10, 80] == 1 and scribbles[60, 45] == 2 and scribbles[45, 60] == 0
    result = segcrf.segment(session.image.pixels, scribbles=scribbles, solver="icm", smoothness=0.7)
    assert np.array_equal(decoded(client.get("/labels/after")), result.labels)
    assert np.array_equal(decoded(client.get("/labels/before")), result.before)


def test_the_photo_is_served_exactly(client, session):
    assert np.array_equal(Image.open(io.BytesIO(client.get("/photo").data)), session.image.pixels)


@pytest.mark.parametrize("size", [1, 3, 9, 31])
def test_a_stroke_is_as_wide_as_its_brush(edit, session, size):
    edit({**DISC, "size": size})
    assert np.count_nonzero(session.answer().scribbles[:, 45]) == size
    edit({"type": "clear"})
    edit({**DISC, "size": size, "points": [[45, 60]]})
    assert np.count_nonzero(session.answer().scribbles[:, 45]) == size


def test_too_few_hints_get_advice_and_cannot_be_saved(client, edit, saves):
    assert "drag a box" in facts(client)["advice"]
    edit(GROUND)
    assert "another class" in facts(client)["advice"]
    edit(DISC)
    assert "energy" in facts(client)
    edit({**DISC, "label": 0, "size": 9})
    assert "another class" in facts(client)["advice"]
    assert client.post("/save", json={}).status_code == 400 and not saves


def test_beside_a_box_every_other_class_is_background(edit, session):
    for change in ({**DISC, "label": 1}, {**GROUND, "label": 7}, BOX):
        edit(change)
    assert set(np.unique(session.answer().scribbles)) == {0, 1, 2}
    edit({"type": "box", "box": None})
    assert session.answer().result.class_ids == (1, 7)


def test_undo_and_redo_walk_through_the_sketches(edit):
    assert not edit({"type": "undo"}).json["canRedo"]
    for change in (GROUND, BOX, {"type": "clear"}):
        edit(change)
    assert edit({"type": "undo"}).json["box"] == BOX["box"]
    assert edit({"type": "undo"}).json["box"] is None
    assert edit({"type": "redo"}).json["box"] == BOX["box"]
    hints = edit(DISC).json
    assert not hints["canRedo"] and [stroke["label"] for stroke in hints["strokes"]] == [1, 2]


def test_an_edit_sent_twice_counts_once(edit):
    edit({**DISC, "id": "same"})
    assert len(edit({**DISC, "id": "same"}).json["strokes"]) == 1


def test_strokes_made_during_a_solve_share_the_next_one(edit, session, monkeypatch):
    started, release, calls = threading.Event(), threading.Event(), []

    def held_segment(*arguments, **keywords):
        calls.append(np.count_nonzero(keywords["scribbles"]))
        started.set()
        release.wait()
        return segcrf.segment(*arguments, **keywords)

    monkeypatch.setattr(session_module, "segment", held_segment)
    edit(GROUND)
    askers = [threading.Thread(target=session.answer, daemon=True) for _ in range(4)]
    for row, asker in enumerate(askers):
        edit({**DISC, "points": [[45, 45 + 10 * row]]})
        asker.start()
        started.wait()
    release.set()
    for asker in askers:
        asker.join()
    assert len(calls) == 2 and calls[0] < calls[1] == np.count_nonzero(session.answer().scribbles)


def test_what_segment_says_reaches_the_page(client, edit):
    edit({"type": "box", "box": [500, 500, 600, 600]})
    assert "box" in facts(client)["warning"]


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
        {"type": "solver", "solver": "magic"},
        {"type": "smoothness", "smoothness": -1},
        {"type": "smoothness", "smoothness": "much"},
    ],
)
def test_a_bad_edit_is_explained_and_changes_nothing(edit, session, change):
    hints = session.journal.hints
    response = edit(change)
    assert response.status_code == 400 and response.json["error"]
    assert session.journal.hints is hints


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
def test_other_hosts_and_origins_are_refused(client, edit, session, headers, status):
    for address in ("/photo", "/setup", "/labels/after"):
        assert client.get(address, headers=headers).status_code == status
    assert client.post("/save", json={}, headers=headers).status_code == status
    assert edit(DISC, headers=headers).status_code == status
    assert not session.journal.hints.past


def test_a_link_may_lead_to_the_page_but_no_frame_may_hold_it(client):
    link = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}
    with client.get("/", headers=link) as response:
        assert response.status_code == 200
        assert "frame-ancestors 'none'" in response.headers["Content-Security-Policy"]


def test_large_requests_and_forms_are_refused(client, edit, saves):
    edit(BOX)
    assert edit({**DISC, "padding": "x" * LARGEST_REQUEST}).status_code == 413
    assert client.post("/save", data="{}", content_type="text/plain").status_code == 415
    assert client.get("/save").status_code == 405 and not saves


@pytest.mark.parametrize(
    "address", ["/page/../app.py", "/page/%2e%2e/app.py", "/app.py", "/opened"]
)
def test_no_other_file_is_served(client, address):
    assert client.get(address).status_code == 404


def test_the_server_listens_on_this_machine_alone(client):
    with listening_server(client.application, 0) as server:
        assert server.socket.getsockname() == ("127.0.0.1", server.port)
        with pytest.raises(segcrf.InputError, match=f"port {server.port}"):
            listening_server(client.application, server.port)


def test_a_volume_is_refused():
    with pytest.raises(segcrf.InputError, match="is a volume"):
        Session("stack", ImageFile(np.zeros((5, 6, 7)), None), Hints(Sketch(), "icm", None), {})


def test_opened_scribbles_keep_large_ids():
    opened = np.array([[3, 0, 0, 300]])
    image = ImageFile(np.array([[0, 0, 9, 9]]), None)
    session = Session("row", image, Hints(Sketch(opened), "graphcut", None), {})
    session.warm_up()
    assert session.answer().result.labels.tolist() == [[3, 3, 300, 300]]
    with pytest.raises(segcrf.InputError, match="renumber"):
        Session("row", image, Hints(Sketch(opened * 1000), "graphcut", None), {})
