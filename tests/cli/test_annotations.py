"""Other tools' annotations, as hints and as labels."""

import base64
import csv
import io
import json
import shutil
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import rasterio
from numpy.testing import assert_array_equal
from PIL import Image
from pycocotools import mask as coco_masks
from rasterio.features import rasterize
from rasterio.warp import transform_geom

import segcrf
from segcrf.io.annotations.hints_file import Layer, Settings
from segcrf.tasks.annotating.layers import layer_solver

OUT = Path("segcrf-out")
HEIGHT, WIDTH = 40, 80
# Two cups that touch, and a spoon.
THINGS = [("cup", (6, 8, 20, 24)), ("cup", (20, 12, 30, 30)), ("spoon", (50, 10, 70, 28))]
IDS = np.zeros((HEIGHT, WIDTH), int)
for _number, (_, (_x0, _y0, _x1, _y1)) in enumerate(THINGS, 1):
    IDS[_y0:_y1, _x0:_x1] = _number
CLASSES = np.array([0, 1, 1, 2])[IDS]
PIXELS = np.array([(30, 50, 90), (220, 180, 90), (90, 220, 200)])[CLASSES]
PIXELS = np.uint8(PIXELS + np.random.default_rng(0).normal(0, 4, PIXELS.shape))


def corners(box):
    x0, y0, x1, y1 = box
    return [[x0, y0], [x1, y0], [x1, y1], [x0, y1]]


def save(name, content):
    Path(name).parent.mkdir(exist_ok=True, parents=True)
    Path(name).write_text(content if isinstance(content, str) else json.dumps(content))
    return name


def coco(entries, names=("a.png",), categories=None):
    images = [
        {"id": id_, "file_name": name, "width": WIDTH, "height": HEIGHT}
        for id_, name in enumerate(names)
    ]
    listed = [{"id": n, "image_id": 0, "category_id": 1} | e for n, e in enumerate(entries, 11)]
    categories = [{"id": i, "name": n} for i, n in (categories or {1: "cup", 2: "spoon"}).items()]
    return {"images": images, "annotations": listed, "categories": categories}


def coco_things(ids=(1, 2)):
    return [
        {"category_id": ids[name == "spoon"], "segmentation": [np.ravel(corners(box)).tolist()]}
        for name, box in THINGS
    ]


def features(shapes, column="class"):
    listed = [{"type": "Feature", "geometry": g, "properties": {column: c}} for g, c in shapes]
    return {"type": "FeatureCollection", "features": listed}


def polygon(*rings):
    return {"type": "Polygon", "coordinates": [[*ring, ring[0]] for ring in rings]}


def write(format, things=THINGS, stem="a"):
    """Write the things' polygons, and return what to name."""
    if format == "COCO":
        return save("c.json", coco(coco_things()))
    if format == "labelme":
        shapes = [{"label": name, "points": corners(box)} for name, box in things]
        save(f"labelme/{stem}.json", {"shapes": shapes, "imageHeight": HEIGHT, "imageWidth": WIDTH})
        return "labelme"
    if format == "GeoJSON":
        shapes = [(polygon(corners(box)), {"name": name}) for name, box in things]
        return save("q.geojson", features(shapes, "classification"))
    save("data.yaml", "path: .\nnames:\n  0: cup\n  1: spoon\n")
    rows = ([int(n == "spoon"), *(corners(b) / np.array([WIDTH, HEIGHT])).flat] for n, b in things)
    save(f"labels/val/{stem}.txt", "\n".join(" ".join(map(str, row)) for row in rows))
    return "labels"


def found(name="a.labels"):
    return segcrf.read_labels(*(p for p in OUT.glob(f"{name}.*") if p.suffix in (".png", ".tif")))


@pytest.fixture(autouse=True)
def picture(command):
    segcrf.write_image("a.png", PIXELS)


each_format = pytest.mark.parametrize("format", ["COCO", "labelme", "YOLO", "GeoJSON"])


@each_format
def test_each_polygon_is_kept_as_an_object_of_its_class(command, format):
    done = command("segment a.png --objects --hints", write(format))
    assert "classes: 1 cup, 2 spoon" in done.out and not done.complaints
    assert_array_equal(found(), CLASSES)
    assert_array_equal(found("a.objects"), IDS)
    with (OUT / "a.objects.csv").open() as table:
        assert [row["class_name"] for row in csv.DictReader(table)] == ["cup", "cup", "spoon"]


@pytest.mark.parametrize("line_end", [b"\r", b"\r\n"])
def test_class_names_are_read_with_any_line_ends(command, line_end):
    source = write("YOLO")
    for file in Path("data.yaml"), Path("labels/val/a.txt"):
        file.write_bytes(line_end.join(file.read_bytes().splitlines()))
    assert "classes: 1 cup, 2 spoon" in command("segment a.png --hints", source).out


@each_format
def test_annotations_are_a_truth(command, format):
    segcrf.write_labels("a_pred.png", CLASSES * (IDS != 2))
    (record,) = command("evaluate a_pred.png --no-sparse --json", write(format)).records
    assert record["iou"]["1"] == pytest.approx((IDS == 1).sum() / (CLASSES == 1).sum())
    assert (record["iou"]["2"], record["class_names"]) == (1, {"1": "cup", "2": "spoon"})


@pytest.mark.parametrize("format", ["COCO", "labelme", "YOLO", "CSV"])
def test_each_box_is_segmented(command, format):
    boxes = [("spoon", (46, 6, 74, 32)), ("cup", (2, 4, 34, 34))]
    sized = [(name, [x0, y0, x1 - x0, y1 - y0]) for name, (x0, y0, x1, y1) in boxes]
    shapes = [
        {"label": name, "shape_type": "rectangle", "points": corners(box)[2::-2]}
        for name, box in boxes
    ]
    entries = [{"category_id": 2 - n, "bbox": box} for n, (_, box) in enumerate(sized)]
    rows = "".join(f"a.png,{name},{','.join(map(str, box))}\n" for name, box in sized)
    name, content = {
        "COCO": ("c.json", coco(entries)),
        "labelme": ("a.json", {"shapes": shapes}),
        "YOLO": ("a.txt", "1 0.75 0.475 0.35 0.65 0.9\n0 0.225 0.475 0.4 0.75\n"),
        "CSV": ("boxes.txt", f"image,label,x,y,w,h\n{rows}"),
    }[format]
    command("segment a.png --hints", save(name, content))
    assert_array_equal(found(), CLASSES)


@pytest.mark.parametrize("tiles", ["", "--tile 32"])
def test_a_tables_only_box_has_its_class_too(command, tiles):
    save("h.csv", "image,class,x0,y0,x1,y1\nb,cup,1,1,9,9\na,spoon,46,6,74,32")
    assert "classes: 2 spoon" in command(f"segment a.png --hints h.csv {tiles}").out
    assert_array_equal(found(), 2 * (IDS == 3))


def test_boxes_in_a_volume(command):
    ids = np.stack([IDS * (2 <= z < 6) * (IDS != 2) for z in range(8)])
    np.save("v.npy", (ids > 0) + np.random.default_rng(0).normal(0, 0.05, ids.shape))
    command("segment v.npy --box 46,6,1,74,32,7")
    assert_array_equal(found("v.labels"), ids == 3)
    save("h.csv", "image,x0,y0,x1,y1,z0,z1,class\nv,46,6,74,32,1,7,3\nv,2,4,24,28,1,7,1")
    command("segment v.npy --hints h.csv")
    assert_array_equal(found("v.labels"), ids)


@pytest.mark.parametrize("seed", range(4))
def test_run_lengths_are_read_as_pycocotools_writes_them(command, seed):
    random = np.random.default_rng(seed)
    mask = np.kron(random.random((HEIGHT // 4, WIDTH // 2)) < 0.2 + seed / 4, np.ones((4, 2), "u1"))
    packed = coco_masks.encode(np.asfortranarray(mask))
    packed["counts"] = packed["counts"].decode()
    command("segment a.png --hints", save("c.json", coco([{"segmentation": packed}])))
    assert_array_equal(found(), mask)


@pytest.mark.parametrize("export", ["coco.json", "geojson", "coco.json --run-lengths"])
def test_our_own_exports_come_back_exactly(command, export):
    labels = np.random.default_rng(0).choice([0, 3, 7], (10, 20)).repeat(4, 0).repeat(4, 1)
    segcrf.write_labels("in/a.png", labels)
    suffix, *options = export.split()
    options += ["--object-classes", 3, "--object-classes", 7]
    command("refine in/a.png --kind labels --smoothness 0 --objects --out first", *options)
    command(f"segment a.png --objects --hints first/a.objects.{suffix}")
    assert_array_equal(found(), labels)
    assert_array_equal(found("a.objects"), segcrf.read_labels("first/a.objects.png"))


def test_the_other_shapes_of_labelme(command):
    Image.fromarray(np.eye(4, dtype="u1") * 255).save(stream := io.BytesIO(), "png")
    mask = {"shape_type": "mask", "mask": base64.b64encode(stream.getvalue()).decode()}
    shapes = [
        {"label": "1", "shape_type": "circle", "points": [[12, 30], [18, 30]]},
        {"label": "2", "shape_type": "point", "points": [[60, 20]]},
        {"label": "3", "points": [[40, 2], [43, 5]], **mask},
        *({"label": "4", "group_id": 0, "points": corners((x, 0, x + 6, 4))} for x in (0, 4, 20)),
    ]
    command("segment a.png --objects --hints", save("a.json", {"shapes": shapes}))
    y, x = np.indices(IDS.shape) + 0.5
    expected = (np.hypot(x - 12, y - 30) < 6) + 2 * (IDS == 3)
    expected[2:6, 40:44], expected[:4, :10], expected[:4, 20:26] = 3 * np.eye(4), 4, 4
    assert_array_equal([found(), found("a.objects")], [expected, expected])


def test_snapping_fits_a_rough_polygon_to_the_edges(command):
    rough = save("c.json", coco([{"segmentation": [[48, 11, 71, 9, 69, 30, 51, 27]]}]))
    command("segment a.png --hints", rough)
    assert np.count_nonzero(found() != (IDS == 3)) > 30
    command("segment a.png --snap --hints", rough)
    assert_array_equal(found(), IDS == 3)


def test_a_polygon_costs_its_own_window():
    solve = layer_solver(segcrf.ImageFile(np.zeros((1000, 1000), np.uint8), None), Settings(), None)
    triangle = Layer(1, polygon=((500, 500), (520, 500), (500, 520)))
    solve(triangle)
    tracemalloc.start()
    area, (_, peak) = solve(triangle).area, tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert area == 190 and peak < 100_000


@pytest.mark.parametrize(
    ("entry", "fault"),
    [
        ({"segmentation": [[1, 2, 3, 4, 5]]}, "at least 3 points"),
        ({"segmentation": [[1, 2, 3, 4, "x", 6]]}, "not valid COCO"),
        ({"segmentation": [[1, 2, 3, 4, None, 6]]}, "no number"),
        ({"segmentation": {"size": [HEIGHT, WIDTH], "counts": [5, 5]}}, "don't add up"),
        ({"segmentation": {"size": [HEIGHT, WIDTH]}}, "lacks 'counts'"),
        ({"bbox": [9, 9, -3, 4]}, "empty"),
        ({"bbox": [900, 9, 3, 4]}, "outside"),
        ({"bbox": [9, 9, 3, 4], "category_id": None}, "no class"),
        ({}, "needs a segmentation"),
    ],
)
def test_a_malformed_entry_is_named_and_fails_only_its_image(command, entry, fault):
    shutil.copy("a.png", "b.png")
    save("c.json", coco([*coco_things(), entry | {"image_id": 1}], ["a.png", "b.png"]))
    (line,) = command("segment . --hints c.json", status=1).complaints
    assert line.startswith("error: b.png: c.json, annotation 14: ") and fault in line
    assert_array_equal(found(), CLASSES)


@pytest.mark.parametrize(
    ("format", "name", "text", "fault"),
    [
        ("YOLO", "labels/val/b.txt", "0 .5 .5 .1 .1\ncup .5 .5 .1 .1", "b.txt, line 2: "),
        ("YOLO", "labels/val/b.txt", "0 40 20 8 8", "shares"),
        ("labelme", "labelme/b.json", '{"shapes": [', "b.json: damaged"),
        ("labelme", "labelme/b.json", '{"shapes": [{"label": "cup"}]}', "shape 1: it lacks"),
        ("labelme", "labelme/b.json", '{"shapes": [], "imageHeight": 9, "imageWidth": 7}', "7×9"),
        ("labelme", "labelme/c.json", '{"shapes": []}', "no annotations for b.png"),
    ],
)
def test_a_bad_file_in_a_folder_fails_only_its_image(command, format, name, text, fault):
    shutil.copy("a.png", "b.png")
    save(name, text)
    (line,) = command("segment . --hints", write(format), status=1).complaints
    assert fault in line
    assert_array_equal(found(), CLASSES)


def test_only_the_image_whose_entries_changed_is_done_again(command):
    shutil.copy("a.png", "b.png")
    line, skipped = "segment . --hints c.json --skip-existing --json", []
    for width in (9, 19):
        entry = {"image_id": 1, "segmentation": [[0, 0, width, 0, 0, 9]]}
        save("c.json", coco([*coco_things(), entry], ["a.png", "b.png"]))
        skipped = [record.get("skipped") for record in command(line).records]
    assert skipped == [True, None]


def test_namesakes_get_their_own_annotations_or_none(command):
    segcrf.write_image("day1/a.png", PIXELS)
    segcrf.write_image("day2/a.png", PIXELS[::-1])
    save("c.json", coco(coco_things(), ["D:\\scans\\day1\\a.png", "day2/a.png"]))
    command("segment day1 day2 --hints c.json")
    assert found("a-day1.labels").any() and not found("a-day2.labels").any()
    records = command("evaluate segcrf-out c.json --json").records
    assert [record["accuracy"] for record in records] == [1, 1]
    save("c.json", coco(coco_things(), ["day1/a.png"]))
    shutil.copy(Path(write("labelme"), "a.json"), "day1")
    for hints in ("c.json", "day1"):
        assert "was made on" in command("segment day2 --hints", hints, status=1).err


def test_classes_keep_their_names_from_training_to_scoring(command):
    save("c.json", coco(coco_things((0, 7)), categories={0: "cup", 7: "<spoon>"}))
    assert "(0, 1 cup, 8 <spoon>)" in command("train a.png c.json --model m.npz --smoothness 1").out
    command("segment a.png --model m.npz --report")
    assert "8 &lt;spoon&gt;" in (OUT / "a.report.html").read_text("utf-8")
    plain = segcrf.before_after(PIXELS, segcrf.segment(PIXELS, classes=3))
    assert len(segcrf.read_image(OUT / "a.compare.png")) > len(plain)  # for its legend
    truth = write("labelme", [("<spoon>", THINGS[2][1])])  # in which it would be class 1
    (record,) = command("evaluate segcrf-out --json", truth).records
    assert record["iou"]["8"] > 0.95
    assert "1 cup, 8 <spoon>" in command("train a.png segcrf-out --model m.npz --smoothness 1").out


def test_lines_are_scribbles(command):
    lines = {"ground": [[2, 36], [76, 36]], "thing": [[10, 14], [26, 20]]}
    shapes = [{"label": n, "shape_type": "linestrip", "points": p} for n, p in lines.items()]
    save("a.json", {"shapes": shapes})
    assert "1 ground, 2 thing" in command("segment a.png --scribbles . --save-model m.npz").out
    assert_array_equal(found()[:, :40], 1 + CLASSES[:, :40])
    assert segcrf.Model.load("m.npz").class_names == {1: "ground", 2: "thing"}
    assert "must be 1" in command("segment a.png --scribbles . --box 2,4,34,34", status=1).err


@pytest.mark.parametrize("system", ["EPSG:32633", "EPSG:3857", None])
def test_polygons_on_a_map_are_reprojected_and_teach_only_where_they_lie(command, system):
    place = {"crs": "EPSG:32633", "transform": rasterio.Affine(10, 0, 5e5, 0, -10, 66e5)}
    with rasterio.open("m.tif", "w", "GTiff", WIDTH, HEIGHT, 3, dtype="uint8", **place) as file:
        file.write(np.moveaxis(PIXELS, -1, 0))
    rings = [
        [(0.2, 0.1, 78.8, 39.3), (3.1, 4.2, 75.3, 33.9)],
        [(8, 9, 18.2, 21)],
        [(52, 12, 66, 26)],
    ]
    rings = [[[place["transform"] * xy for xy in corners(b)] for b in each] for each in rings]
    shapes = [(polygon(*each), id_) for id_, each in enumerate(rings)]
    moved = [(transform_geom(place["crs"], system or "OGC:CRS84", g), c) for g, c in shapes]
    content = features([*moved, (polygon(corners((-170, -80, -160, -70))), 1)], "LC_CODE")
    content["features"][0]["properties"]["surveyor"] = "Ann"
    crs = {"crs": {"type": "name", "properties": {"name": system}}} if system else {}
    save("t.geojson", content | crs)
    assert "LC_CODE, surveyor" in command("train m.tif t.geojson --model m.npz", status=1).err
    burnt = rasterize(shapes, IDS.shape, fill=9, transform=place["transform"])
    segcrf.write_labels("burnt.tif", burnt, like=segcrf.open_image("m.tif"))
    done = command("evaluate burnt.tif t.geojson --class-property LC_CODE --json")
    assert done.records[0]["iou"] == {"0": 1, "1": 1, "2": 1} and "--no-sparse" in done.err
    if system is None:
        command("train m.tif t.geojson --class-property LC_CODE --model m.npz --smoothness 1")
        command("segment m.tif --model m.npz")
        assert np.mean(found("m.labels") == CLASSES) > 0.8


def test_accents_are_one_however_stored_and_case_tells_classes_apart(command):
    labels = "th\u00e9", "the\u0301", "Th\u00e9"
    write("labelme", [(label, box) for label, (_, box) in zip(labels, THINGS, strict=True)])
    assert "their case differs" in command("segment a.png --hints labelme").err
    assert_array_equal(found(), np.array([0, 2, 2, 1])[IDS])
    assert "mean IoU 1.000" in command("evaluate segcrf-out labelme").out


def test_the_objects_of_a_hints_file_stay_apart(command):
    layers = [{"polygon": corners(box), "class_id": 1} for _, box in THINGS]
    header = {"format": "segcrf hints", "version": 1, "image": "a.png"}
    save("a.hints.json", header | {"width": WIDTH, "height": HEIGHT, "layers": layers})
    for more in ("", "--object-classes 1"):
        assert "3 objects" in command(f"segment a.png --hints . --objects {more}").out
        assert_array_equal(found("a.objects"), IDS)


@pytest.mark.parametrize(
    ("options", "status", "fault"),
    [
        ("--snap", 2, "--snap applies only to polygons"),
        ("--hints c.json --class-property x", 2, "only to GeoJSON"),
        ("--hints c.json --tile 32", 2, "--tile can't be used with --hints"),
        ("--hints h.csv --tile 32", 1, "--tile can't be used with several boxes"),
        ("--hints other.json", 1, "not labelme or GeoJSON"),
        ("--hints a.png", 1, "a.png holds no hints"),
        ("--hints header.csv", 1, "a row for each box"),
        ("--hints gone.json", 1, "gone.json: no such file"),
    ],
)
def test_what_cannot_apply(command, written, options, status, fault):
    write("COCO"), save("other.json", [{"image_id": 1}])
    save("h.csv", "image,x,y,w,h\na,1,1,9,9\na,5,5,9,9"), save("header.csv", "image,x,y,w,h")
    assert fault in command(f"segment a.png {options}", status=status).err
    assert not written()
