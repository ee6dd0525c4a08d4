"""Write the simulated micrographs in nuclei/, and each nucleus's id in nuclei_truth/."""

from pathlib import Path

import numpy as np
import tifffile
from scipy import ndimage

import segcrf

SIDE, PIXELS_PER_MICRON = 192, 2
COUNTS = {"sparse": 12, "medium": 24, "crowded": 40}


def nuclei(rng: np.random.Generator, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the ids of ellipses that may touch, and how far out in its own each pixel is."""
    y, x = np.indices((SIDE, SIDE))
    ids, nearest = np.zeros((SIDE, SIDE), np.uint8), np.full((SIDE, SIDE), np.inf)
    while ids.max() < count:
        row, column = rng.uniform(0, SIDE, 2)
        turned = (x - column + 1j * (y - row)) * np.exp(1j * rng.uniform(0, np.pi))
        radius = np.hypot(turned.real / rng.uniform(10, 14), turned.imag / rng.uniform(8, 10))
        if (ids[radius < 1] > 0).mean() < 0.08:
            ids[(radius < 1) & (radius < nearest)] = ids.max() + 1
            nearest = np.minimum(nearest, radius)
    return ids, nearest


def micrograph(rng: np.random.Generator, ids: np.ndarray, radius: np.ndarray) -> np.ndarray:
    """Give each nucleus a brightness and a grain; add blur, uneven light and photon noise."""
    stain = rng.uniform(180, 380, ids.max() + 1)[ids] * np.sqrt(np.maximum(1 - radius**4 / 2, 0))
    grain = 1 + 0.6 * ndimage.gaussian_filter(rng.normal(size=ids.shape), 1.5)
    light = np.linspace(0.7, 1.2, SIDE)
    photons = ndimage.gaussian_filter(60 + stain * grain * (ids > 0), 1) * light
    return (100 + rng.poisson(photons)).astype(np.uint16)


def main() -> None:
    folder, rng = Path(__file__).parent, np.random.default_rng(0)
    for name, count in COUNTS.items():
        ids, radius = nuclei(rng, count)
        segcrf.write_labels(folder / "nuclei_truth" / f"{name}.png", ids)
        tifffile.imwrite(
            folder / "nuclei" / f"{name}.tif",
            micrograph(rng, ids, radius),
            imagej=True,
            resolution=(PIXELS_PER_MICRON,) * 2,
            metadata={"unit": "um"},
            compression="zlib",
        )


if __name__ == "__main__":
    main()
