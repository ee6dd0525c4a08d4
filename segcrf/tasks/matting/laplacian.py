"""The matting Laplacian (Levin, Lischinski and Weiss 2008), on a band of pixels.

``αᵀLα`` is small where, in each 3×3 window, alpha is a linear function of the colour. A row of L
has 25 entries, so the band must keep `MARGIN` pixels from the picture's sides.
"""

import cv2
import numpy as np

from segcrf.base.jit import kernel, step

MARGIN = 2
_FLATNESS = 1e-6  # a variance of a quarter of an 8-bit level: less is no change of colour
_SWEEPS = 20
_OVER_RELAXATION = 1.8


def relax(
    colors: np.ndarray,
    band: np.ndarray,
    stiffness: np.ndarray,
    force: np.ndarray,
    alpha: np.ndarray,
) -> None:
    """Lower ``½αᵀLα + Σ (½ stiffness·α² - force·α)`` over `band`, keeping `alpha` in 0..1.

    `stiffness` and `force` have a value for each pixel of the band.
    """
    places, width = np.flatnonzero(band), band.shape[1]
    slots = np.full(band.size, -1, np.int32)
    slots[places] = np.arange(len(places))
    rows, work = np.zeros((len(places), 25), np.float32), np.empty((2, 9, 3))
    _add_windows(colors.reshape(-1, 3), width, _centres(band), slots, work, rows)
    _sweep(rows, places, width, stiffness, force, alpha.ravel())


def slopes(colors: np.ndarray, band: np.ndarray, alpha: np.ndarray, flatness: float) -> np.ndarray:
    """Return ``(H, W, 3)``: how alpha changes with the colour in the windows of `band`."""
    found, work = np.zeros_like(colors), np.empty((2, 9, 3))
    flat, places = colors.reshape(-1, 3), np.flatnonzero(band)
    _fit_slopes(flat, band.shape[1], places, alpha.ravel(), flatness, work, found.reshape(-1, 3))
    return found


def _centres(band: np.ndarray) -> np.ndarray:
    return np.flatnonzero(cv2.dilate(band.view(np.uint8), None))


@step
def _member(centre: int, width: int, i: int) -> int:
    return centre + (i // 3 - 1) * width + i % 3 - 1


@step
def _regress(
    colors: np.ndarray, width: int, centre: int, flatness: float, work: np.ndarray
) -> None:
    """Write a window's colours less their mean, and those times their inverse covariance."""
    offsets, solved = work[0], work[1]
    for c in range(3):
        mean = 0.0
        for i in range(9):
            mean += colors[_member(centre, width, i), c]
        for i in range(9):
            offsets[i, c] = colors[_member(centre, width, i), c] - mean / 9
    rr = gg = bb = 9 * flatness
    rg = rb = gb = 0.0
    for i in range(9):
        r, g, b = offsets[i, 0], offsets[i, 1], offsets[i, 2]
        rr, gg, bb = rr + r * r, gg + g * g, bb + b * b
        rg, rb, gb = rg + r * g, rb + r * b, gb + g * b
    # The cofactors, over the determinant.
    red = gg * bb - gb * gb, rb * gb - rg * bb, rg * gb - rb * gg
    green = red[1], rr * bb - rb * rb, rg * rb - rr * gb
    blue = red[2], green[2], rr * gg - rg * rg
    scale = 1 / (rr * red[0] + rg * red[1] + rb * red[2])
    for i in range(9):
        r, g, b = offsets[i, 0], offsets[i, 1], offsets[i, 2]
        for c in range(3):
            solved[i, c] = scale * (red[c] * r + green[c] * g + blue[c] * b)


@kernel
def _add_windows(
    colors: np.ndarray,
    width: int,
    centres: np.ndarray,
    slots: np.ndarray,
    work: np.ndarray,
    rows: np.ndarray,
) -> None:
    offsets, solved = work[0], work[1]
    for centre in centres:
        _regress(colors, width, centre, _FLATNESS, work)
        for i in range(9):
            n = slots[_member(centre, width, i)]
            if n < 0:
                continue
            rows[n, 12] += 1
            for j in range(9):
                affinity = 1 / 9
                for c in range(3):
                    affinity += solved[i, c] * offsets[j, c]
                rows[n, 12 + 5 * (j // 3 - i // 3) + j % 3 - i % 3] -= affinity


@kernel
def _sweep(
    rows: np.ndarray,
    places: np.ndarray,
    width: int,
    stiffness: np.ndarray,
    force: np.ndarray,
    alpha: np.ndarray,
) -> None:
    """Projected successive over-relaxation."""
    for _ in range(_SWEEPS):
        for n, p in enumerate(places):
            residual = force[n] - stiffness[n] * alpha[p]
            for down in range(5):
                first, line = np.uint64(p + (down - 2) * width - 2), np.float32(0)
                for across in range(5):
                    line += rows[n, 5 * down + across] * alpha[first + np.uint64(across)]
                residual -= line
            change = _OVER_RELAXATION * residual / (rows[n, 12] + max(stiffness[n], 0))
            alpha[p] = min(1.0, max(0.0, alpha[p] + change))


@kernel
def _fit_slopes(
    colors: np.ndarray,
    width: int,
    places: np.ndarray,
    alpha: np.ndarray,
    flatness: float,
    work: np.ndarray,
    found: np.ndarray,
) -> None:
    for centre in places:
        _regress(colors, width, centre, flatness, work)
        for i in range(9):
            for c in range(3):
                found[centre, c] += work[1, i, c] * alpha[_member(centre, width, i)]
