import json
import math
from pathlib import Path

import pytest

import segcrf
from segcrf.io.annotations.hints_file import (
    Annotation,
    Reading,
    read_hints,
    read_project,
    write_record,
)

FIXTURES = Path(__file__).parent.parent / "fixtures"
HINTS = FIXTURES / "coffee-1.hints.json"


@pytest.mark.parametrize(
    "name, read", [("coffee-2.hints.json", read_hints), ("paint-1.json", read_project)]
)
def test_the_newest_version_opens_whole(name, read, tmp_path):
    write_record(tmp_path / "again.json", read(FIXTURES / name))
    assert (tmp_path / "again.json").read_text() == (FIXTURES / name).read_text()


def test_version_1_opens_whole(tmp_path):
    write_record(tmp_path / "again.json", read_hints(HINTS))
    again = (tmp_path / "again.json").read_text().replace('"version": 2', '"version": 1')
    added = '  "content": null,\n', ' "snap": false, "main": false, "model": null,'
    assert again.replace(added[0], "").replace(added[1], "") == HINTS.read_text()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_from_a_text_editor_reads_the_same(encoding, tmp_path):
    text = HINTS.read_text().replace("\\u00e9", "é").replace("\n", "\r\n")
    (tmp_path / "typed.json").write_bytes(text.encode(encoding))
    assert read_hints(tmp_path / "typed.json") == read_hints(HINTS)


@pytest.mark.parametrize("nodata", [math.nan, -math.inf, -9999.0])
def test_the_file_is_json_that_any_parser_takes(nodata, tmp_path):
    path = tmp_path / "a.hints.json"
    write_record(path, Annotation("a.tif", 4, 4, reading=Reading(nodata=nodata)))
    json.loads(path.read_text(), parse_constant=pytest.fail)
    assert str(read_hints(path).reading.nodata) == str(nodata)


@pytest.mark.parametrize(
    "old, new, message",
    [
        ('"version": 1', '"version": 3', "format version 3.*upgrade"),
        ("segcrf hints", "labelme", "not a file of segcrf paint"),
        ('"clicks": [[290', '"click": [[290', "layers.1.click: no such key"),
        ("[320, 225, 408, 332]", "[320, 225, 88, 107]", "layers.2.box: .*reversed"),
        ('"size": 21', '"size": 0', "layers.0.strokes.2.size"),
        ("[290, 140, 1]", "[600, 140, 1]", "layers.1.clicks: .*outside.*600×400"),
        ("[180520, 60, 1]", "[239990, 60, 1]", "layers.0.scribbles: .*beyond"),
        ('[], "polygon": [', '[[1, 1, 1]], "polygon": [', "layers.3: .*no clicks"),
        (", [50.0, 30.0]]", "]", "layers.3.polygon: .*at least 3"),
        ('"id": 7', '"id": 3', "classes: .*same id"),
        ("6.5", "NaN", "settings.smoothness"),
        ("\n}", "", "cut short"),
    ],
)
def test_a_fault_is_named(old, new, message, tmp_path):
    (tmp_path / "bad.json").write_text(HINTS.read_text().replace(old, new))
    with pytest.raises(segcrf.InputError, match=f"bad.json: .*{message}"):
        read_hints(tmp_path / "bad.json")
