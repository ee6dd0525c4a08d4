"""The manual's examples run, and its links lead somewhere."""

import doctest
import importlib
import pkgutil
import re
import shlex
import shutil
from pathlib import Path

import pytest

import segcrf
from segcrf.cli.app import run

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@each_page
def test_examples_run(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "sample_images", tmp_path / "sample_images")
    monkeypatch.chdir(tmp_path)
    names = {}
    for language, code in re.findall(r"```(python|sh)\n(.*?)```", page.read_text("utf-8"), re.S):
        if language == "python":
            exec(compile(code, page.name, "exec"), names)
        else:
            for line in re.findall(r"^segcrf .*", code.replace("\\\n", ""), re.M):
                assert run(shlex.split(line, comments=True)[1:]) == 0, line


@each_page
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)", page.read_text("utf-8")):
        file = page.parent / target if target else page
        assert file.exists(), target
        if anchor:
            titles = re.findall(r"^#+ (.*)", file.read_text("utf-8").lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", t).replace(" ", "-") for t in titles], target


def test_docstring_examples_run():
    attempted = 0
    for found in pkgutil.walk_packages(segcrf.__path__, "segcrf."):
        if not found.name.startswith(("segcrf.__main__", "segcrf.napari.")):
            outcome = doctest.testmod(importlib.import_module(found.name))
            assert outcome.failed == 0, found.name
            attempted += outcome.attempted
    assert attempted > 0


def test_the_table_of_names_lists_exactly_the_public_ones():
    table = (ROOT / "docs/api.md").read_text("utf-8").split("\n## ")[0]
    listed = set(re.findall(r"`(\w+)`", table[table.index("| Names") :]))
    assert listed - {"ValueError"} == {*segcrf.__all__, "tiled"}
