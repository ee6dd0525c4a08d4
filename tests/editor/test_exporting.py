"""An export holds all the work in its output folder, and costs nobody theirs."""

import json

import numpy as np
import pytest
from playwright.sync_api import expect

import segcrf
from segcrf.cli.app import run as command
from segcrf.io.annotations.imported import Annotations

TRIANGLE = {"type": "polygon", "polygon": [[9, 9], [90, 9], [9, 90]], "layer": "a", "class": 1}


def listed(path):
    return sorted(image["file_name"] for image in json.loads(path.read_text())["images"])


@pytest.fixture
def namesakes(photo, tmp_path):
    """Two pictures of one name and size."""
    paths = [tmp_path / day / "img.png" for day in ("day1", "day2")]
    for path, flip in zip(paths, (1, -1), strict=True):
        segcrf.write_image(path, segcrf.read_image(photo)[:, ::flip])
    return paths


def test_the_export_follows_all_hints_whichever_images_are_open(start, photos, out):
    second, third = photos[2:]
    one, other = start([second]), start([third])
    one.edit(TRIANGLE)
    other.edit(TRIANGLE)
    assert "2 of 2 images" in one.job()["summary"]
    assert listed(out / "coco.json") == ["second.png", "third.png"]
    other.edit({"type": "clear"})
    one.job()
    assert listed(out / "coco.json") == ["second.png"] and not list(out.glob("third*.png"))
    one.edit({"type": "clear"})
    other.job()
    assert not [*out.glob("coco*"), *out.glob("*.png")]


def test_annotations_that_cannot_be_made_again_are_kept(start, photos, out):
    run = start(photos[2:])
    run.edit(TRIANGLE), run.edit(TRIANGLE, image=1), run.job()
    photos[3].unlink()
    gone, kept = start([photos[2]]).job()["problems"]
    assert "is gone" in gone and "coco.kept.json" in kept
    start([photos[2]]).job()
    assert {path.name: listed(path) for path in out.glob("coco*")} == {
        "coco.json": ["second.png"],
        "coco.kept.json": ["second.png", "third.png"],
    }


def test_retouched_labels_and_a_coco_file_of_the_user_survive(run, photo, out):
    labels, retouched = out / f"{photo.stem}.labels.png", np.eye(120, 160, dtype=int)
    run.edit(TRIANGLE)
    (out / "coco.json").write_text("mine")
    assert "coco.kept.json" in run.job()["problems"][0]
    assert (out / "coco.kept.json").read_text() == "mine"
    segcrf.write_labels(labels, retouched)
    assert "is kept" in run.job()["problems"][0]
    assert np.array_equal(segcrf.read_labels(labels), retouched)
    run.edit(TRIANGLE | {"class": 2, "layer": "b"})
    assert "labels.kept.png" in run.post("/save").json["notices"][0]
    assert np.array_equal(segcrf.read_labels(*out.glob("*.kept.png")), retouched)


def test_segment_leaves_the_export_alone_and_evaluate_knows_its_classes(run, photo, out, capsys):
    run.edit(TRIANGLE)
    run.job()
    exported = (labels := out / f"{photo.stem}.labels.png").read_bytes()
    assert command(["segment", str(photo), "--classes", "2", "--out", str(out)]) == 0
    assert "are from the editor" in capsys.readouterr().err and labels.read_bytes() == exported
    assert command(["evaluate", str(labels), str(labels), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["class_names"]["1"] == "Class 1"


def test_namesakes_in_two_editors_keep_their_own_hints_and_labels(start, namesakes, out):
    runs = [start([path]) for path in namesakes]
    assert [run.hints()["state"] for run in runs] == ["new", "new"]
    for class_id, run in enumerate(runs, 1):
        assert len(run.edit(TRIANGLE | {"class": class_id})["layers"]) == 1
    saved = [run.post("/save").json["files"][0] for run in runs]
    for run, path in zip(runs, namesakes, strict=True):  # the command that Save shows
        hints = run.folder.session(0).journal.file.path
        assert command(["segment", str(path), "--hints", str(hints), "--out", str(out)]) == 0
    assert [segcrf.read_labels(path).max() for path in saved] == [1, 2]
    start([namesakes[0]]).job()
    assert listed(out / "coco.json") == ["day1/img.png", "day2/img.png"]


@pytest.mark.parametrize("kind", ["labelme", "YOLO"])
def test_annotations_that_nobody_opened_are_exported(start, photos, out, tmp_path, kind):
    (source := tmp_path / "labels").mkdir()
    for stem, corners in ("second", [[16, 12], [80, 12], [80, 60], [16, 60]]), ("third", [[1, 1]]):
        shares = np.ravel(np.divide(corners, (160, 120)))
        shape = {"label": "cell", "shape_type": "polygon", "points": corners}
        labelme = json.dumps({"imagePath": f"{stem}.png", "shapes": [shape]})
        if kind == "YOLO":
            (source / f"{stem}.txt").write_text(" ".join(map(str, [0, *shares])))
            (source / "classes.txt").write_text("cell")
        else:
            (source / f"{stem}.json").write_text(labelme)
    run = start(photos, annotations=Annotations(source, photos, {1: "Class 1"}))
    progress = run.job()
    assert "1 of 4 images, with 1 object" in progress["summary"]
    assert f"{source / 'third'}." in progress["problems"][0]
    assert np.count_nonzero(segcrf.read_labels(out / "second.labels.png") == 2) == 64 * 48
    assert [each["name"] for each in start(photos).hints(2)["classes"]] == ["cell"]


def test_the_strip_tells_namesakes_apart(painter, page, start, namesakes):
    painter.open(start(namesakes).serve())
    expect(page.locator(".thumbnail b")).to_have_text(["day1", "day2"])
