"""``segcrf compare``."""

from segcrf.cli.options import Hints, Images, Limits, Output, Reading


def compare(
    images: Images, *, hints: Hints, limits: Limits, reading: Reading, output: Output
) -> None:
    """Run every solver on one energy, and show them side by side.

    The energy is the one that segment solves. Prints a table, and writes the labellings to
    STEM.solvers.png and a plot of energy against time to STEM.energy.png.
    """
    from segcrf.cli.jobs.compare import run_compare

    run_compare(images, hints, limits, reading, output)
