"""Denoising beside BM3D and median filters."""

import json
import string
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

import bm3d
import cv2
import numpy as np
from common import parser, print_table, timed
from PIL import Image, ImageDraw, ImageFont
from scipy.ndimage import median_filter
from skimage import data

import segcrf

SIGMAS, PEAKS = (15, 25, 50), (5, 30, 100)
CROP = 192  # BM3D takes several seconds for a whole photo
MEDIAN_SIZES = (3, 5, 7, 9)
PRIORS = (None, "total-variation")

Row = list[object]


def with_gaussian(clean: np.ndarray, sigma: float, seed: int = 0) -> np.ndarray:
    noise = np.random.default_rng(seed).normal(0, sigma, clean.shape)
    return np.clip(np.rint(clean + noise), 0, 255).astype(np.uint8)


def with_impulses(clean: np.ndarray, amount: float, seed: int) -> np.ndarray:
    draw = np.random.default_rng(seed).random(clean.shape)
    return np.where(draw < amount, 255 * (draw < amount / 2), clean).astype(np.uint8)


def psnrs(images: Sequence[np.ndarray], photos: Sequence[np.ndarray]) -> np.ndarray:
    pairs = zip(images, photos, strict=True)
    return np.array([cv2.PSNR(np.float64(image), np.float64(clean)) for image, clean in pairs])


def middle(path: Path) -> np.ndarray:
    photo = segcrf.read_image(path)
    top, left = (np.array(photo.shape[:2]) - CROP) // 2
    return photo[top : top + CROP, left : left + CROP]


def gaussian_bm3d(noisy: np.ndarray, sigma: float) -> np.ndarray:
    return 255 * (bm3d.bm3d if noisy.ndim == 2 else bm3d.bm3d_rgb)(noisy / 255, sigma / 255).clip(
        0, 1
    )


def anscombe_bm3d(counts: np.ndarray) -> np.ndarray:
    """Invert the transform without bias, as Mäkitalo and Foi (2011) do."""
    root = bm3d.bm3d(2 * np.sqrt(counts + 3 / 8), 1.0).clip(1.5**0.5)
    return (
        root**2 / 4 - 1 / 8 + 1.5**0.5 * (1 / (4 * root) + 5 / (8 * root**3)) - 11 / (8 * root**2)
    )


def peer_rows(folder: Path, scores: Path | None) -> Iterator[Row]:
    """segcrf is told nothing, and BM3D the noise. Its `scores` can be kept for the next run."""
    kept = json.loads(scores.read_text()) if scores and scores.exists() else {}

    def row(name: str, noisy: list, photos: list, peer: Callable, scale: float = 1) -> Row:
        if name not in kept:
            kept[name] = psnrs([scale * peer(image) for image in noisy], photos).tolist()
            if scores:
                scores.write_text(json.dumps(kept))
        runs = [[segcrf.denoise(image, prior=prior) for image in noisy] for prior in PRIORS]
        ours = [psnrs([scale * each.image for each in results], photos) for results in runs]
        found = np.median([np.mean(each.gain or each.sigma) for each in runs[0]])
        wins = f"{np.count_nonzero(ours[0] > kept[name])} of {len(photos)}"
        return [name, f"{found:.3g}", *(f"{np.mean(x):.2f}" for x in (*ours, kept[name])), wins]

    grey = [middle(path) for path in sorted((folder / "denoise").glob("*.png"))[::2]]
    colors = [middle(path) for path in sorted((folder / "bsds/images").iterdir())[::17]]
    for kind, photos in (("Grey", grey), ("Colour", colors)):
        for sigma in SIGMAS:
            noisy = [with_gaussian(clean, sigma, seed) for seed, clean in enumerate(photos)]
            yield row(f"{kind}, sigma {sigma}", noisy, photos, partial(gaussian_bm3d, sigma=sigma))
    for peak in PEAKS:
        rng, photos = np.random.default_rng(peak), grey[1::2]
        counts = [rng.poisson(clean * (peak / 255)).astype(np.float32) for clean in photos]
        yield row(f"Photons, peak {peak}", counts, photos, anscombe_bm3d, 255 / peak)


def camera_rows(folder: Path, with_peer: bool) -> Iterator[Row]:
    paths = sorted((folder / "images").iterdir())
    noisy = [segcrf.read_image(path) for path in paths]
    photos = [segcrf.read_image(folder / "truth" / path.name) for path in paths]
    methods = {"None": np.asarray, "segcrf": lambda image: segcrf.denoise(image).image}
    if with_peer:
        methods["Colour BM3D at its best sigma, 16"] = partial(gaussian_bm3d, sigma=16)
    for name, method in methods.items():
        yield [name, f"{psnrs(list(map(method, noisy)), photos).mean():.2f}"]


def impulse_rows(photos: Sequence[np.ndarray]) -> Iterator[Row]:
    for amount in (0.05, 0.2, 0.5):
        noisy = [with_impulses(clean, amount, seed) for seed, clean in enumerate(photos)]
        ours = psnrs([segcrf.denoise(image).image for image in noisy], photos)
        medians = [psnrs([cv2.medianBlur(y, size) for y in noisy], photos) for size in MEDIAN_SIZES]
        yield [f"{amount:.0%}", f"{ours.mean():.2f}", f"{np.max(medians, axis=0).mean():.2f}"]


def hot_pixel_rows() -> Iterator[Row]:
    """Give the RMSE of cells of 500 on 300 with noise of 30, and some pixels at 65,535."""
    rows, columns = np.indices((256, 256)) % 64
    clean = np.where(np.hypot(rows - 32, columns - 32) < 14, 500, 300)
    for count in (0, 12, 20, 1000):
        rng = np.random.default_rng(0)
        noisy = np.rint(rng.normal(clean, 30)).astype(np.uint16)
        noisy.ravel()[rng.choice(noisy.size, count, replace=False)] = 65535
        outputs = segcrf.denoise(noisy).image, *(median_filter(noisy, n) for n in MEDIAN_SIZES)
        ours, *medians = (np.sqrt(np.mean(np.square(image - clean))) for image in outputs)
        yield [f"{count:,}", f"{ours:.1f}", f"{min(medians):.1f}"]


def page_of_text(size: int) -> np.ndarray:
    rng, page = np.random.default_rng(0), Image.new("1", (512, 256))
    for top in range(2, page.height - size, size * 3 // 2):
        line = "".join(rng.choice(list(string.ascii_lowercase + " " * 5), 120))
        ImageDraw.Draw(page).text((2, top), line, fill=1, font=ImageFont.load_default(size))
    return np.array(page) > 0


def binary_rows() -> Iterator[Row]:
    images = {
        "horse": data.horse(),
        "text, 20 px": page_of_text(20),
        "text, 11 px": page_of_text(11),
        "scan": data.text() > 100,
    }
    for name, clean in images.items():
        for amount in (0.002, 0.02, 0.05, 0.1):
            noisy = np.uint8(clean ^ (np.random.default_rng(0).random(clean.shape) < amount))
            outputs = noisy, segcrf.denoise(noisy).image
            median = min(np.sum(cv2.medianBlur(noisy, size) != clean) for size in MEDIAN_SIZES)
            yield [name, f"{amount:.1%}", *(np.sum(image != clean) for image in outputs), median]


def timing_rows(photo: np.ndarray) -> Iterator[Row]:
    noisy = with_gaussian(photo, 25)
    jobs = {prior or "segcrf": partial(segcrf.denoise, prior=prior) for prior in PRIORS}
    for name, job in (jobs | {"BM3D": partial(gaussian_bm3d, sigma=25)}).items():
        job(noisy[:64, :64])  # loads the code
        started = time.process_time()
        seconds = timed(partial(job, noisy))[1]
        yield [name, f"{seconds:.2f}", f"{time.process_time() - started:.2f}"]


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--speed", action="store_true", help="print only the table of times")
    arguments.add_argument("--scores", type=Path, help="a JSON file that keeps BM3D's scores")
    arguments.add_argument("--camera-peer", action="store_true", help="takes several minutes")
    options = arguments.parse_args()
    photos = [segcrf.read_image(path) for path in sorted((options.data / "denoise").glob("*.png"))]
    print_table(["One grey photo", "Seconds", "Processor seconds"], timing_rows(photos[0]))
    if options.speed:
        return
    header = ["Noise", "Sigma or gain found", "segcrf", "Total variation", "BM3D", "Photos won"]
    print_table(header, peer_rows(options.data, options.scores))
    print_table(["Real cameras", "PSNR"], camera_rows(options.data / "camera", options.camera_peer))
    clean = psnrs([segcrf.denoise(photo).image for photo in photos], photos)
    print(f"Clean photos: median {np.median(clean):.1f} dB, least {clean.min():.1f} dB\n")
    print_table(["Salt and pepper", "segcrf", "Best median"], impulse_rows(photos))
    print_table(["Hot pixels", "segcrf", "Best median"], hot_pixel_rows())
    print_table(["Image", "Flipped", "Wrong before", "segcrf", "Best median"], binary_rows())


if __name__ == "__main__":
    main()
