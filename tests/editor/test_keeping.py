"""Work is never lost: not to a new run, another tab, another editor or a full disk."""

import shutil

import numpy as np
import pytest

import segcrf
from segcrf.editor.saving import write_scribbles
from segcrf.io.annotations.hints_file import Layer, Stroke, read_hints
from segcrf.io.annotations.scribbles import read_scribbles
from segcrf.io.folders import Companions
from segcrf.tasks.annotating.marks import layer_marks

GROUND = {"type": "stroke", "label": 1, "size": 5, "points": [[10, 10], [150, 10], [150, 110]]}
DISC = {"type": "stroke", "label": 2, "size": 5, "points": [[35, 60], [55, 60]]}
SQUARE = {"type": "stroke", "label": 3, "size": 5, "points": [[110, 60], [130, 60]]}
BOX = {"type": "box", "box": [10, 25, 80, 95]}


def test_a_new_run_opens_the_last_edit_even_after_a_move(run, start, photo, tmp_path):
    run.edit(GROUND, DISC, {"type": "smoothness", "smoothness": 3})
    run.edit({"type": "box", "box": [95, 35, 145, 85]}, layer="square", **{"class": 5})
    moved = photo.parent.rename(tmp_path / "moved") / photo.name
    later = start([moved])
    assert later.layers() == run.layers() and later.hints()["smoothness"] == 3
    assert np.array_equal(later.labels(), run.labels())


def test_an_image_of_the_same_name_has_its_own_hints(run, start, photo, tmp_path):
    run.edit(BOX)
    namesake = tmp_path / photo.name
    shutil.copy(photo, namesake)
    other = start([namesake])
    assert other.layers() == []
    other.edit(GROUND, DISC)
    assert set(other.post("/save").json["files"]).isdisjoint(run.post("/save").json["files"])
    together = start([photo, namesake])
    assert [together.layers(0), together.layers(1)] == [run.layers(), other.layers()]


def test_scribbles_from_before_hints_files_open(start, photo, out, truth):
    marks = np.zeros_like(truth)
    marks[::20] = truth[::20]
    path = out / f"{photo.stem}.scribbles.png"
    segcrf.write_labels(path, marks, colors={3: (9, 99, 199)})
    run = start()
    assert np.array_equal(run.marks(), marks) and run.hints()["classes"][2]["color"] == [9, 99, 199]
    run.edit(DISC)
    assert np.array_equal(start().marks(), run.marks())


def test_scribbles_that_are_given_or_not_opened_are_never_lost(start, photo, out, truth):
    path = out / f"{photo.stem}.scribbles.png"
    segcrf.write_labels(path, truth * (np.arange(120) % 20 == 0)[:, None])
    original = path.read_bytes()
    start(box=tuple(BOX["box"])).hints()
    assert [each.read_bytes() for each in out.glob("*.scribbles.*.png")] == [original]
    run = start(scribbles=Companions(path, "scribbles"))
    run.edit(DISC)
    assert run.post("/save").status_code == 200 and path.read_bytes() == original


def test_the_same_command_resumes_and_another_box_keeps_a_copy(start, out):
    first = start(box=(10, 25, 80, 95))
    first.edit({"type": "box", "box": [12, 25, 80, 95]}, DISC)
    assert start(box=(10, 25, 80, 95)).layers() == first.layers()
    other = start(box=(95, 35, 145, 85))
    assert other.layers() == [Layer(box=(95, 35, 145, 85))]
    (backup,) = out.glob("*.hints.*.json")
    assert list(read_hints(backup).layers) == first.layers()
    assert backup.name in other.post("/visit").json["notice"]
    other.edit({"type": "undo"})
    assert other.layers() == first.layers()


def test_a_tab_that_is_behind_can_add_but_not_save_or_undo(run, out):
    shown = {"revision": run.edit(GROUND, DISC)["revision"]}
    run.edit(SQUARE)
    for address, fields in [
        ("/save", {}),
        ("/edits", {"type": "undo"}),
        ("/edits", {"type": "clear"}),
    ]:
        response = run.post(address, fields | shown)
        assert response.status_code == 409 and response.json["hints"] == run.hints()
    assert not list(out.glob("*.png"))
    run.edit({**DISC, "points": [[45, 45]]}, **shown)
    assert run.stroke_labels() == [1, 2, 3, 2]


def test_two_editors_on_one_image_build_on_each_other(run, start):
    run.edit(GROUND)
    other = start()
    other.edit(DISC, {"type": "change-class", "class": 2, "name": "disc", "color": [1, 2, 3]})
    hints = run.edit(SQUARE)
    assert run.stroke_labels() == [1, 2, 3]
    assert hints["classes"][1]["name"] == "disc"


def test_a_class_is_removed_from_the_newest_hints_of_another_editor(start, photos):
    run, other = start(photos), start(photos)
    run.edit(BOX, layer="first", image=2, **{"class": 2})
    other.edit({**BOX, "box": [95, 35, 145, 85]}, layer="newer", image=2, **{"class": 1})
    run.edit({"type": "remove-class", "class": 2})
    assert [each["id"] for each in other.hints(2)["classes"]] == [1]
    assert other.layers(2) == start(photos).layers(2) == [Layer(1, (95, 35, 145, 85))]


def test_a_failed_save_is_reported_and_tried_again(run, start, out):
    out.write_text("a file in the way")
    assert "can't write" in run.edit(BOX)["saveError"]
    assert run.client.get("/status").json["saveError"] and run.post("/save").status_code == 500
    out.unlink()
    assert not run.client.get("/status").json["saveError"]
    assert start().layers() == [Layer(box=tuple(BOX["box"]))]


@pytest.mark.parametrize("fault", ["cut short", "upgrade", "sizes must be the same"])
def test_a_hints_file_that_cannot_be_used_is_left_alone(run, start, out, fault):
    run.edit(BOX)
    (path,) = out.glob("*.hints.json")
    text = path.read_text()
    spoilt = {
        "cut short": text[:-20],
        "upgrade": text.replace('"version": ', '"version": 9'),
        "sizes must be the same": text.replace('"width": 160', '"width": 161'),
    }[fault]
    path.write_text(spoilt)
    assert fault in start().post("/edits", DISC).json["error"] and path.read_text() == spoilt


def test_scribbles_saved_beside_a_box_keep_their_classes(run, start, photo, out):
    run.edit({**DISC, "label": 1}, {**GROUND, "label": 2}, SQUARE, BOX)
    path = run.post("/save").json["files"][-1]
    assert np.array_equal(segcrf.read_labels(path), run.marks())
    sides = read_scribbles(path, segcrf.open_image(photo), beside_box=True).ids
    assert np.array_equal(sides, np.minimum(run.marks(), 2))
    reopened = start(box=(10, 25, 80, 96), scribbles=Companions(path, "scribbles"))
    assert np.array_equal(reopened.marks(), run.marks())


def random_strokes(seed):
    random = np.random.default_rng(seed)
    widest, classes, count = (random.choice(each) for each in ([2, 9, 300], [3, 256], [2, 10, 200]))
    labels, sizes = random.integers(1, [classes, widest], (count, 2)).T.tolist()
    lines = (tuple(map(tuple, line)) for line in random.uniform(0, 120, (count, 3, 2)).tolist())
    return tuple(map(Stroke, labels, sizes, lines))


HAIRLINES = tuple(Stroke(label, 1, ((10, 10 + label), (90, 10 + label))) for label in (1, 2, 3, 4))


@pytest.mark.parametrize("strokes", [HAIRLINES, *map(random_strokes, range(15))])
def test_any_strokes_are_read_back_as_painted(strokes, photo, truth, tmp_path):
    marks = layer_marks(Layer(strokes=strokes), truth.shape)
    write_scribbles(tmp_path / "marks.png", marks, {})
    assert np.array_equal(
        read_scribbles(tmp_path / "marks.png", segcrf.open_image(photo)).ids, marks
    )
