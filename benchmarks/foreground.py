"""Compare `segment` with doxapy on pages, and with a threshold and a watershed on nuclei."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import fmean

import cv2
import doxapy
import numpy as np
import simulated_scans
from common import parser, print_table, timed
from scipy import ndimage
from skimage import color, feature, filters, segmentation

import segcrf

# An image with its truth: True for ink, or an id for each nucleus.
Case = tuple[np.ndarray, np.ndarray]


def cases(folder: Path) -> list[Case]:
    return [
        (segcrf.read_image(path), segcrf.read_labels(*folder.glob(f"truth/{path.stem}.*")))
        for path in sorted((folder / "images").iterdir())
    ]


def grey(image: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) if image.ndim == 3 else image


def foreground(image: np.ndarray, truth: np.ndarray) -> np.ndarray:
    return segcrf.segment(image, find="foreground").labels == 1


def two_classes(image: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """The classes go from dark to light, so the truth only says which of them to score."""
    return segcrf.segment(image, classes=2).labels == (2 if is_light(image, truth) else 1)


def is_light(image: np.ndarray, truth: np.ndarray) -> bool:
    return bool(image[truth > 0].mean() > image[truth == 0].mean())


def binarised(algorithm: str, image: np.ndarray, truth: np.ndarray) -> np.ndarray:
    page = np.array(grey(image))
    binarisation = doxapy.Binarization(getattr(doxapy.Binarization.Algorithms, algorithm))
    binarisation.initialize(page)
    paper = np.empty_like(page)
    binarisation.to_binary(paper)
    return paper == 0


def otsu(image: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """It is told whether the nuclei are light or dark."""
    blurred = filters.gaussian(grey(image), 1)
    return (blurred > filters.threshold_otsu(blurred)) == is_light(image, truth)


def li(image: np.ndarray, truth: np.ndarray) -> np.ndarray:
    blurred = filters.gaussian(grey(image), 1.5)
    return blurred > filters.threshold_li(blurred)


def haematoxylin(image: np.ndarray, truth: np.ndarray) -> np.ndarray:
    blurred = filters.gaussian(color.rgb2hed(image)[..., 0], 1.5)
    return blurred > filters.threshold_otsu(blurred)


def watershed(mask: np.ndarray, image: np.ndarray) -> np.ndarray:
    depth = filters.gaussian(ndimage.distance_transform_edt(mask), 2)
    peaks = feature.peak_local_max(depth, 5, labels=ndimage.label(mask)[0], exclude_border=False)
    markers = np.zeros(mask.shape, int)
    markers[*peaks.T] = np.arange(len(peaks)) + 1
    return segmentation.watershed(-depth, markers, mask=mask)


def split(mask: np.ndarray, image: np.ndarray) -> np.ndarray:
    return segcrf.objects(mask, image, split=True).labels


def masks_of(method: Callable[..., np.ndarray], data: list[Case]) -> tuple[list[np.ndarray], str]:
    """Return the masks, and the seconds that they took for each megapixel."""
    method(*data[0])  # loads the compiled kernels
    masks, seconds = timed(lambda: [method(*case) for case in data])
    return masks, f"{seconds / sum(mask.size for mask in masks) * 1e6:.2f}"


def page_row(name: str, method: Callable[..., np.ndarray], pages: list[Case]) -> list[str]:
    masks, seconds = masks_of(method, pages)
    scores = [
        2 * np.sum(mask & ink) / (mask.sum() + ink.sum())
        for mask, (_, ink) in zip(masks, pages, strict=True)
    ]
    return [name, f"{fmean(scores):.3f}", f"{min(scores):.3f}", seconds]


def nuclei_row(
    name: str,
    method: Callable[..., np.ndarray],
    parted: Callable[[np.ndarray, np.ndarray], np.ndarray],
    nuclei: list[Case],
) -> list[str]:
    masks, seconds = masks_of(method, nuclei)
    ious, f1s = [], []
    for mask, (image, ids) in zip(masks, nuclei, strict=True):
        ious.append(np.sum(mask & (ids > 0)) / np.sum(mask | (ids > 0)))
        f1s.append(segcrf.evaluate(parted(mask, image), ids).object_f1)
    return [name, f"{fmean(ious):.3f}", f"{fmean(f1s):.3f}", seconds]


def main() -> None:
    data = parser(__doc__).parse_args().data
    ours = {'`find="foreground"`': foreground, "`classes=2`": two_classes}
    pages = [(image, truth == 0) for image, truth in cases(data / "pages")]
    peers = {
        f"doxapy, {name}": partial(binarised, name.upper())
        for name in ("ISauvola", "Gatos", "Sauvola", "Otsu")
    }
    print_table(
        ["Pages", "F of the ink", "Worst page", "Seconds a megapixel"],
        (page_row(name, method, pages) for name, method in (ours | peers).items()),
    )
    for folder, peer in {"nuclei": otsu, "fluorescence": li, "tissue": haematoxylin}.items():
        nuclei = cases(data / folder)
        rows = [(name, method, split) for name, method in ours.items()]
        rows.append((f"{peer.__name__}, then a watershed", peer, watershed))
        print_table(
            [folder, "IoU", "Object F1", "Seconds a megapixel, for the mask"],
            (nuclei_row(*row, nuclei) for row in rows),
        )
    rng, ious = np.random.default_rng(7), []
    for photo, truth in cases(data / "objects"):
        image, body = simulated_scans.product(rng, photo, truth == 255)
        mask = segcrf.segment(image, subject="product").labels == 1
        ious.append(np.sum(mask & body) / np.sum(mask | body))
    print(f"Simulated products: IoU {fmean(ious):.3f}")
    volume = segcrf.read_image(data / "field" / "img3d.tif")
    truth = segcrf.read_labels(data / "field" / "mask3d.tif")
    mask = segcrf.segment(volume, find="foreground", channel_axis=None).labels == 1
    print(f"3-D nuclei: F1 {segcrf.evaluate(split(mask, volume), truth).object_f1:.3f}")
    image, ids = max(cases(data / "nuclei"), key=lambda case: case[1].max() / case[1].size)
    image, mask = np.tile(grey(image), (12, 12)), np.tile(ids > 0, (12, 12))
    parts, seconds = timed(lambda: split(mask, image))
    seconds -= timed(lambda: segcrf.objects(mask, image))[1]
    print(f"split: {1e3 * seconds / parts.max():.2f} ms for each of {parts.max():,} objects")


if __name__ == "__main__":
    main()
