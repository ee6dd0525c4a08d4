import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

import segcrf
from segcrf.cli.app import run


@dataclass
class Finished:
    status: int
    out: str
    err: str

    @property
    def records(self):
        return [json.loads(line) for line in self.out.splitlines()]

    @property
    def complaints(self):
        return [line for line in self.err.splitlines() if not line.startswith("Compiling")]


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Run segcrf in this process, in an empty folder, and check its exit status."""
    monkeypatch.chdir(tmp_path)

    def command(line, *more, status=0):
        finished = Finished(run([*line.split(), *map(str, more)]), *capsys.readouterr())
        assert finished.status == status, finished.err
        return finished

    return command


@pytest.fixture
def square():
    """True on a square in the middle of a grid of 24 rows and 32 columns."""
    inside = np.zeros((24, 32), bool)
    inside[6:18, 10:22] = True
    return inside


@pytest.fixture
def photo(command, square):
    """Write a.png, a noisy light square on a dark ground, and return its pixels."""
    colors = np.where(square[..., np.newaxis], (220, 180, 90), (30, 50, 90))
    pixels = (colors + np.random.default_rng(0).normal(0, 4, colors.shape)).astype(np.uint8)
    segcrf.write_image("a.png", pixels)
    return pixels


@pytest.fixture
def written():
    """List the output folder, with whatever is hidden in it but the receipts."""
    return lambda: sorted(
        path.name for path in Path("segcrf-out").glob("*") if path.name != ".segcrf"
    )
