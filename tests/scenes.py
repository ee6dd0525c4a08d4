"""Made-up scans and micrographs. Each function returns an image, then its true foreground."""

import cv2
import numpy as np
from scipy import ndimage


def iou(a, b):
    return (a & b).sum() / (a | b).sum()


def disc(shape, centre, radius, spacing=1):
    offsets = (np.moveaxis(np.indices(shape), 0, -1) - centre) * spacing
    return np.square(offsets).sum(axis=-1) < radius**2


def noisy(image, sigma, seed=0):
    return image + np.random.default_rng(seed).normal(0, sigma, np.shape(image))


def cell_ids(shape=(160, 200), radius=9, pitch=32):
    """Return the ids of discs on a jittered lattice."""
    rng, ids = np.random.default_rng(0), np.zeros(shape, int)
    for place in np.ndindex(*np.floor_divide(shape, pitch)):
        centre = (np.array(place) + 0.5 + rng.uniform(-0.15, 0.15, len(shape))) * pitch
        ids[disc(shape, centre, radius * rng.uniform(0.85, 1.1))] = ids.max() + 1
    return ids


def cells(shape=(160, 200), noise=0.08):
    """Light cells of unlike brightness, on a ground that rises by more than their contrast."""
    ids = cell_ids(shape)
    stain = np.random.default_rng(1).uniform(0.6, 1.5, ids.max() + 1)[ids] * (ids > 0)
    y, x = np.indices(shape) / np.reshape(shape, (2, 1, 1))
    ground = 1 + x + 0.8 * np.exp(-((x - 0.3) ** 2 + (y - 0.5) ** 2) / 0.08)
    return noisy(ground + ndimage.gaussian_filter(stain, 1), noise), ids > 0


def writing(words, shape=(200, 360)):
    sheet = np.zeros((2 * shape[0], 2 * shape[1]), np.uint8)
    width = 4 if cv2.__version__.startswith("4.") else 1  # from version 5 the font has a body
    for row in range(70, len(sheet), 90):
        cv2.putText(sheet, words, (20, row), cv2.FONT_HERSHEY_SIMPLEX, 2, 255, width)
    return sheet[::2, ::2] > 127


def page():
    """Dark writing under uneven light, with a stain and writing that bleeds through."""
    ink = writing("Jackdaws love my big sphinx")
    back = np.roll(writing("of quartz, and five dozen jugs")[:, ::-1], 18, axis=0)
    stain = ndimage.gaussian_filter(1.0 * disc(ink.shape, (100, 240), 60), 5)
    paper = np.linspace(240, 150, ink.shape[1]) * (1 - 0.35 * stain)
    paper *= 1 - 0.45 * ndimage.gaussian_filter(1.0 * back, 2)
    return noisy(paper * (1 - 0.7 * ndimage.gaussian_filter(1.0 * ink, 0.7)), 3), ink


def product():
    """A pale body with a dark label and a highlight, on a shaded backdrop."""
    body = disc((150, 200), (75, 100), 50)
    image = np.linspace(225, 245, 150)[:, None, None] * np.ones((200, 3))
    image[body] = (200, 170, 120)
    image[60:90, 70:130] = (30, 30, 90)
    return noisy(ndimage.gaussian_filter(image, (0.7, 0.7, 0)), 2), body


def section(nuclei):
    """A stained section with these nuclei: purple on a mottled pink."""
    rng = np.random.default_rng(0)
    mottle = ndimage.gaussian_filter(rng.normal(size=(*nuclei.shape, 3)), (1.5, 1.5, 0.7))
    stain = ndimage.gaussian_filter(1.0 * nuclei, 0.8)[..., np.newaxis]
    return noisy((205, 130, 190) - stain * (110, 85, 70) + 110 * mottle, 3)
