"""The options of `train`."""

from collections.abc import Sequence
from dataclasses import dataclass

from segcrf.base.errors import InputError, keyword
from segcrf.base.options import option


@dataclass(frozen=True, kw_only=True)
class TrainRequest:
    """How to learn from labelled images. The fields are the keywords of `train`."""

    ignore: Sequence[int] | None = option(
        "A label that means 'not labelled'; repeatable.", metavar="VALUE"
    )
    smoothness: float | None = option("The strength of smoothing; by default learnt.")
    network: bool = option("Add the features of a pretrained DINOv2, which knows objects.", False)
    seed: int = option("Seeds the choice of pixels and the starting weights.", 0)

    def __post_init__(self) -> None:
        import numpy as np

        from segcrf.base.checks import finite_number, integer_array, whole_number
        from segcrf.networks.fetching import require_network

        checked: dict[str, object] = {"seed": whole_number(self.seed, "seed")}
        if not isinstance(self.network, bool | np.bool_ | None):
            raise InputError(f"{keyword('network')} must be True or False; got {self.network!r}")
        if self.network:
            require_network()
        if self.smoothness is not None:
            checked["smoothness"] = finite_number(self.smoothness, "smoothness")
        if self.ignore is not None:
            ids = integer_array(self.ignore, "ignore").ravel() if np.size(self.ignore) else ()
            checked["ignore"] = tuple(map(int, ids))
        vars(self).update(checked)
