"""How much noise an image holds, from the steps between its pixels."""

import math

import numpy as np

_SAMPLES = 30_000
_BUSY = 0.3  # a drawing has steps at a smaller share of its edges


def noise_in_steps(squares: np.ndarray, planes: int = 1) -> float:
    """Return the deviation of the noise that the smaller of some squared steps show.

    They are summed over `planes`, and infinite where unknown.
    """
    steps = squares[np.isfinite(squares)]
    if _BUSY * len(steps) < np.count_nonzero(steps) <= 0.75 * len(steps):
        steps = steps[steps > 0]  # noise that is clipped, or counts few photons, often stays level
    # The lower quartile of a squared step is (0.1, 0.29, 0.4) of its mean for 1, 2, 3 planes.
    quartile = max(0.1, 1 - 1.05 / planes**0.5)
    return float(np.quantile(steps, 0.25) / quartile / 2) ** 0.5 if len(steps) else 0.0


def noise_of(plane: np.ndarray, mask: np.ndarray | None) -> float:
    """Return the deviation of all that a threshold must see past: noise, grain and lone photons.

    Steps across edges are capped. `noise_in_steps` reads only the calmest parts, and so lower.
    """
    steps = np.abs(np.diff(plane))
    steps = (steps if mask is None else steps[mask[..., 1:] & mask[..., :-1]]).ravel()
    steps = steps[:: len(steps) // _SAMPLES | 1]
    if len(steps) == 0:
        return 0.0
    for _ in range(2):
        steps = np.minimum(steps, 4 * steps.mean())
    return max(math.sqrt(np.square(steps).mean() / 2), sparse_noise(plane, mask))


def sparse_noise(plane: np.ndarray, mask: np.ndarray | None) -> float:
    """Return the root mean square of how far pixels lie beyond all their 8 neighbours.

    It is the deviation of sparse noise, such as single photons, whose steps would pass for edges.
    """
    if plane.ndim < 2 or min(plane.shape[-2:]) < 3:
        return 0.0
    shifts, step = ((0, -2), (1, -1), (2, None)), plane.size // _SAMPLES | 1
    box = [(..., slice(a, b, step), slice(*columns)) for a, b in shifts for columns in shifts]
    known = True if mask is None else np.all([mask[at] for at in box], axis=0)
    own, around = plane[box.pop(4)], np.array([plane[at] for at in box])
    return math.sqrt(np.square((own - own.clip(around.min(0), around.max(0))) * known).mean())
