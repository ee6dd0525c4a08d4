"""A cached kernel is compiled again when anything that it was built from changes, and only then."""

import errno
import importlib
import sys
from pathlib import Path

import pytest

from segcrf.base import kernel_cache

FILES = {
    "__init__": "",
    "constants": "OFFSET = 100",
    "unrelated": "SIZE = 1",
    "inner": "from segcrf.base.jit import step\n@step\ndef scaled(x):\n    return 2 * x",
    "steps": (
        "from segcrf.base.jit import step\nfrom toy import inner\n"
        "@step\ndef outer(x):\n    return inner.scaled(x)"
    ),
    "pairs": (
        "from typing import NamedTuple\nfrom segcrf.base.jit import method\n"
        "class Pair(NamedTuple):\n    first: int\n    other: int\n"
        "    @method\n    def chosen(self):\n        return self.first"
    ),
    "kernels": (
        "from segcrf.base.jit import kernel\nfrom toy import unrelated\n"
        "from toy.constants import OFFSET\nfrom toy.steps import outer\n"
        "@kernel\ndef total(pair):\n    return OFFSET + outer(pair.chosen())"
    ),
}


@pytest.fixture
def toy(tmp_path, monkeypatch):
    (tmp_path / "toy").mkdir()
    for name, text in FILES.items():
        (tmp_path / "toy" / f"{name}.py").write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "toy"


def run():
    """Import the package afresh. Return the kernel's result, and whether it had to compile."""
    for name in [name for name in sys.modules if name.partition(".")[0] == "toy"]:
        del sys.modules[name]
    kernel_cache._file_digest.cache_clear()
    total = importlib.import_module("toy.kernels").total
    return total(importlib.import_module("toy.pairs").Pair(3, 4)), bool(total.stats.cache_misses)


def edit(path, old, new):
    path.write_text(path.read_text().replace(old, new))


def test_a_kernel_follows_its_steps_constants_and_tuples(toy):
    assert run() == (106, True)
    edit(toy / "unrelated.py", "1", "2")
    assert run() == (106, False)
    edit(toy / "inner.py", "2 * x", "3 * x")
    assert run() == (109, True)
    edit(toy / "constants.py", "100", "200")
    assert run() == (209, True)
    edit(toy / "pairs.py", "first: int\n    other", "other: int\n    first")
    assert run() == (212, True)
    [stored] = (toy.parent / "cache").rglob("*.nbc")
    stored.write_bytes(stored.read_bytes()[:-9])
    assert run() == (212, True)


def test_a_full_disk_costs_only_the_caching(toy, monkeypatch):
    def fill_up(path, data):
        path.touch()
        raise OSError(errno.ENOSPC, "No space left on device")

    run()
    edit(toy / "inner.py", "2 * x", "3 * x")
    monkeypatch.setattr(Path, "write_bytes", fill_up)
    assert run() == run() == (109, True)
    assert len(list((toy.parent / "cache").glob("*/*"))) == 1
