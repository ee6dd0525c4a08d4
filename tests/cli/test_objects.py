import csv
from pathlib import Path

import numpy as np
import pytest
import tifffile
from pycocotools.coco import COCO

import segcrf

OUT = Path("segcrf-out")
Y, X = np.indices((40, 64))
# Two discs that touch, and a speck.
MASK = (
    (np.hypot(Y - 20, X - 16) < 10)
    | (np.hypot(Y - 20, X - 33) < 10)
    | (np.hypot(Y - 5, X - 55) < 2)
)
AS_GIVEN = "--kind labels --smoothness 0 --objects"


def rows_of(name):
    with (OUT / name).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def counts():
    return {row["image"]: row["count"] for row in rows_of("counts.csv")}


def test_segment_measures_in_the_files_unit_and_draws_each_object(command, written):
    pixels = (100 + 900 * MASK + np.random.default_rng(0).normal(0, 9, MASK.shape)).astype("u2")
    tifffile.imwrite("a.tif", pixels, imagej=True, resolution=(2, 2), metadata={"unit": "um"})
    line = "segment a.tif --classes 2 --objects --object-classes 2 --split --min-size 20 --report"
    (record,) = command(line, "--json").records
    assert (record["objects"], round(record["guesses"]["split_size"], -1)) == (2, 20)
    assert [name for name in written() if "objects" in name] == [
        f"a.objects.{suffix}" for suffix in ("coco.json", "csv", "geojson", "tif")
    ]
    ids = segcrf.read_labels(OUT / "a.objects.tif")
    for row in rows_of("a.objects.csv"):
        inside = ids == int(row["label"])
        assert (row["image"], row["unit"], float(row["area"])) == ("a.tif", "um", inside.sum() / 4)
        assert float(row["intensity_mean"]) == pytest.approx(pixels[inside].mean())
    overlay = segcrf.read_image(OUT / "a.overlay.png").astype(int)
    left, seam, right = overlay[20, [16, 24, 33]]
    assert min(np.abs(a - b).max() for a, b in ((left, right), (left, seam), (seam, right))) > 10
    page = (OUT / "a.report.html").read_text("utf-8")
    assert all(words in page for words in ("2 objects", "Sizes of the objects", "area in µm²"))


def test_a_batch_has_one_table_and_each_images_count_however_it_is_rerun(command, written):
    segcrf.write_labels("=a.png", MASK)
    segcrf.write_labels("empty.png", 0 * MASK)
    np.save("volume.npy", np.stack([MASK] * 6).astype("u1"))
    Path("broken.png").write_text("no image")
    for again in ([], ["--skip-existing"]):
        command(f"refine . {AS_GIVEN}", *again, status=1)
        assert counts() == {"'=a.png": "2", "broken.png": "", "empty.png": "0", "volume.npy": "2"}
        rows = [(r["image"], bool(r["area"]), bool(r["volume"])) for r in rows_of("objects.csv")]
        assert rows == [("'=a.png", True, False)] * 2 + [("volume.npy", False, True)] * 2
        coco = COCO(OUT / "objects.coco.json")
        assert [image["file_name"] for image in coco.imgs.values()] == ["=a.png", "empty.png"]
        assert sum(each["area"] for each in coco.imgToAnns[1]) == MASK.sum()

    assert "3 objects" in command(f"refine =a.png {AS_GIVEN} --split").out
    assert (counts()["'=a.png"], len(rows_of("objects.csv"))) == ("3", 5)
    command("refine . --kind labels", status=1)
    assert not [name for name in written() if "objects" in name or "counts" in name]


def test_evaluate_scores_the_id_images(command):
    for folder in ("masks", "truth"):
        Path(folder).mkdir()
    for name in "ab":
        segcrf.write_labels(f"masks/{name}.png", MASK)
        segcrf.write_labels(f"truth/{name}.png", MASK * np.digitize(X, [0, 25, 50]))
    command(f"refine masks {AS_GIVEN} --split")
    objects = command("evaluate segcrf-out/*.objects.png truth --json").records
    assert [record["object_f1"] for record in objects] == [1, 1]
    blobs = command("evaluate segcrf-out truth --json").records
    assert [Path(record["input"]).name for record in blobs] == ["a.labels.png", "b.labels.png"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--split", "--split needs --objects"),
        ("--min-size 0", "--min-size needs --objects"),
        ("--objects --split-size 9", "--split-size applies only with --split"),
        ("--objects --tile 64", "--objects can't be used with --tile"),
    ],
)
def test_options_that_cannot_apply(command, photo, written, options, message):
    assert message in command(f"segment a.png {options}", status=2).err
    assert not written()


def test_the_ids_of_objects_are_not_scored_as_classes(command):
    ids = (X // 8 + 1) * (X % 8 < 4)
    segcrf.write_labels("truth.png", ids)
    segcrf.write_labels("found.png", np.where(ids, 9 - ids, 0) * (Y >= 10))
    (line,) = command("evaluate found.png truth.png").out.splitlines()
    assert "foreground IoU 0.750" in line and "object F1 1.000" in line and "Dice" not in line
    assert "mean IoU 1.000" in command("evaluate truth.png truth.png").out


def test_the_simulated_nuclei_are_counted_with_no_other_option(command):
    samples = Path(__file__).parents[2] / "sample_images"
    assert not command("segment --objects --split", samples / "nuclei").complaints
    assert counts() == {"crowded.tif": "40", "medium.tif": "24", "sparse.tif": "12"}
    assert not list(OUT.glob("*.ink.*"))
