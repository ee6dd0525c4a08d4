"""The options of `train`."""

from collections.abc import Sequence
from dataclasses import dataclass

from segcrf.base.options import option


@dataclass(frozen=True, kw_only=True)
class TrainRequest:
    """How to learn from labelled images. The fields are the keywords of `train`."""

    ignore: Sequence[int] | None = option(
        "A label that means 'not labelled'; repeatable.", metavar="VALUE"
    )
    smoothness: float | None = option("The strength of smoothing; by default learnt.")
    seed: int = option("Seeds the choice of pixels and the starting weights.", 0)

    def __post_init__(self) -> None:
        import numpy as np

        from segcrf.base.checks import finite_number, integer_array, whole_number

        checked: dict[str, object] = {"seed": whole_number(self.seed, "seed")}
        if self.smoothness is not None:
            checked["smoothness"] = finite_number(self.smoothness, "smoothness")
        if self.ignore is not None:
            ids = integer_array(self.ignore, "ignore").ravel() if np.size(self.ignore) else ()
            checked["ignore"] = tuple(map(int, ids))
        vars(self).update(checked)
