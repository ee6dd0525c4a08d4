"""Dice of hints in volumes, on objects that played no part in fitting."""

from pathlib import Path

import numpy as np
import tifffile
from common import parser, print_table
from phantoms import bounds, deepest, outlined, phantom, stroked
from scipy import ndimage

import segcrf

Example = tuple[np.ndarray, np.ndarray, tuple[float, ...]]


def real_objects(data: Path, half: str) -> dict[str, list[Example]]:
    """Return the `fitted` or the `scored` half of each set, with its slicing axis first."""
    every_other = slice(int(half == "fitted"), None, 2)
    hippocampi = [
        [
            segcrf.read_image(data / "hippocampus" / part / path.name).swapaxes(0, 1)
            for part in ("images", "truth")
        ]
        for path in sorted((data / "hippocampus/images").iterdir())[every_other]
    ]
    nuclei, ids = (tifffile.imread(data / f"field/{name}3d.tif") for name in ("img", "mask"))
    large = np.flatnonzero(np.bincount(ids.ravel()) > 300)[1:]
    rows = slice(128) if half == "fitted" else slice(128, None)
    em, cells = (tifffile.imread(data / f"volume/em_{n}.tif")[:, rows] for n in ("image", "truth"))
    return {
        "hippocampus": [(image, truth > 0, (1.0, 1.0, 1.0)) for image, truth in hippocampi],
        "nuclei": [(nuclei, ids == each, (1.0, 1.0, 1.0)) for each in large[every_other]],
        "EM": [
            _neurite(em[z : z + 8], cells[z : z + 8] > 0, n) for z in (0, 8, 16, 22) for n in (1, 3)
        ],
    }


def _neurite(image: np.ndarray, is_cell: np.ndarray, rank: int) -> Example:
    """Follow one of the first section's larger profiles through the others, by overlap."""
    truth = np.zeros_like(is_cell)
    for z, section in enumerate(is_cell):
        profiles, count = ndimage.label(section)
        sizes = np.bincount(profiles[truth[z - 1] & section if z else section], minlength=count + 1)
        truth[z] = section & (profiles == np.argsort(-sizes)[0 if z else rank])
    return image[:, ::2, ::2], truth[:, ::2, ::2], (3.0, 1.0, 1.0)


def dice(image: np.ndarray, truth: np.ndarray, spacing: tuple[float, ...], kind: str) -> float:
    hints = {
        "slices": lambda: {"scribbles": outlined(truth, 0)},
        "strokes": lambda: {"scribbles": stroked(truth, 0)},
        "box": lambda: {"box": bounds(truth)},
        "click": lambda: {"points": [[*deepest(truth, spacing), 1]]},
    }[kind]()
    found = segcrf.segment(image, channel_axis=None, spacing=spacing, **hints).labels == 1
    if kind == "slices":  # the outlined ones would flatter it
        found, truth = (each[hints["scribbles"] == 0] for each in (found, truth))
    return 2 * (found & truth).sum() / (found.sum() + truth.sum()) if truth.any() else np.nan


def main() -> None:
    sets = real_objects(parser(__doc__).parse_args().data, "scored")
    rng, kinds = np.random.default_rng(1), ("slices", "strokes", "box", "click")
    sets["simulated"] = [phantom(rng) for _ in range(12)]
    print_table(
        ("Objects", *kinds),
        (
            (
                f"{name}, {len(objects)}",
                *(f"{np.nanmean([dice(*o, k) for o in objects]):.3f}" for k in kinds),
            )
            for name, objects in sets.items()
        ),
    )


if __name__ == "__main__":
    main()
