"""How near the banded and the tiled strategy come to solving the whole energy at once."""

import math
from collections.abc import Callable

import cv2
import numpy as np
from common import parser, print_table
from photos import Photo, iou, objects

import segcrf
from segcrf import tiled

PIXELS = 1e6
MODES: dict[str, Callable[[Photo], dict]] = {
    "Box": lambda photo: {"box": photo.box},
    "Scribbles": lambda photo: {"scribbles": photo.scribbles},
    "`classes=3`": lambda _: {"classes": 3},
    "No hints": lambda _: {},
}


def enlarged(photo: Photo) -> Photo:
    scale = math.sqrt(PIXELS / photo.truth.size)

    def resized(array: np.ndarray, method: int = cv2.INTER_NEAREST_EXACT) -> np.ndarray:
        return cv2.resize(array, None, fx=scale, fy=scale, interpolation=method)

    return photo._replace(
        image=resized(photo.image, cv2.INTER_CUBIC),
        truth=resized(photo.truth),
        scribbles=resized(photo.scribbles),
        box=np.rint(photo.box * scale),
    )


def excess(result: segcrf.Segmentation) -> float:
    """Return by what share a result's energy exceeds that of a plain solve."""
    least = result.crf.unary.min(axis=-1).sum(dtype=float)
    return (result.energy - least) / (segcrf.solve(result.crf).energy - least) - 1


def row(name: str, photos: list[Photo]) -> list[str]:
    gaps, scores = [], []
    for photo in photos:
        hints = MODES[name](photo)
        result = segcrf.segment(photo.image, **hints)
        if result.status == "banded":
            gaps.append(excess(result))
        if name in ("Box", "Scribbles"):
            in_tiles = tiled.segment(photo.image, tile=256, **hints).labels.compute()
            scores.append([iou(labels == 1, photo.truth) for labels in (result.labels, in_tiles)])
    both = [f"{score:.3f}" for score in np.mean(scores, axis=0)] if scores else ["", ""]
    excesses = [f"{np.mean(gaps):.2%}", f"{max(gaps):.2%}"] if gaps else ["", ""]
    return [name, str(len(gaps)), *excesses, *both]


if __name__ == "__main__":
    chosen = list(objects(parser(__doc__).parse_args().data / "objects"))[::8]
    header = ["", "Banded photos", "Mean excess", "Worst", "IoU in memory", "IoU in tiles"]
    print_table(header, (row(name, list(map(enlarged, chosen))) for name in MODES))
