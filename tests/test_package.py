"""The public names, and the order in which folders may import one another."""

import re
from pathlib import Path

import pytest

import segcrf

FOLDERS = "base io energy solvers costs sequence problem tasks tiled render editor cli"
PACKAGE = Path(segcrf.__file__).parent


def test_public_names_load_and_are_documented():
    public = [getattr(home, name) for home in (segcrf, segcrf.tiled) for name in home.__all__]
    assert len(public) > 30
    assert [each for each in public if not each.__doc__] == []


@pytest.mark.parametrize("folder", FOLDERS.split())
def test_a_folder_imports_only_from_those_before_it(folder):
    allowed = FOLDERS.split()[: FOLDERS.split().index(folder) + 1]
    for path in (PACKAGE / folder).rglob("*.py"):
        imported = re.findall(r"^\s*from segcrf\.(\w+)", path.read_text("utf-8"), re.M)
        assert set(imported) <= set(allowed), path
