"""Score boxes, scribbles, clicks and corrections: by colors, with the network, and SAM alone."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeAlias

import numpy as np
from common import parser, print_table, timed
from photos import SETS, Photo, clicks_needed, iou, loosened, next_click, photos_of

import segcrf
from segcrf.base.memo import Memo

# Takes the hints of `segment`, and returns the object's mask.
Method: TypeAlias = Callable[..., np.ndarray]

CORRECTIONS = 3  # after a box
HARM = 0.002  # a correction that lowers the IoU by more has done harm
HEADER = [
    "Method",
    "Box",
    "Loose box",
    "Scribbles",
    "One click",
    "Clicks to 0.9",
    f"Box and {CORRECTIONS} corrections",
    "Share that harm",
]


def ours(photo: Photo, network: bool = False) -> Method:
    memo = Memo()  # saves time, and changes no result

    def method(**hints) -> np.ndarray:
        with memo.active():
            return segcrf.segment(photo.image, network=network, **hints).labels == 1

    return method


def sam_alone(photo: Photo) -> Method:
    from sam import Sam

    return Sam(photo.image).mask


def scores(method: Method, photo: Photo) -> list[float]:
    """Return the figures of `HEADER` for one photo."""
    found, points = method(box=photo.box), []
    corrected = [iou(found, photo.truth)]
    for _ in range(CORRECTIONS):
        if corrected[-1] < 1:  # else there is no error to click on
            points.append(next_click(found, photo.truth))
        found = method(box=photo.box, points=points)
        corrected.append(iou(found, photo.truth))
    clicked = clicks_needed(lambda points: method(points=points), photo.truth)
    return [
        corrected[0],
        iou(method(box=loosened(photo.box)), photo.truth),
        iou(method(scribbles=photo.scribbles), photo.truth),
        clicked[0],
        len(clicked),
        corrected[-1],
        np.mean(np.diff(corrected) < -HARM),
    ]


def row(name: str, each: Sequence[list[float]]) -> list[str]:
    return [name, *(f"{mean:.3f}" for mean in np.mean(each, axis=0))]


def waits(photos: Sequence[Photo]) -> list[str]:
    """Return the median seconds for the hints on one image, given in turn."""
    seconds = []
    for photo in photos:
        click = next_click(np.zeros(photo.truth.shape, bool), photo.truth)
        each = [{"points": [click]}, {"points": [click, (*photo.box[:2], 1)]}, {"box": photo.box}]
        each += [{"box": loosened(photo.box)}, {"scribbles": photo.scribbles}]
        seconds.append(
            [timed(partial(segcrf.segment, photo.image, network=True, **h))[1] for h in each]
        )
    return [f"{median:.2f}" for median in np.median(seconds, axis=0)]


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--network", action="store_true", help="add the rows that need torch")
    arguments.add_argument("--waits", action="store_true", help="only time hints with the network")
    arguments.add_argument("--set", choices=SETS, default="objects", help="the photos to score on")
    options = arguments.parse_args()
    photos = photos_of(options.data / options.set)
    if options.waits:
        header = ["First hint", "Next click", "Box", "Loose box", "Scribbles"]
        return print_table(header, [waits(photos[::12])])
    methods = {"segcrf": ours}
    if options.network:
        methods |= {"segcrf, network": partial(ours, network=True), "SAM alone": sam_alone}
    rows = (row(name, [scores(of(p), p) for p in photos]) for name, of in methods.items())
    return print_table(HEADER, rows)


if __name__ == "__main__":
    main()
