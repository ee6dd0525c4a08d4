"""A file is replaced only if we wrote it, from the same input, and nobody has changed it since."""

import csv
import json
import os
import random
import shutil
from itertools import count
from pathlib import Path

import numpy as np
import pytest

import segcrf
from segcrf.batch import outputs
from segcrf.cli.app import run

OUT = Path("segcrf-out")
AS_GIVEN = "--kind labels --smoothness 0"
INPUTS = ("day1/a.png", "day1/b.png", "day2/a.png")
NAMES = ("a.labels.png", "a.objects.csv", "a-day2.labels.png", "b.compare.png", "counts.csv")
OPTIONS = ("--objects", "--skip-existing", "--spacing 2,2")


def bar(length):
    """Its length tells the outputs of one input from those of any other."""
    return np.outer([0, 1, 1, 0], np.arange(20) < length).astype(np.uint8)


@pytest.fixture(autouse=True)
def inputs(command, monkeypatch):
    for length, name in enumerate(INPUTS, 1):
        segcrf.write_labels(name, bar(length))
    monkeypatch.setattr(outputs, "result_sheet", lambda *_: np.zeros((1, 1, 3), np.uint8))


def visible():
    return {path.name: path.read_bytes() for path in OUT.glob("[!.]*")}


def rows_of(name):
    return list(csv.DictReader((OUT / name).read_text("utf-8").splitlines()))


def length_of(path):
    return b"mine" not in Path(path).read_bytes() and segcrf.read_labels(path)[1].sum()


def cut_short(line, moves, is_killed):
    """Run a command that is stopped as it renames or removes a file, after so many `moves`."""
    made = count()

    def stopping(move):
        def stop(*paths, **keywords):
            if next(made) == moves:
                if is_killed:  # which leaves the folder as it is now
                    shutil.copytree(OUT, "at-the-kill")
                raise KeyboardInterrupt
            return move(*paths, **keywords)

        return stop

    with pytest.MonkeyPatch.context() as patch:
        # On one thread, a seed always stops at the same place.
        patch.setattr("segcrf.batch.workers._on_threads", lambda _, *work: map(*work))
        for name in ("rename", "replace", "unlink"):
            patch.setattr(Path, name, stopping(getattr(Path, name)))
        run(line.split())
    if os.path.exists("at-the-kill"):
        shutil.rmtree(OUT, ignore_errors=True)
        os.rename("at-the-kill", OUT)


@pytest.mark.parametrize("seed", [0, 10, 20, 21, 32])
def test_no_sequence_of_commands_edits_and_interruptions_loses_anything(command, capsys, seed):
    chance = random.Random(seed)
    edited, without_receipt, labelled = set(), set(), set()
    for step in range(12):
        OUT.mkdir(exist_ok=True)
        before, event = visible(), chance.random()
        if event < 0.5:
            name = chance.choice([*NAMES, *sorted(before)])
            mine = before.get(name, b"image\nmine %d" % step) + b"\n" * (1 + step)
            (OUT / name).write_bytes(mine)
            edited = edited - {before.get(name)} | {mine}
        elif event < 0.65:
            segcrf.write_labels(chance.choice(INPUTS), bar(4 + step))
        elif event < 0.75:
            shutil.rmtree(OUT / ".segcrf", ignore_errors=True)
            without_receipt |= set(before.values())
        named = chance.choice(["day1", "day2", "day1 day2", *INPUTS])
        options = " ".join(option for option in OPTIONS if chance.random() < 0.6)
        line = f"refine {named} {AS_GIVEN} {options} --json"
        if chance.random() < 0.4:
            cut_short(line, chance.randrange(40), is_killed=chance.random() < 0.5)
            capsys.readouterr()
        else:
            done = command(line)
            assert all(name in done.err for name in visible().keys() - before if ".kept" in name)
            assert not list(OUT.glob(".partial*"))
            for record in done.records:
                assert length_of(record["outputs"][0]) == length_of(record["input"])
                labelled.add(length_of(record["input"]))
        after = visible()
        assert edited <= set(after.values())
        assert labelled <= set(map(length_of, OUT.glob("*.labels.*")))
        if after.get("objects.csv") not in {None, *edited, *without_receipt}:
            own = [row for name in after if name.endswith(".objects.csv") for row in rows_of(name)]
            assert all(row in own for row in rows_of("objects.csv"))


@pytest.mark.parametrize("more", ["--report", "--no-palette"])
def test_a_correction_stays_in_place_unless_the_options_outdate_it(command, more):
    line = f"refine day1 {AS_GIVEN} --skip-existing"
    command(line)
    segcrf.write_labels(OUT / "a.labels.png", bar(9))
    (OUT / "a.compare.png").unlink()
    (warning,) = command(f"{line} {more}").complaints
    name = "a.labels.png" if more == "--report" else "a.labels.kept.png"
    assert name in warning and length_of(OUT / name) == 9 and "a.compare.png" in visible()


def test_a_folder_of_one_namesake_adds_its_own_row(command):
    for day in ("day2", "day1"):
        command(f"refine {day} {AS_GIVEN} --objects")
        assert rows_of("counts.csv")[0] == {"image": "a.png", "count": "1"}
    areas = {row["image"]: row["area"] for row in rows_of("objects.csv")}
    assert areas == {"a.png": "6", "day1/a.png": "2", "b.png": "4"}


@pytest.mark.parametrize("hints", ["objects.coco.json", "."])
def test_hints_in_the_output_folder_stay_and_the_new_tables_agree(command, hints):
    command(f"refine day1 {AS_GIVEN} --objects")
    read = (OUT / "objects.coco.json").read_bytes()
    command(f"segment day1 --hints {OUT / hints} --objects --min-size 3")
    assert (OUT / "objects.coco.json").read_bytes() == read
    assert [row["count"] for row in rows_of("counts.csv")] == ["0", "1"]
    assert len(json.loads((OUT / "objects-2.coco.json").read_bytes())["annotations"]) == 1


@pytest.mark.parametrize("version", [1, 2])
def test_stored_outputs_keep_their_rows_and_outlive_a_namesake(command, version):
    shutil.unpack_archive(Path(__file__).parents[1] / "fixtures" / f"outputs-{version}.zip", OUT)
    command(f"refine day2 {AS_GIVEN} --objects")
    assert sorted(map(length_of, OUT.glob("*.labels.*"))) == [1, 2, 3]
    areas = sorted(row["area"] for row in rows_of("objects.csv"))
    assert areas == ["2", "4", "6"][version == 1 :] and "counts.kept.csv" not in visible()


def test_reports_give_no_path_away(command, tmp_path):
    images = [{"id": 1, "file_name": "day2/a.png"}]
    Path("notes").mkdir()
    Path("notes/c.json").write_text(json.dumps({"images": images, "annotations": []}))
    line = f"segment {tmp_path / 'day1'} --hints {tmp_path / 'notes/c.json'} --report"
    command(line, "--out", tmp_path / "deep" / "failed", status=1)
    command(f"refine {tmp_path / 'day1'} {AS_GIVEN} --report --mask {tmp_path / 'day2/a.png'}")
    pages = [page.read_text("utf-8") for page in tmp_path.rglob("*.html")]
    assert len(pages) == 4 and any("was made on day2" in page for page in pages)
    assert not any(tmp_path.name in page for page in pages)
