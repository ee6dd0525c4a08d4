"""Several images, several objects in each, the classes that they share, and the export."""

import re

import numpy as np
import pytest
from pycocotools.coco import COCO

import segcrf
from segcrf.batch import annotated
from segcrf.cli.app import run as command
from segcrf.editor import session
from segcrf.io.annotations.hints_file import read_hints
from segcrf.io.folders import Companions
from segcrf.tasks.annotating.layers import segment_layer

DISC = {"type": "box", "box": [10, 25, 80, 95], "layer": "disc", "class": 1}
SQUARE = {"type": "box", "box": [95, 35, 145, 85], "layer": "square", "class": 2}
DONE = {"type": "done", "done": True}


def names(hints):
    return [each["name"] for each in hints["classes"]]


def test_a_large_folder_is_not_read_to_open_it(start, photo, monkeypatch):
    paths = [photo, *(photo.with_name(f"{number}.png") for number in range(5000))]
    read, opened = annotated.open_input, []
    monkeypatch.setattr(
        annotated, "open_input", lambda path, **how: opened.append(path) or read(path, **how)
    )
    run = start(paths)
    assert len(run.client.get("/folder").json["names"]) == 5001 and run.hints()["state"] == "new"
    assert set(opened) <= set(paths[:2])


def test_a_new_run_knows_the_states_the_classes_and_where_to_go_on(start, photos):
    run = start(photos)
    run.edit(DISC, DONE, {"type": "change-class", "class": 1, "name": "disc", "color": [9, 9, 9]})
    assert "not an image" in run.post("/visit", {"image": 1}).json["error"]
    assert names(run.post("/visit", {"image": 2}).json["hints"]) == ["disc", "Class 2"]
    run.edit(SQUARE, image=2)

    later = start(photos, settings={"smoothness": 5})
    later.folder.survey()
    later.client.get("/thumbnail?image=1")
    assert later.client.get("/folder").json["image"] == 2
    assert later.client.get("/states").json["states"] == ["done", "unreadable", "started", "new"]
    assert names(later.hints(3)) == ["disc", "Class 2"]
    assert [later.hints(image)["smoothness"] for image in (0, 3)] == [None, 5]


def test_only_the_object_that_changed_is_segmented_again(run, monkeypatch):
    run.edit(DISC, SQUARE)
    run.labels()
    boxes = []

    def noted(scene, layer, *others):
        boxes.append(layer.box)
        return segment_layer(scene, layer, *others)

    monkeypatch.setattr(session, "segment_layer", noted)
    run.edit({**SQUARE, "box": [94, 35, 145, 85]}, {**DISC, "type": "reclass", "class": 4})
    assert set(np.unique(run.labels())) == {0, 2, 4}
    run.edit({"type": "undo"}, {"type": "undo"})
    assert set(np.unique(run.labels())) == {0, 1, 2} and boxes == [(94, 35, 145, 85)]


def test_stored_results_serve_only_the_same_hints_and_image(start, photo, out, monkeypatch):
    first = start()
    first.edit(DISC, SQUARE)
    first.job()
    boxes = []

    def noted(scene, layer, *others):
        boxes.append(layer.box[0])
        return segment_layer(scene, layer, *others)

    monkeypatch.setattr(session, "segment_layer", noted)
    later = start()
    for address in ("/labels/before", "/labels/after"):
        assert np.array_equal(later.labels(address=address), first.labels(address=address))
    assert later.facts()["energy"] == first.facts()["energy"] and boxes == []
    later.edit({"type": "box", "box": [94, 35, 145, 85], "layer": "2"})
    later.job()
    assert boxes == [94]

    segcrf.write_image(photo, 255 - segcrf.read_image(photo))
    assert "another picture" in start().post("/visit").json["notice"]
    (hints,) = out.glob("*.hints.json")
    hints.write_text(re.sub('"content".*', "", hints.read_text()))
    start().job()
    (stored,) = out.glob(".segcrf/*.npz")
    stored.write_bytes(stored.read_bytes()[:-50])
    assert set(np.unique(start().labels())) == {0, 1, 2} and boxes == [94, 10, 94, 10, 94]


def test_an_image_has_one_layer_of_painted_classes(run):
    stroke = {"type": "stroke", "label": 1, "size": 3, "points": [[5, 5]]}
    run.edit({"type": "box", "box": DISC["box"]}, stroke, {**stroke, "layer": "painted"})
    run.edit({"type": "box", "box": None}, {**stroke, "label": 2, "layer": "another tab's"})
    assert [(each.object_class, len(each.strokes)) for each in run.layers()] == [(1, 1), (None, 2)]


def test_a_removed_class_leaves_every_image_and_undo_brings_it_back(start, photos, out):
    rename = {"type": "change-class", "class": 2, "name": "square", "color": [1, 2, 3]}
    start(photos).edit(DISC, SQUARE, rename, image=2)
    run = start(photos)
    run.edit({"type": "stroke", "label": 2, "size": 3, "points": [[5, 5]]})
    assert run.post("/uses", {"class": 2}).json == {"images": 2}
    assert names(run.edit({"type": "remove-class", "class": 2})) == ["Class 1"]
    assert len(read_hints(*out.glob("second.hints.*.json")).layers) == 2
    later = start(photos)
    assert later.layers(0) == [] and [layer.class_id for layer in later.layers(2)] == [1]
    assert "last class" in run.post("/edits", {"type": "remove-class", "class": 1}).json["error"]
    assert names(run.edit({"type": "undo"})) == ["Class 1", "square"]
    assert [len(start(photos).layers(image)) for image in (0, 2)] == [1, 2]


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_the_export_and_the_command_give_the_labels_of_the_page(
    start, photos, out, truth, tmp_path
):
    run = start(photos)
    run.edit(DISC, {**SQUARE, "class": 1}, DONE)
    run.edit(DONE, image=2)  # an image with nothing in it
    ground = {"type": "stroke", "label": 3, "size": 5, "points": [[10, 10], [150, 10]]}
    run.edit(ground, {**ground, "label": 2, "points": [[120, 60]]}, DISC, image=3)
    run.edit(
        {"type": "polygon", "polygon": [[90, 90], [150, 100], [99.5, 130]]}, layer="a", image=3
    )
    run.client.get("/thumbnail?image=1")
    progress = run.job()
    assert "3 of 4 images, with 6 objects" in progress["summary"]
    assert progress["problems"] == ["damaged.png is left out: it can't be opened"]

    again = tmp_path / "again"
    assert (
        command(["segment", str(photos[0].parent), "--hints", str(out), "--out", str(again)]) == 1
    )
    coco = COCO(out / "coco.json")
    for image, number in zip(coco.dataset["images"], (0, 2, 3), strict=True):
        stem = photos[number].stem
        labels = segcrf.read_labels(out / f"{stem}.labels.png")
        assert image["file_name"] == photos[number].name
        assert np.array_equal(labels, run.labels(number)) if number != 2 else not labels.any()
        assert np.array_equal(segcrf.read_labels(again / f"{stem}.labels.png"), labels)
        objects, drawn = segcrf.read_labels(out / f"{stem}.objects.png"), np.zeros_like(labels)
        for count, annotation in enumerate(coco.imgToAnns[image["id"]], 1):
            assert np.array_equal(coco.annToMask(annotation), objects == count)
            drawn[objects == count] = annotation["category_id"]
        assert np.array_equal(drawn, labels)
    assert np.mean(run.labels(0) == (truth > 1)) > 0.98
    assert [each["name"] for each in coco.dataset["categories"]] == [
        "Class 1",
        "Class 2",
        "Class 3",
    ]


def test_no_file_outlives_the_labels_that_it_shows(run, out):
    def kinds():
        return {path.suffixes[-2] for path in out.glob("*.png")}

    run.edit(DISC, {"type": "stroke", "label": 1, "size": 3, "points": [[45, 60]], "layer": "disc"})
    run.post("/save")
    run.job()
    assert kinds() == {".labels", ".overlay", ".cutout", ".scribbles", ".objects"}
    run.edit({**DISC, "type": "reclass", "class": 2})
    run.job()
    assert kinds() == {".labels", ".scribbles", ".objects"}
    run.edit({"type": "clear"})
    run.job()
    assert kinds() == {".scribbles"}


def test_the_mask_that_a_hints_file_names_is_an_input(start, photo, out, truth, capsys):
    mask = out / f"{photo.stem}.labels.png"
    segcrf.write_image(mask, truth < 3)
    start(masks=Companions(mask, "mask")).edit(DISC)
    start().job()
    line = ["segment", str(photo), "--hints", str(out), "--out", str(out), "--skip-existing"]
    assert command(line) == 0 and np.array_equal(segcrf.read_labels(mask) > 0, truth < 3)
    segcrf.write_image(mask, truth > 0)
    assert command(line) == 0 and "skipped" not in capsys.readouterr().out
