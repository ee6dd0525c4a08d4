"""Checking the arrays of a model file, before any reaches a kernel."""

import numpy as np


def checked_arrays(
    arrays: dict[str, np.ndarray], shapes: dict[str, tuple[int, ...]]
) -> list[np.ndarray]:
    """Return the arrays of `shapes` as float64, or raise KeyError, TypeError or ValueError."""
    parts = [arrays[name].astype(np.float64, casting="same_kind") for name in shapes]
    for (name, shape), part in zip(shapes.items(), parts, strict=True):
        if part.shape != shape or part.size == 0 or not np.isfinite(part).all():
            raise ValueError(f"{name} is not a finite array of shape {shape}")
    return parts


def prefixed(part: str, arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Name the arrays of one part of a model, to be stored beside those of others."""
    return {f"{part}_{name}": array for name, array in arrays.items()}


def unprefixed(part: str, arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Undo `prefixed`, leaving out the other parts."""
    return {n.removeprefix(f"{part}_"): a for n, a in arrays.items() if n.startswith(f"{part}_")}
