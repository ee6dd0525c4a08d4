"""Clean pictures, and the noise that cameras leave in them, to fit the denoiser's networks on."""

from pathlib import Path

import cv2
import numpy as np

from segcrf.tasks.denoising import noise_model

Rng = np.random.Generator

OPPONENT = np.float32(noise_model.OPPONENT)


def log_uniform(rng: Rng, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def fitting_photos(data: Path) -> list[np.ndarray]:
    """Leave out Berkeley's photos, whose names are numbers: the denoiser is scored on some."""
    paths = [path for path in (data / "objects/images").iterdir() if not path.stem.isdecimal()]
    paths += [*(data / "salient/images").iterdir(), *(data / "matting/images").iterdir()]
    return [cv2.imread(str(path)) for path in sorted(paths)]


def clean_picture(rng: Rng, photos: list[np.ndarray], side: int, zoom: float) -> np.ndarray:
    """Return a crop of a photo, enlarged by `zoom`, or now and then a drawing."""
    if rng.random() < 0.08:
        return _drawing(rng, side)
    photo = photos[rng.integers(len(photos))]
    span = min(round(side / zoom), *photo.shape[:2])
    top, left = rng.integers(np.subtract(photo.shape[:2], span - 1))
    crop = np.rot90(photo[top : top + span, left : left + span], rng.integers(4))
    crop = crop[:: rng.choice([-1, 1]), :, :: rng.choice([-1, 1])].astype(np.float32)
    return cv2.resize(crop, (side, side), interpolation=cv2.INTER_AREA if span > side else 2)


def with_camera_noise(rng: Rng, clean: np.ndarray, sigma: float) -> np.ndarray:
    """Add noise as demosaicing, a camera's own smoothing, resizing and JPEG leave it."""
    side = len(clean)
    small = side if rng.random() < 0.7 else round(side / rng.uniform(1, 2.2))
    noise = rng.standard_normal((small, small, 3), np.float32)
    if rng.random() < 0.7:
        mosaic = (2**15 + 2**10 * noise[..., 0]).astype(np.uint16)
        method = rng.choice([cv2.COLOR_BayerBG2RGB, cv2.COLOR_BayerBG2RGB_EA])
        noise = cv2.cvtColor(mosaic, int(method)).astype(np.float32) / 2**10 - 2**5
    planes = cv2.split(noise @ OPPONENT.T)
    widths = log_uniform(rng, 0.4, 1.6), *[log_uniform(rng, 0.6, 4)] * 2
    kept = rng.choice([rng.uniform(0, 1), rng.uniform(0, 1.6)]), *[rng.random() ** 4] * 2
    levels = 1, *log_uniform(rng, 0.15, 1.2) * rng.uniform(0.7, 1.3, 2)
    shaped = []
    for plane, width, share, level in zip(planes, widths, kept, levels, strict=True):
        smooth = cv2.GaussianBlur(plane, None, width)
        mixed = cv2.resize(smooth + share * (plane - smooth), (side, side), interpolation=2)
        shaped.append(mixed * np.float32(level / mixed.std()))
    # A tone curve stretches the noise of the shadows, and squeezes that of the highlights.
    curve = np.exp(rng.normal([-0.5, 0, 0, -0.2, -0.5, -1.1], 0.3) * rng.uniform(0, 1.3))
    brightness = cv2.blur(clean.mean(axis=-1), (3, 3))
    by_tone = np.interp(brightness, [0, 40, 90, 150, 210, 255], sigma * curve).astype(np.float32)
    # A camera smooths flat areas more than outlines.
    detail = cv2.blur(np.abs(cv2.Laplacian(brightness, -1)), (5, 5))
    by_tone *= 1 + max(rng.uniform(-0.8, 0.8), 0) * detail / (detail + 2)
    noisy = clean + by_tone[..., np.newaxis] * (np.dstack(shaped).astype(np.float32) @ OPPONENT)
    noisy = np.rint(noisy).clip(0, 255).astype(np.uint8)
    return (compressed(rng, noisy) if rng.random() < 0.65 else noisy).astype(np.float32)


def compressed(rng: Rng, pixels: np.ndarray) -> np.ndarray:
    sampling = int(rng.choice([0x221111, 0x211111, 0x111111]))
    quality = round(100 - log_uniform(rng, 2, 28))
    settings = [cv2.IMWRITE_JPEG_QUALITY, quality, cv2.IMWRITE_JPEG_SAMPLING_FACTOR, sampling]
    shifted = np.roll(pixels, shift := rng.integers(8, size=2), (0, 1))
    return np.roll(cv2.imdecode(cv2.imencode(".jpg", shifted, settings)[1], 1), -shift, (0, 1))


def _drawing(rng: Rng, side: int) -> np.ndarray:
    """Return flat shapes and writing, with hard edges or soft."""
    colors = rng.integers(0, 256, (12, 3)).tolist()
    canvas, edge = np.full((side, side, 3), colors[0], np.uint8), int(rng.choice([8, 16]))
    for color in colors[1 : rng.integers(2, 12)]:
        corners, kind = rng.integers(-side // 4, side * 5 // 4, (4, 2)), rng.integers(4)
        if kind == 0:
            cv2.circle(canvas, corners[0], round(log_uniform(rng, 2, side / 2)), color, -1, edge)
        elif kind == 1:
            cv2.fillPoly(canvas, [corners], color, edge)
        elif kind == 2:
            cv2.rectangle(canvas, corners[0], corners[1], color, -1)
        else:
            words = "".join(map(chr, rng.integers(46, 123, 12)))
            cv2.putText(canvas, words, (0, corners[0, 1]), 0, rng.uniform(0.3, 1), color, 1, edge)
    return cv2.GaussianBlur(canvas.astype(np.float32), None, rng.choice([0.1, 0.1, 0.7, 2]))
