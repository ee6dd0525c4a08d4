"""Figures as captions, reports and the editor word them."""

import math

from segcrf.solvers.solution import Status


def energy_text(energy: float | None) -> str:
    """Return an energy with about six significant digits."""
    if energy is None:
        return ""
    if math.isinf(energy):
        return "infinite"
    return f"{energy:,.0f}" if 1e5 <= abs(energy) < 1e12 else f"{energy:,.6g}"


def gap_text(status: Status | None, relative_gap: float | None) -> str:
    """Return how near the optimum a labelling is proven to be; empty if nothing is proven."""
    if status == "optimal" or relative_gap == 0:
        return "optimal"
    if relative_gap is None:
        return ""
    # Rounded up to two digits, so that the claim stays true.
    unit = 10.0 ** (math.floor(math.log10(100 * relative_gap)) - 1)
    return f"within {math.ceil(round(100 * relative_gap / unit, 9)) * unit:.3g}% of optimal"


def seconds_text(seconds: float) -> str:
    """Return a duration in the unit that suits it."""
    return f"{seconds * 1000:.0f} ms" if seconds < 1 else f"{seconds:.1f} s"


def size_text(shape: tuple[int, ...]) -> str:
    """Return the size of a grid, width first."""
    return " × ".join(map(str, shape[::-1])) + (" voxels" if len(shape) == 3 else " pixels")


def joined(*parts: str) -> str:
    """Return the parts that are not empty, on one line."""
    return " · ".join(part for part in parts if part)
