"""Count the images that keep their foreground, at IoU 0.85, under changes that mean nothing."""

import warnings
from collections.abc import Iterator

import cv2
import numpy as np
from common import parser, print_table
from foreground import Case, cases

import segcrf

# The changed image, where the original lies in it, and which of the original's pixels still show.
Change = tuple[np.ndarray, tuple[slice, ...], np.ndarray]


def padded(image: np.ndarray, widths: list[tuple[int, int]], level: float) -> Change:
    larger = np.pad(image, widths + [(0, 0)] * (image.ndim - 2), constant_values=level)
    window = tuple(slice(at, at + n) for (at, _), n in zip(widths, image.shape, strict=False))
    return larger, window, np.ones(image.shape[:2], bool)


def covered(image: np.ndarray, where: np.ndarray, level: float | np.ndarray) -> Change:
    return (
        np.where(where.T, np.transpose(level), image.T).T.astype(image.dtype),
        np.s_[:, :],
        ~where,
    )


def changes(image: np.ndarray, ids: np.ndarray) -> Iterator[tuple[str, Change]]:
    (height, width), white = ids.shape, np.iinfo(image.dtype).max
    y, x = np.indices(ids.shape)
    yield "A black border of 28 pixels", padded(image, [(28, 28)] * 2, 0)
    yield "A white frame of 2 pixels", padded(image, [(2, 2)] * 2, white)
    yield "A strip of zeros", covered(image, (x < width / 12) | (y > height - 8), 0)
    bar = (abs(y - height + 12) <= 2) & (abs(x - 0.8 * width) < 0.13 * width)
    caption = cv2.putText(
        np.zeros(ids.shape, "u1"), "20 um", (int(0.7 * width), height - 20), 0, 0.4, 255
    )
    yield "A scale bar and its caption", covered(image, bar | (caption > 127), white)
    with_data, *rest = padded(image, [(0, 32), (0, 0)], 0)
    cv2.putText(with_data, "15.0 kV  x2,000  WD 9.8 mm", (6, height + 22), 0, 0.45, (white,) * 3)
    yield "A data bar", (with_data, *rest)
    yield "A flip", (image[::-1, ::-1], np.s_[::-1, ::-1], y >= 0)
    if ids.dtype == bool:  # a page
        return
    radii = np.hypot(y - height / 2, x - width / 2) / min(height, width)
    yield "A round field stop", covered(image, radii > 0.49, 0)
    ground, things = np.median(image[ids == 0]), np.median(image[ids > 0])
    dish = np.where(radii > 0.49, 0.5 * ground, np.clip(1.5 * things - 0.5 * ground, 0, white))
    yield "A dish", covered(image, radii > 0.47, dish)
    if things > ground and image.ndim == 2:
        chosen = cv2.dilate(np.uint8(ids == np.bincount(ids[ids > 0]).argmax()), np.ones((3, 3)))
        gain = 1 + 4 * cv2.GaussianBlur(chosen.astype(float), (0, 0), 1)
        brighter = ground + gain * (image - ground)
        yield "One nucleus 5 times as bright", (brighter, np.s_[:, :], y >= 0)


def ious(images: list[Case]) -> dict[str, list[float]]:
    found: dict[str, list[float]] = {}
    for image, ids in images:
        before = segcrf.segment(image, find="foreground").labels == 1
        for name, (changed, window, shown) in changes(image, ids):
            after = segcrf.segment(changed, find="foreground").labels == 1
            # Whatever is found in the clutter counts against it.
            shared = np.sum(after[window] & before & shown)
            union = after.sum() + np.sum(before & shown) - shared
            found.setdefault(name, []).append((shared + 1) / (union + 1))
    return found


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--every", type=int, default=1, help="take only every nth image")
    options = arguments.parse_args()
    warnings.simplefilter("ignore", segcrf.SegcrfWarning)
    names = ("nuclei", "fluorescence", "tissue", "pages")
    sets = {name: cases(options.data / name)[:: options.every] for name in names}
    sets["pages"] = [(image, truth == 0) for image, truth in sets["pages"]]
    columns = [ious(images) for images in sets.values()]

    def kept(values: list[float]) -> str:
        return f"{np.sum(np.array(values) >= 0.85)} of {len(values)}" if values else ""

    rows = ([name, *(kept(column.get(name, [])) for column in columns)] for name in columns[0])
    print_table(["Change", *names], rows)


if __name__ == "__main__":
    main()
