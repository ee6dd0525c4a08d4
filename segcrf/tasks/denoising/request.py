"""What `denoise` is asked for."""

from dataclasses import dataclass, field
from typing import Literal, get_args

from segcrf.base.errors import InputError, keyword
from segcrf.base.options import option
from segcrf.problem.solving import SolverChoice

Noise = Literal["gaussian", "salt-and-pepper", "flips"]

_MOST_SMOOTHNESS = 1e6  # far past flat, and short of overflow


@dataclass(frozen=True, kw_only=True)
class DenoiseRequest:
    """The keywords of `denoise`, checked on creation. What is None is estimated."""

    noise: Noise | None = option(
        "The kind of noise; flips are wrong labels in a binary or label image."
    )
    sigma: float | None = option(
        "The deviation of Gaussian noise, in the image's units.", metavar="X"
    )
    amount: float | None = option(
        "The share of pixels hit by salt and pepper, or flipped.", metavar="X"
    )
    smoothness: float | None = option("Scales the smoothing; 1 suits the noise.", metavar="X")
    solving: SolverChoice = field(default_factory=SolverChoice)

    def __post_init__(self) -> None:
        from segcrf.base.checks import finite_number, one_of

        if self.noise is not None:
            one_of(self.noise, "noise", get_args(Noise))
        if self.sigma is not None:
            finite_number(self.sigma, "sigma")
            if self.noise == "flips":
                raise InputError("sigma is for Gaussian noise: give the share of flips as amount")
        if self.amount is not None:
            if finite_number(self.amount, "amount") >= 1:
                raise InputError(f"amount is a share of the pixels, below 1; got {self.amount!r}")
            if self.noise == "gaussian":
                raise InputError("amount is for impulses and flips: give Gaussian noise as sigma")
        if finite_number(self.strength, "smoothness") > _MOST_SMOOTHNESS:
            raise InputError(
                f"{keyword('smoothness')} is 1 by default and at most 1e6; got {self.smoothness!r}"
            )

    @property
    def strength(self) -> float:
        return 1.0 if self.smoothness is None else self.smoothness
