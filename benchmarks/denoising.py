"""Denoising beside total variation, non-local means and median filters."""

import string
from collections.abc import Iterator, Sequence

import cv2
import numpy as np
from common import parser, print_table, timed
from PIL import Image, ImageDraw, ImageFont
from skimage import data
from skimage.restoration import denoise_tv_chambolle

import segcrf

SIGMAS = (15, 25, 50)
TV_WEIGHTS = (0.5, 0.6, 0.7, 0.8, 0.9, 1.0)  # times sigma; the best lies inside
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


def total_variation(noisy: np.ndarray, weight: float) -> np.ndarray:
    channel_axis = -1 if noisy.ndim == 3 else None
    return 255 * denoise_tv_chambolle(
        np.float32(noisy / 255), weight / 255, channel_axis=channel_axis
    )


def gaussian_rows(photos: Sequence[np.ndarray]) -> Iterator[Row]:
    for sigma in SIGMAS:
        noisy = [with_gaussian(clean, sigma, seed) for seed, clean in enumerate(photos)]
        results = [segcrf.denoise(image) for image in noisy]
        ours = psnrs([result.image for result in results], photos)
        by_weight = np.array(
            [psnrs([total_variation(y, k * sigma) for y in noisy], photos) for k in TV_WEIGHTS]
        )
        means = psnrs([cv2.fastNlMeansDenoising(image, None, sigma) for image in noisy], photos)
        scores = ours, by_weight[by_weight.mean(axis=1).argmax()], by_weight.max(axis=0), means
        estimate = np.mean([result.sigma for result in results])
        wins = f"{np.count_nonzero(ours > by_weight.max(axis=0))} of {len(photos)}"
        yield [sigma, f"{estimate:.1f}", *(f"{score.mean():.2f}" for score in scores), wins]


def impulse_rows(photos: Sequence[np.ndarray]) -> Iterator[Row]:
    for amount in (0.05, 0.2, 0.5):
        noisy = [with_impulses(clean, amount, seed) for seed, clean in enumerate(photos)]
        ours = psnrs([segcrf.denoise(image).image for image in noisy], photos)
        medians = [psnrs([cv2.medianBlur(y, size) for y in noisy], photos) for size in MEDIAN_SIZES]
        yield [f"{amount:.0%}", f"{ours.mean():.2f}", f"{np.max(medians, axis=0).mean():.2f}"]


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
    }
    for name, clean in images.items():
        for amount in (0.02, 0.05, 0.1):
            noisy = np.uint8(clean ^ (np.random.default_rng(0).random(clean.shape) < amount))
            outputs = noisy, segcrf.denoise(noisy).image
            median = min(np.sum(cv2.medianBlur(noisy, size) != clean) for size in MEDIAN_SIZES)
            yield [name, f"{amount:.0%}", *(np.sum(image != clean) for image in outputs), median]


def timing_rows() -> Iterator[Row]:
    for sigma in SIGMAS:
        noisy = with_gaussian(data.camera(), sigma)
        ours = timed(lambda y=noisy: segcrf.denoise(y), repeats=5)[1]
        theirs = timed(lambda y=noisy, h=sigma: cv2.fastNlMeansDenoising(y, None, h), repeats=5)[1]
        yield [sigma, f"{ours:.3f}", f"{theirs:.3f}", f"{ours / theirs:.1f}"]


def main() -> None:
    folder = parser(__doc__).parse_args().data / "denoise"
    photos = [segcrf.read_image(path) for path in sorted(folder.glob("*.png"))]
    header = ["Sigma", "Estimate", "segcrf", "TV, best weight", "TV, best for each photo"]
    header += ["Non-local means", "Photos won"]
    print("Grey, mean PSNR in dB\n")
    print_table(header, gaussian_rows(photos))
    print("Colour\n")
    print_table(header, gaussian_rows([data.astronaut(), data.coffee(), data.chelsea()]))
    clean = psnrs([segcrf.denoise(photo).image for photo in photos], photos)
    print(f"Clean photos: median {np.median(clean):.1f} dB, least {clean.min():.1f} dB\n")
    print_table(["Salt and pepper", "segcrf", "Best median"], impulse_rows(photos))
    print_table(["Image", "Flipped", "Wrong before", "segcrf", "Best median"], binary_rows())
    print_table(["512×512, sigma", "segcrf, s", "Non-local means, s", "Ratio"], timing_rows())


if __name__ == "__main__":
    main()
