"""The public photos of objects, and the hints that a simulated user gives on them."""

import csv
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

import segcrf

OBJECT, UNSURE = 255, 128  # in the truth
SETS = "objects", "salient", "network"  # the last two are of ECSSD and SOD
GOAL, MOST_CLICKS = 0.9, 20


class Photo(NamedTuple):
    name: str
    image: np.ndarray
    truth: np.ndarray
    scribbles: np.ndarray | None
    box: np.ndarray
    source: str

    @property
    def whole_truth(self) -> np.ndarray:
        """The truth of the main object: with the lesser ones, which hints leave out of account."""
        return np.uint8(OBJECT * (self.truth > 0)) if self.source in SETS else self.truth


def objects(folder: Path) -> Iterator[Photo]:
    with open(folder / "boxes.csv", newline="") as file:
        for row in csv.DictReader(file):
            image, truth, scribbles = (
                next((folder / part).glob(f"{row['name']}.*"))
                for part in ("images", "truth", "scribbles")
            )
            yield Photo(
                row["name"],
                cv2.cvtColor(cv2.imread(str(image)), cv2.COLOR_BGR2RGB),
                cv2.imread(str(truth), cv2.IMREAD_GRAYSCALE),
                segcrf.read_labels(scribbles),
                np.array([row[side] for side in ("x0", "y0", "x1", "y1")], int),
                row["set"],
            )


def salient(folder: Path) -> Iterator[Photo]:
    """Give the largest object of each photo, with a box as for VOC and simulated strokes."""
    for path in sorted((folder / "images").iterdir()):
        marked = cv2.imread(str(folder / "truth" / f"{path.stem}.png"), 0) > UNSURE
        _, parts, stats, _ = cv2.connectedComponentsWithStats(marked.view(np.uint8))
        largest = 1 + stats[1:, cv2.CC_STAT_AREA].argmax()
        truth = np.where(parts == largest, OBJECT, UNSURE * marked).astype(np.uint8)
        x, y, width, height = stats[largest, :4]
        box = np.array([x - 10, y - 10, x + width + 10, y + height + 10])
        image, rng = segcrf.read_image(path), np.random.default_rng(list(path.stem.encode()))
        scribbles = stroke(truth == OBJECT, rng).astype(np.uint8)
        near = np.zeros(truth.shape, bool)
        top, left = max(0, y - height // 2), max(0, x - width // 2)
        near[top : y + 2 * height, left : x + 2 * width] = True
        for _ in range(3):
            scribbles[stroke(near & (truth == 0), rng, least_depth=0.2)] = 2
        yield Photo(path.stem, image, truth, scribbles, box, folder.name)


def photos_of(folder: Path) -> list[Photo]:
    return list(objects(folder) if folder.name == "objects" else salient(folder))


def all_sets(data: Path) -> list[list[Photo]]:
    return [photos_of(data / name) for name in SETS]


def stroke(region: np.ndarray, rng: np.random.Generator, least_depth: float = 0.6) -> np.ndarray:
    """Draw a short straight line well inside a region, as the people of Gulshan et al. did."""
    depth = cv2.distanceTransform(np.pad(region, 1).view(np.uint8), cv2.DIST_L2, 0)[1:-1, 1:-1]
    middle = rng.choice(np.argwhere(depth >= least_depth * depth.max()))
    reach, lines = rng.uniform(0.7, 1.5) * depth.max(), []
    for angle in rng.uniform(0, np.pi, 4):
        step = reach * np.array([np.cos(angle), np.sin(angle)])
        ends = (tuple(map(int, (middle + way * step)[::-1])) for way in (1, -1))
        line = cv2.line(np.zeros(region.shape, np.uint8), *ends, 1, 3).view(bool)
        parts = cv2.connectedComponents((line & (depth >= least_depth / 2 * depth.max())).view("B"))
        lines.append(parts[1] == parts[1][*middle])
    return max(lines, key=np.count_nonzero)


def iou(found: np.ndarray, truth: np.ndarray) -> float:
    found, true = found & (truth != UNSURE), truth == OBJECT
    return np.count_nonzero(found & true) / max(1, np.count_nonzero(found | true))


def loosened(box: np.ndarray, shares: float | np.ndarray = 0.2) -> np.ndarray:
    """Move each side out by a share of the box's width or height."""
    return box + np.array([-1, -1, 1, 1]) * shares * np.tile(box[2:] - box[:2], 2)


def next_click(found: np.ndarray, truth: np.ndarray) -> tuple[int, int, int]:
    """Return ``(x, y, id)`` at the deepest point of the errors (Xu et al. 2016)."""
    errors = (truth == OBJECT) & ~found, (truth == 0) & found
    depths = [cv2.distanceTransform(np.pad(e, 1).view(np.uint8), cv2.DIST_L2, 0) for e in errors]
    side, y, x = np.unravel_index(np.argmax(depths), np.shape(depths))
    return int(x) - 1, int(y) - 1, int(side) + 1


def clicks_needed(segment: Callable[[list], np.ndarray], truth: np.ndarray) -> list[float]:
    """Click until the goal is reached, and return the IoU after each click."""
    found, points, scores = np.zeros(truth.shape, bool), [], []
    while len(points) < MOST_CLICKS and max(scores, default=0) < GOAL:
        points.append(next_click(found, truth))
        found = segment(points)
        scores.append(iou(found, truth))
    return scores
