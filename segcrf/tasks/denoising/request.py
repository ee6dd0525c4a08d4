"""What `denoise` is asked for."""

from dataclasses import dataclass, field
from typing import Literal, get_args

from segcrf.base.errors import InputError, keyword
from segcrf.base.options import option
from segcrf.problem.solving import SolverChoice

Noise = Literal["gaussian", "poisson", "salt-and-pepper", "flips"]
Prior = Literal["patches", "total-variation"]

_MOST_SMOOTHNESS = 1e6  # far past flat, and short of overflow


@dataclass(frozen=True)
class SolverWish(SolverChoice):
    """The solver keywords, of which even the usual solver's name asks for total variation."""

    solver: str = option(
        "graphcut, expansion, swap, icm, bp, trws or exact; each implies total variation.",
        "auto",
        metavar="NAME",
    )

    def __post_init__(self) -> None:
        self.choice()

    def choice(self) -> SolverChoice:
        name = SolverChoice.solver if self.solver == "auto" else self.solver
        return SolverChoice(name, self.certify, self.max_iter, self.time_limit, self.maxflow)


@dataclass(frozen=True, kw_only=True)
class DenoiseRequest:
    """The keywords of `denoise`, checked on creation. What is None is estimated."""

    noise: Noise | None = option(
        "The kind of noise; flips are wrong labels in a binary or label image."
    )
    sigma: float | None = option(
        "The deviation of Gaussian noise, in the image's units.", metavar="X"
    )
    gain: float | None = option("What one photon adds to a pixel's value.", metavar="X")
    read_noise: float | None = option("The deviation of the noise without light.", metavar="X")
    amount: float | None = option(
        "The share of pixels hit by salt and pepper, or flipped.", metavar="X"
    )
    smoothness: float | None = option("Scales the smoothing; 1 suits the noise.", metavar="X")
    prior: Prior | None = option("The field for grey levels; by default the one that suits them.")
    float_output: bool = option("Give floats, without rounding to the input's integers.", False)
    solving: SolverWish = field(default_factory=SolverWish)

    def __post_init__(self) -> None:
        from segcrf.base.checks import finite_number, one_of

        if self.noise is not None:
            one_of(self.noise, "noise", get_args(Noise))
        if self.prior is not None:
            one_of(self.prior, "prior", get_args(Prior))
        if self.prior == "patches" and self.solving != SolverWish():
            raise InputError(
                f"{keyword('prior', 'patches')} needs no solver: leave it out to use "
                f"{keyword('solver')}, {keyword('certify')} or a limit"
            )
        for name in ("gain", "read_noise"):
            if (value := getattr(self, name)) is not None:
                finite_number(value, name)
        if self.counts_photons and (self.sigma is not None or self.noise not in (None, "poisson")):
            raise InputError(
                f"the noise of photons is given by {keyword('gain')} and {keyword('read_noise')}, "
                f"with no {keyword('sigma')} and no other {keyword('noise')}"
            )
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
    def counts_photons(self) -> bool:
        return self.noise == "poisson" or self.gain is not None or self.read_noise is not None

    @property
    def strength(self) -> float:
        return 1.0 if self.smoothness is None else float(self.smoothness)
