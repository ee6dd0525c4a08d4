"""Clicks, a network, and a CSV file with each image's box or clicks."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import segcrf
from segcrf.cli.parsers import with_network_named

each_way = pytest.mark.parametrize("tiles", ["", "--tile 16"])


def labels_of(stem):
    (path,) = Path("segcrf-out").glob(f"{stem}.labels.*")
    return segcrf.read_labels(path)


@each_way
def test_clicks_cut_out_an_object(command, photo, square, written, tiles):
    assert "an object of 144 pixels" in command(f"segment a.png --point 15,8 {tiles}").out
    assert_array_equal(labels_of("a"), square)
    assert any(name.startswith("a.cutout.") for name in written())
    command(f"segment a.png --point 15,8,1 --point 20,16,2 {tiles}")
    assert labels_of("a")[[8, 16], [15, 20]].tolist() == [1, 0]


def test_strokes_beside_a_click_correct_it(command, photo, square):
    strokes = np.zeros(square.shape, np.uint8)
    strokes[16, 12:20] = 2
    segcrf.write_labels("s.png", strokes)
    command("segment a.png --point 15.5,8.25 --scribbles s.png")
    assert labels_of("a")[[8, 16], 15].tolist() == [1, 0]


def test_a_click_in_a_volume(command, square):
    inside = np.stack([square & (2 <= z < 6) for z in range(8)])
    np.save("v.npy", inside + np.random.default_rng(0).normal(0, 0.05, inside.shape))
    command("segment v.npy --point 15,8,3,1")
    assert_array_equal(labels_of("v"), inside)
    assert not list(Path("segcrf-out").glob("*.cutout.*"))


@each_way
def test_each_image_takes_its_own_rows_and_is_redone_when_they_change(
    command, photo, square, tiles
):
    for name in "bc":
        shutil.copy("a.png", f"{name}.png")
    rows = "Image;x0;y0;x1;y1;x;y;id\na.png;7;3;25;21\nb;;;;;15;8;1\n"
    Path("h.csv").write_text(rows, "utf-8-sig")
    line = f"segment . --hints h.csv --skip-existing --json {tiles}"
    *_, missing = command(line, status=1).records
    assert missing["error"] == "h.csv has no box or click for c.png"
    assert_array_equal([labels_of("a"), labels_of("b")], [square, square])

    Path("h.csv").write_text(f"{rows}b;;;;;20;16;2\nc;7;3;25;21\n")
    assert [each.get("skipped") for each in command(line).records] == [True, None, None]
    assert labels_of("b")[16, 20] == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--point 1", "X,Y,ID"),
        ("--point 1,2,0", "1 on the object and 2 off it"),
        ("--point 1,2 --classes 2", "--classes can't be used with --point"),
        ("--point 1,2 --polarity dark", "--polarity can't be used with --point"),
        ("--find tones --polarity dark", "--polarity applies to --find foreground"),
        ("--hints h.csv --box 1,1,9,9", "--box can't be used with --hints"),
        ("--hints h.csv --find tones", "--find tones can't be used with --hints"),
        ("--box h.csv", "give a file of boxes to segment --hints"),
    ],
)
def test_options_that_cannot_apply(command, photo, written, options, message):
    assert message in command(f"segment a.png {options}", status=2).err
    assert not written()


@pytest.mark.parametrize(
    ("following", "is_its_value"),
    [
        ([], False),
        (["--box"], False),
        (["a.png"], False),
        (["."], False),
        (["*.png"], False),
        (["facebook/sam2.1-hiera-small"], True),
        (["model"], True),
    ],
)
def test_network_takes_a_model_but_never_an_input(photo, following, is_its_value):
    Path("model").mkdir()
    Path("model/config.json").write_text("{}")
    shutil.copy("a.png", "model/diagram.png")
    option, *rest = with_network_named(["--network", *following])
    assert (option == "--network", rest) == (is_its_value, following)
