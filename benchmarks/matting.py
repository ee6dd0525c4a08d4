"""The alpha error of cut-outs from a box, Σ|alpha - truth| / Σ truth, and their time at size."""

import csv
import resource
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np
from common import parser, print_table, timed
from pymatting import estimate_alpha_cf

import segcrf

BANDS = (2, 4, 8)  # PyMatting gets the best of these widths of unknown pixels on each side


def alphas(image: np.ndarray, box: list[int], network: bool) -> dict[str, np.ndarray]:
    found, labels = {}, segcrf.segment(image, box=box, network=network).labels
    if network:
        from sam import Sam

        found["SAM alone, hard"] = Sam(image).mask(box)
    found["`cutout(soft=False)`"] = labels
    found["`cutout`"] = segcrf.cutout(image, labels)[..., 3] / 255
    for band in BANDS:
        disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * band + 1,) * 2)
        trimap = (cv2.erode(np.uint8(labels), disc) + cv2.dilate(np.uint8(labels), disc)) / 2
        found[f"PyMatting on the same labels, {band} px"] = estimate_alpha_cf(image / 255, trimap)
    return found


def quality(folder: Path, network: bool) -> None:
    errors = defaultdict(list)
    with (folder / "boxes.csv").open() as file:
        for name, *box in list(csv.reader(file))[1:]:
            image = segcrf.read_image(next((folder / "images").glob(f"{name}.*")))
            truth = cv2.imread(str(next((folder / "alpha").glob(f"{name}.*"))), 0) / 255
            for method, alpha in alphas(image, list(map(int, box)), network).items():
                errors[method].append(np.abs(alpha - truth).sum() / truth.sum())
    rows = (
        [name, f"{np.median(each):.2%}", f"{np.mean(each):.2%}"] for name, each in errors.items()
    )
    print_table(["With the network" if network else "With no network", "Median", "Mean"], rows)


def speed() -> None:
    photo = segcrf.read_image(Path(__file__).parent.parent / "sample_images" / "coffee.png")
    rows = []
    for scale in 1, 10:
        image = cv2.resize(photo, None, fx=scale, fy=scale, interpolation=cv2.INTER_CUBIC)
        result = segcrf.segment(image, box=np.multiply((72, 14, 484, 392), scale))
        _, seconds = timed(lambda: segcrf.cutout(image, result), repeats=3)  # noqa: B023
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
        rows.append([f"{result.labels.size / 1e6:.2g}", f"{seconds:.2f} s", f"{peak:.2f} GB"])
    print_table(["Megapixels", "`cutout`", "Peak memory, with `segment`"], rows)


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--network", action="store_true", help="segment with the network")
    options = arguments.parse_args()
    speed()
    quality(options.data / "matting", options.network)
