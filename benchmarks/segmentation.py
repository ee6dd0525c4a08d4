"""Compare `segment` with OpenCV and scikit-image: boxes, scribbles, no hints, and large photos."""

import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from statistics import fmean

import cv2
import numpy as np
from common import parser, print_table, timed
from photos import OBJECT, Photo, iou, objects
from skimage import color, filters, segmentation

import segcrf

COFFEE = Path(__file__).parent.parent / "sample_images" / "coffee.png"
COFFEE_BOX = np.array([72, 14, 484, 392])
# A process of its own, so that its peak is that of one call. Linux resets VmHWM when it starts.
PEAK_MEMORY = """
import sys, cv2, numpy, segcrf
image, scale = segcrf.read_image(sys.argv[1]), float(sys.argv[2])
image = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_CUBIC)
segcrf.segment(image, box=numpy.array(sys.argv[3:], float) * scale)
print(*(line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM")))
"""


def enlarged(image: np.ndarray, scale: float, method: int = cv2.INTER_CUBIC) -> np.ndarray:
    return cv2.resize(image, None, fx=scale, fy=scale, interpolation=method)


def grabcut(image: np.ndarray, box: np.ndarray) -> np.ndarray:
    # It fails without a background pixel, so a box of the whole image leaves out the border.
    size = np.array(image.shape[1::-1])
    start, stop = np.maximum(box[:2], 0), np.minimum(box[2:], size)
    if (stop - start == size).all():
        start, stop = start + 1, stop - 1
    cv2.setRNGSeed(0)
    rectangle = (*start.tolist(), *(stop - start).tolist())
    return cv2.grabCut(image, None, rectangle, None, None, 5, cv2.GC_INIT_WITH_RECT)[0] % 2 == 1


def watershed(photo: Photo) -> np.ndarray:
    planes = np.moveaxis(color.rgb2lab(photo.image), -1, 0)
    gradient = np.linalg.norm([filters.sobel(filters.gaussian(p, 2)) for p in planes], axis=0)
    return segmentation.watershed(gradient, photo.scribbles) == 1


def our_box(photo: Photo) -> np.ndarray:
    return segcrf.segment(photo.image, box=photo.box).labels == 1


def our_scribbles(photo: Photo) -> np.ndarray:
    return segcrf.segment(photo.image, scribbles=photo.scribbles).labels == 1


def object_row(name: str, method: Callable[[Photo], np.ndarray], photos: list[Photo]) -> list[str]:
    method(photos[0])  # loads the compiled kernels
    masks, seconds = timed(lambda: list(map(method, photos)))
    scores = np.array([iou(mask, p.truth) for mask, p in zip(masks, photos, strict=True)])
    sources = np.array([photo.source for photo in photos])
    means = scores.mean(), scores[sources == "grabcut"].mean(), scores[sources == "voc"].mean()
    return [name, *(f"{mean:.3f}" for mean in means), f"{seconds / len(photos):.3f}"]


def region_row(name: str, method: Callable[[np.ndarray], np.ndarray], folder: Path) -> list[str]:
    paths = sorted((folder / "images").iterdir())
    images = list(map(segcrf.read_image, paths))
    method(images[0])
    found, seconds = timed(lambda: list(map(method, images)))
    scores = [
        segcrf.evaluate(
            labels,
            [segcrf.read_labels(truth) for truth in sorted(folder.glob(f"truth/{path.stem}_*"))],
        )
        for labels, path in zip(found, paths, strict=True)
    ]
    means = (fmean(getattr(score, name) for score in scores) for name in ("covering", "pri", "voi"))
    return [name, *(f"{mean:.3f}" for mean in means), f"{seconds / len(images):.3f}"]


def enlargement_row(
    name: str, method: Callable[[Photo], np.ndarray], photos: list[Photo]
) -> list[str]:
    scores = []
    for photo in photos:
        scribbles = enlarged(photo.scribbles, 4, cv2.INTER_NEAREST)
        large = photo._replace(
            image=enlarged(photo.image, 4), scribbles=scribbles, box=photo.box * 4
        )
        scores.append(iou(method(large)[2::4, 2::4], OBJECT * method(photo)))
    return [name, f"{fmean(scores):.3f}", f"{min(scores):.3f}"]


def size_row(megapixels: int) -> list[str]:
    coffee = segcrf.read_image(COFFEE)
    scale = (megapixels * 1e6 / coffee[..., 0].size) ** 0.5
    image, box = enlarged(coffee, scale), np.rint(COFFEE_BOX * scale).astype(int)
    ours = timed(lambda: segcrf.segment(image, box=box), repeats=3)[1]
    peer = f"{timed(lambda: grabcut(image, box))[1]:.1f}" if megapixels == 4 else ""
    command = [sys.executable, "-c", PEAK_MEMORY, *map(str, [COFFEE, scale, *COFFEE_BOX])]
    kilobytes = int(subprocess.check_output(command))
    return [str(megapixels), f"{ours:.2f}", peer, f"{kilobytes * 1024 / 1e9:.2f}"]


def main() -> None:
    data = parser(__doc__).parse_args().data
    photos = list(objects(data / "objects"))
    ours = {"Box, segcrf": our_box, "Scribbles, segcrf": our_scribbles}
    peers = {
        "Box, cv2.grabCut": lambda p: grabcut(p.image, p.box),
        "Scribbles, watershed": watershed,
    }
    print_table(
        ["Objects", "IoU", "GrabCut set", "VOC set", "Seconds a photo"],
        (object_row(name, method, photos) for name, method in sorted((ours | peers).items())),
    )
    unhinted = {
        "segcrf": lambda image: segcrf.segment(image).labels,
        "felzenszwalb": lambda image: segmentation.felzenszwalb(image, 700, 0.8, 200),
    }
    print_table(
        ["No hints", "Covering", "PRI", "VoI", "Seconds a photo"],
        (region_row(name, method, data / "bsds") for name, method in unhinted.items()),
    )
    print_table(
        ["A photo against its 4× enlargement", "Mean IoU", "Least"],
        (enlargement_row(name, method, photos[::4]) for name, method in ours.items()),
    )
    print_table(
        ["Box, megapixels", "segcrf, seconds", "cv2.grabCut, seconds", "segcrf, peak GB"],
        map(size_row, (1, 4, 12, 24, 100)),
    )


if __name__ == "__main__":
    main()
