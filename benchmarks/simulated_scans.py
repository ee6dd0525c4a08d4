"""Simulated pages and product photos with their truth, uneven light, and flat tones."""

import string

import cv2
import numpy as np
from simulated_blobs import Rng, blurred, fibres, jpeg, log_uniform, texture


def page(rng: Rng) -> tuple[np.ndarray, np.ndarray]:
    """Print or a line drawing, from a few words to a full page, on clean or stained paper."""
    shape, scale = tuple(rng.integers(150, 520, 2)), log_uniform(rng, 0.35, 2.5)
    sheet, font = np.zeros(2 * np.array(shape), np.uint8), int(rng.choice([0, 2, 3, 6]))
    weight = 1 + int(rng.uniform(0, 5) * scale)
    for row in range(int(70 * scale), len(sheet), int(scale * log_uniform(rng, 60, 200))):
        words = "".join(rng.choice(list(string.ascii_letters[:32] + " " * 6), 90))
        cv2.putText(sheet, words, (rng.integers(60), row), font, 2 * scale, 255, weight)
    sheet *= rng.random() > 0.12
    for _ in range(rng.choice([0, 0, 0, 6]) if sheet.any() else 15):
        corners = rng.integers(0, sheet.shape[::-1], (3, 2))
        cv2.polylines(sheet, [corners], False, 255, weight + 1)
    ink = cv2.resize(sheet, shape[::-1], interpolation=cv2.INTER_AREA) / np.float32(255)
    paper = 220 * np.exp(rng.uniform(0, 0.1) * texture(rng, log_uniform(rng, 10, 300), shape))
    paper *= 1 - rng.choice([0, 0.3, 0.5]) * blurred(ink[::-1, ::-1], 2)
    paper *= light(rng, shape) ** rng.choice([0, 0.5, 1])
    image = paper * (1 - rng.uniform(0.4, 0.95) * blurred(ink, log_uniform(rng, 0.2, 1.2)))
    image += rng.choice([0, 2, 8]) * texture(rng, 1, shape)
    if rng.random() < 0.3:  # yellowed paper, and colored ink
        image = image[..., None] * rng.uniform(0.7, 1, 3) + ink[..., None] * rng.uniform(0, 50, 3)
    return image, ink > 0.5


def light(rng: Rng, shape: tuple[int, ...]) -> np.ndarray:
    """Return a factor that falls off across the image, and in shadows or stains."""
    y, x = np.indices(shape[:2]) / max(shape[:2]) * rng.normal(0, 0.45, (2, 1, 1))
    shadows = blurred(texture(rng, max(shape) / rng.uniform(1, 4), shape) > 0.6, rng.uniform(2, 9))
    return np.exp(y + x - (y + x).max()) * (1 - rng.choice([0, 0.25, 0.45]) * shadows)


def tones(rng: Rng) -> np.ndarray:
    """A few large regions in noise, none of which is the others' ground."""
    shape, count = tuple(rng.choice([32, 64, 120, 240], 2)), rng.choice([2, 2, 3, 5])
    hills = texture(rng, max(shape) * rng.uniform(0.6, 2), shape)
    hills = hills if rng.random() < 0.6 else np.indices(shape)[rng.integers(2)]
    labels = np.digitize(hills, np.quantile(hills, np.arange(1, count) / count))
    image = rng.permutation(count)[labels] if rng.random() < 0.7 else rng.random((count, 3))[labels]
    return image + log_uniform(rng, 0.02, 0.6) * rng.standard_normal(image.shape)


def product(rng: Rng, photo: np.ndarray, mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The `mask` of a photo, or a rectangle of it as a book, with a soft shadow on a backdrop."""
    shape = (360, int(rng.integers(300, 520)))
    left, top, width, height = cv2.boundingRect(mask.astype(np.uint8))
    if is_book := rng.random() < 0.3:
        mask = np.zeros(mask.shape)
        mask[top : top + height, left : left + width] = 1
    zoom = rng.uniform(0.45, 0.85) * min(shape[0] / height, shape[1] / width)
    centre = np.array([left + width / 2, top + height / 2])
    matrix = cv2.getRotationMatrix2D(centre, is_book * rng.choice([0, 1]) * rng.normal(0, 8), zoom)
    matrix[:, 2] += np.array(shape[::-1]) / 2 - centre
    colors, alpha = (cv2.warpAffine(a.astype("f4"), matrix, shape[::-1]) for a in (photo, mask))
    tone = rng.choice([255, 245, 225, 170, 40]) * (1 - rng.choice([0, 0, 0.3]) * rng.random(3))
    shading = 1 + rng.choice([0, 0.02]) * texture(rng, 400, shape)
    shading += rng.choice([0, 0, 0.015]) * fibres(rng, shape)
    shadow = blurred(np.roll(alpha, rng.integers(4, 22, 2), (0, 1)), rng.uniform(5, 14))
    backdrop = (shading * (1 - rng.choice([0, 0.25, 0.45]) * shadow))[..., None] * tone
    image = backdrop + alpha[..., None] * (colors - backdrop)
    image += rng.choice([0, 1, 3]) * rng.standard_normal(image.shape)
    return jpeg(rng, image) if rng.random() < 0.5 else image.clip(0, 255).round(), alpha > 0.5
