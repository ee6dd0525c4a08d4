"""Denoising beside total variation, non-local means and median filters."""

import string
from collections.abc import Iterator, Sequence
from itertools import chain
from unittest import mock

import cv2
import numpy as np
from common import parser, print_table, timed
from PIL import Image, ImageDraw, ImageFont
from scipy.ndimage import median_filter
from skimage import data
from skimage.restoration import denoise_nl_means, denoise_tv_chambolle

import segcrf
from segcrf.tasks.denoising import grey_field

SIGMAS = (15, 25, 50)
# The peers' settings to try, times sigma. The best lies inside each range.
TV_WEIGHTS = (0.5, 0.6, 0.7, 0.8, 0.9, 1.0)
CHROMA_WEIGHTS = (0.8, 1.1, 1.5, 2.0, 3.0)
NL_MEANS_WIDTHS = (0.15, 0.3, 0.45, 0.6, 0.75)
# Orthonormal rows: brightness, red against blue, and green against both.
OPPONENT = np.array([[1, 1, 1], [1, 0, -1], [1, -2, 1]]) / np.sqrt([[3], [2], [6]])
MEDIAN_SIZES = (3, 5, 7, 9)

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


def total_variation(noisy: np.ndarray, clean: np.ndarray, sigma: float) -> np.ndarray:
    """Smooth with the weight that comes closest to `clean`, for each opponent colour by itself."""

    def best(values: np.ndarray, truth: np.ndarray, weights: Sequence[float]) -> np.ndarray:
        trials = (denoise_tv_chambolle(np.float32(values), k * sigma) for k in weights)
        return min(trials, key=lambda trial: np.square(trial - truth).sum())

    if noisy.ndim == 2:
        return best(noisy, clean, TV_WEIGHTS)
    planes = (np.moveaxis(image @ OPPONENT.T, -1, 0) for image in (noisy, clean))
    smooth = map(best, *planes, (TV_WEIGHTS, CHROMA_WEIGHTS, CHROMA_WEIGHTS))
    return np.clip(np.dstack(list(smooth)) @ OPPONENT, 0, 255)


def non_local_means(noisy: np.ndarray, sigma: float, width: float = 0.6) -> np.ndarray:
    axis = -1 if noisy.ndim == 3 else None
    return denoise_nl_means(np.float32(noisy), 5, 6, width * sigma, sigma=sigma, channel_axis=axis)


def gaussian_rows(name: str, photos: Sequence[np.ndarray]) -> Iterator[Row]:
    for sigma in SIGMAS:
        noisy = [with_gaussian(clean, sigma, seed) for seed, clean in enumerate(photos)]
        results = [segcrf.denoise(image) for image in noisy]
        ours = psnrs([result.image for result in results], photos)
        with mock.patch.object(grey_field, "_PIXEL_WEIGHT", 0.0):
            unary = psnrs([segcrf.denoise(image).image for image in noisy], photos)
        pairs = zip(noisy, photos, strict=True)
        variation = psnrs([total_variation(*pair, sigma) for pair in pairs], photos)
        by_width = [
            psnrs([non_local_means(y, sigma, width) for y in noisy], photos)
            for width in NL_MEANS_WIDTHS
        ]
        means = np.max(by_width, axis=0)
        estimate = np.mean([result.sigma for result in results])
        wins = f"{np.count_nonzero(ours > np.maximum(variation, means))} of {len(photos)}"
        scores = (f"{score.mean():.2f}" for score in (ours, unary, variation, means))
        yield [name, sigma, f"{estimate:.1f}", *scores, wins]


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


def timing_rows() -> Iterator[Row]:
    segcrf.denoise(with_gaussian(data.camera(), SIGMAS[0]))  # loads the kernels
    for sigma in SIGMAS:
        noisy = with_gaussian(data.camera(), sigma)
        ours = timed(lambda y=noisy: segcrf.denoise(y), repeats=5)[1]
        theirs = timed(lambda y=noisy, h=sigma: cv2.fastNlMeansDenoising(y, None, h), repeats=5)[1]
        best = timed(lambda y=noisy, s=sigma: non_local_means(y, s), repeats=5)[1]
        yield [sigma, f"{ours:.2f}", f"{best:.2f}", f"{theirs:.2f}"]


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--speed", action="store_true", help="print only the table of times")
    options = arguments.parse_args()
    print_table(["Sigma", "segcrf, s", "scikit-image, s", "OpenCV, s"], timing_rows())
    if options.speed:
        return
    folder = options.data / "denoise"
    photos = [segcrf.read_image(path) for path in sorted(folder.glob("*.png"))]
    header = ["Images", "Sigma", "Estimate", "segcrf", "Without edges", "TV", "Non-local means"]
    colors = [data.astronaut(), data.coffee(), data.chelsea()]
    rows = chain(gaussian_rows("grey", photos), gaussian_rows("colour", colors))
    print_table([*header, "Photos won"], rows)
    clean = psnrs([segcrf.denoise(photo).image for photo in photos], photos)
    print(f"Clean photos: median {np.median(clean):.1f} dB, least {clean.min():.1f} dB\n")
    print_table(["Salt and pepper", "segcrf", "Best median"], impulse_rows(photos))
    print_table(["Hot pixels", "segcrf", "Best median"], hot_pixel_rows())
    print_table(["Image", "Flipped", "Wrong before", "segcrf", "Best median"], binary_rows())


if __name__ == "__main__":
    main()
