"""Compare refine with thresholding and with pydensecrf, for quality and for speed."""

import csv
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from common import parser, print_table, timed
from PIL import Image
from pydensecrf.densecrf import DenseCRF2D
from pydensecrf.utils import unary_from_softmax
from scipy.ndimage import gaussian_filter
from scipy.special import softmax

import segcrf

Case = tuple[np.ndarray, np.ndarray, np.ndarray]  # P(object), photo, truth
Method = Callable[[np.ndarray, np.ndarray], np.ndarray]

OBJECT, IGNORED = 255, 128
KERNELS = (
    "gaussian_sigma",
    "gaussian_weight",
    "bilateral_sigma",
    "color_sigma",
    "bilateral_weight",
)
EXAMPLE = dict(zip(KERNELS, (3, 3, 80, 13, 10), strict=True))  # those of pydensecrf's example
MILD = dict(zip(KERNELS, (3, 3, 20, 13, 1), strict=True))


def read(path: Path, mode: str) -> np.ndarray:
    return np.array(Image.open(path).convert(mode))


def photos(folder: Path) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    for path in sorted((folder / "images").iterdir()):
        name = f"{path.stem}.png"
        yield name, read(path, "RGB"), read(folder / "truth" / name, "L")


def network_cases(folder: Path, network: str) -> Iterator[Case]:
    for name, photo, truth in photos(folder):
        yield read(folder / network / name, "L") / 255, photo, truth


def classifier_cases(folder: Path) -> Iterator[Case]:
    """A per-pixel classifier: the share of object pixels in each of 16³ colour cells."""
    for _, photo, truth in photos(folder):
        cells = (photo // 16) @ np.array([256, 16, 1])
        objects = np.bincount(cells[truth == OBJECT], minlength=16**3)
        pixels = np.bincount(cells.ravel(), minlength=16**3)
        yield ((objects + 1) / (pixels + 2))[cells], photo, truth


def pydensecrf(classes_first: np.ndarray, photo: np.ndarray, kernels: dict) -> np.ndarray:
    n_labels, height, width = classes_first.shape
    crf = DenseCRF2D(width, height, n_labels)
    crf.setUnaryEnergy(unary_from_softmax(classes_first))
    crf.addPairwiseGaussian(sxy=kernels["gaussian_sigma"], compat=kernels["gaussian_weight"])
    crf.addPairwiseBilateral(
        sxy=kernels["bilateral_sigma"],
        srgb=kernels["color_sigma"],
        rgbim=photo,
        compat=kernels["bilateral_weight"],
    )
    return np.argmax(crf.inference(5), axis=0).reshape(height, width)


def theirs(kernels: dict) -> Method:
    return lambda chance, photo: pydensecrf(np.stack([1 - chance, chance]), photo, kernels)


def ours(**options: object) -> Method:
    return lambda scores, photo: segcrf.refine(scores, photo, **options).labels


def mean_iou(method: Method, cases: list[Case]) -> str:
    scores = []
    for chance, photo, truth in cases:
        found, wanted = (method(chance, photo) == 1) & (truth != IGNORED), truth == OBJECT
        scores.append((found & wanted).sum() / (found | wanted).sum())
    return f"{np.mean(scores):.4f}"


def quality(data: Path) -> None:
    sets = {
        "Amulet": list(network_cases(data / "network", "amulet")),
        "PiCANet": list(network_cases(data / "network", "picanet")),
        "Per-pixel classifier": list(classifier_cases(data / "objects")),
    }
    methods = {
        "threshold": lambda chance, _: chance > 0.5,
        "pydensecrf, its example's settings": theirs(EXAMPLE),
        "pydensecrf, mild settings": theirs(MILD),
        "`refine`": ours(),
        "`refine(dense=True)`": ours(dense=True),
        "`refine(balance=0)`": ours(balance=0),
        "`refine(snap=False)`": ours(snap=False),
        "`refine(smoothness=0, balance=0.5)`": ours(smoothness=0, balance=0.5),
    }
    rows = ([name, *(mean_iou(m, cases) for cases in sets.values())] for name, m in methods.items())
    print_table(["Mean IoU", *sets], rows)


def squared(chance: np.ndarray, fit: str, side: int = 128) -> np.ndarray:
    scale = side / (np.array(chance.shape) if fit == "stretched" else max(chance.shape))
    height, width = np.rint(np.multiply(scale, chance.shape)).astype(int)
    small = cv2.resize(chance, (width, height), interpolation=cv2.INTER_AREA).clip(0, 1)
    spare = side - np.array(small.shape)
    before = spare // 2 * (fit == "letterboxed")
    return np.pad(small, np.transpose([before, spare - before]))


def fitting(data: Path) -> None:
    cases = [case for name in ("amulet", "picanet") for case in network_cases(data, name)]
    cases = [case for case in cases if max(case[0].shape) >= 1.1 * min(case[0].shape)]

    def outcome(fit: str, chance: np.ndarray, photo: np.ndarray) -> str:
        try:
            result = segcrf.refine(squared(chance, fit), photo, smoothness=0)
        except segcrf.InputError:
            return "Asked"
        return "Told" if result.guesses["fit"] == fit else "Wrong"

    def row(fit: str) -> list[object]:
        return [fit, *map([outcome(fit, *case[:2]) for case in cases].count, header)]

    header = ["Told", "Asked", "Wrong"]
    print_table(["`fit`", *header], map(row, ("stretched", "letterboxed", "padded")))


def enlarging(data: Path) -> None:
    """SAM's logits for each photo's box, from an input of 512 pixels: 128×128 of them."""
    from sam import Sam

    with (data / "objects" / "boxes.csv").open() as file:
        boxes = {row[0]: row[-4:] for row in csv.reader(file)}
    cases = [
        (Sam(photo, side=512).logits(np.float32(boxes[Path(name).stem])), photo, truth)
        for name, photo, truth in photos(data / "objects")
    ]
    methods = {
        "bilinear enlargement": lambda logits, photo: cv2.resize(logits, photo.shape[1::-1]) > 0,
        "`refine`": ours(kind="logits"),
        "`refine(balance=0)`": ours(kind="logits", balance=0),
    }
    print_table(["Mean IoU", "SAM"], ([name, mean_iou(m, cases)] for name, m in methods.items()))


def speed_rows(data: Path) -> Iterator[list[str]]:
    """21 classes in random smooth patches under noise, with real photos; 5 iterations."""
    rng = np.random.default_rng(0)
    for name, photo, _ in list(photos(data / "objects"))[::25]:
        shape = (21, *photo.shape[:2])
        patches = gaussian_filter(rng.normal(size=shape), (0, 15, 15))
        logits = 2 * patches / patches.std() + rng.normal(size=shape)
        scores = softmax(logits, axis=0).astype(np.float32)
        dense = ours(class_axis=0, dense=True, **EXAMPLE)
        dense(scores, photo)  # compile or load
        labels, seconds = timed(partial(dense, scores, photo), repeats=4)
        peer_labels, peer_seconds = timed(partial(pydensecrf, scores, photo, EXAMPLE), repeats=4)
        yield [
            f"{Path(name).stem}, {shape[2]}×{shape[1]}",
            f"{seconds:.3f} s",
            f"{peer_seconds:.3f} s",
            f"{peer_seconds / seconds:.1f}×",
            f"{(labels == peer_labels).mean():.1%}",
        ]


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--network", action="store_true", help="also enlarge SAM's logits")
    options = arguments.parse_args()
    quality(folder := options.data)
    fitting(folder / "network")
    if options.network:
        enlarging(folder)
    header = ["21 labels", "`refine(dense=True)`", "pydensecrf", "Speed-up", "Same labels"]
    print_table(header, speed_rows(folder))
