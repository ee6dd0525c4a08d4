"""A batch is one experiment, and its nuclei grow into cells."""

import csv
from pathlib import Path

import numpy as np
import tifffile

import segcrf
from tests import scenes
from tests.tasks.counting.test_cells import CELLS, NUCLEI, image_of


def test_a_batch_shares_its_guesses_and_names_the_misfit(command):
    for name, radius, sign in ("a", 7, 1), ("b", 9, 1), ("c", 11, 1), ("d", 9, -1):
        inside = scenes.cell_ids((96, 128), radius) > 0
        segcrf.write_image(f"{name}.png", scenes.noisy(128 + 80 * sign * inside, 4).astype("u1"))
    finished = command("segment a.png b.png c.png d.png --find foreground --json")
    first, *others = (record["guesses"] for record in finished.records)
    assert (first["polarity"], others) == ("light", [first] * 3)
    (misfit,) = (line for line in finished.complaints if "looks like" in line)
    assert misfit.startswith("d.png") or " d.png" in misfit


def test_cells_are_written_beside_their_nuclei(command):
    planes = np.moveaxis(image_of("cytoplasm") + 100, -1, 0).astype("u2")
    tifffile.imwrite("a.tif", planes, imagej=True, metadata={"axes": "CYX"})
    command("segment a.tif --objects --cells 1")
    out = Path("segcrf-out")
    nuclei, cells = (segcrf.read_labels(*out.glob(f"a.{k}.[pt]*")) for k in ("objects", "cells"))
    assert min(scenes.iou(nuclei > 0, NUCLEI), scenes.iou(cells > 0, CELLS > 0)) > 0.8
    rows = csv.DictReader((out / "a.objects.csv").read_text("utf-8").splitlines())
    assert [int(row["cell_num_pixels"]) for row in rows] == np.bincount(cells.ravel())[1:].tolist()
