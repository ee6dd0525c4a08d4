"""What `refine` is asked for."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, get_args

from segcrf.base.errors import InputError, keyword
from segcrf.base.options import option
from segcrf.problem.solving import SolverChoice

if TYPE_CHECKING:
    from segcrf.energy.pairwise import Pairwise

Kind = Literal["probabilities", "logits", "labels"]
Fit = Literal["stretched", "letterboxed", "padded", "unscaled"]

_STRONGEST = 1e20  # so that weights, and sums of them, fit in float32
_WEIGHTS = ("gaussian_weight", "bilateral_weight")
_KERNELS = ("gaussian_sigma", "bilateral_sigma", "color_sigma", *_WEIGHTS)


@dataclass(frozen=True, eq=False, kw_only=True)
class RefineRequest:
    """The keywords of `refine`, checked on creation. What is None is chosen from the data."""

    image: Any = option("The image that was classified, whose edges to follow.")
    kind: Kind | None = option("What the scores are; by default probabilities.")
    class_axis: int | Literal["auto"] | None = option(
        "The axis of the classes, or none; by default bands or last.", "auto", metavar="AXIS"
    )
    fit: Fit | None = option("How the image was fitted to the size of the scores.")
    batch: bool | None = option("Whether the first axis holds pictures, or slices.")
    pairwise: Any = option(
        "A K×K table (.npy or text): the cost of classes side by side.", metavar="FILE"
    )
    smoothness: float | None = option("The strength of smoothing; 0 turns it off.", metavar="X")
    balance: float | None = option(
        "From 0 to 1: how far to protect rare classes from smoothing.", metavar="X"
    )
    snap: bool | None = option("Let the image's colours decide where scores are unsure.")
    dense: bool = option("Use a fully connected CRF, solved by mean field.", False)
    gaussian_sigma: float | None = option(
        "With --dense: the reach of the position kernel.", metavar="PIXELS"
    )
    gaussian_weight: float | None = option("With --dense: its weight.", metavar="X")
    bilateral_sigma: float | None = option(
        "With --dense: the reach of the colour kernel.", metavar="PIXELS"
    )
    color_sigma: float | None = option("With --dense: its reach in the image's units.", metavar="X")
    bilateral_weight: float | None = option("With --dense: its weight.", metavar="X")
    solving: SolverChoice = field(default_factory=SolverChoice)

    def __post_init__(self) -> None:
        from segcrf.base.checks import finite_number, one_of

        if self.kind is not None:
            one_of(self.kind, "kind", get_args(Kind))
        if self.fit is not None:
            one_of(self.fit, "fit", get_args(Fit))
        for name in self._given("smoothness", *_KERNELS):
            value = getattr(self, name)
            if finite_number(value, name, positive=name.endswith("sigma")) > _STRONGEST:
                raise InputError(f"{keyword(name)} must be at most {_STRONGEST:g}; got {value!r}")
        if self.balance is not None and finite_number(self.balance, "balance") > 1:
            raise InputError(f"{keyword('balance')} must be from 0 to 1; got {self.balance!r}")
        for name in "snap", "fit":
            if (value := getattr(self, name)) and self.image is None:
                raise InputError(f"{keyword(name, value)} needs the {keyword('image')}")
        self._check_dense()

    @property
    def has_weights(self) -> bool:
        """Whether the dense CRF's kernels have weights, in place of smoothness and balance."""
        return bool(self._given(*_WEIGHTS))

    @property
    def pairwise_costs(self) -> "Pairwise":
        from segcrf.base.checks import real_array
        from segcrf.energy.pairwise import Pairwise, Potts, Table

        given = Potts() if self.pairwise is None else self.pairwise
        return given if isinstance(given, Pairwise) else Table(real_array(given, "pairwise"))

    def _given(self, *names: str) -> list[str]:
        return [name for name in names if getattr(self, name) is not None]

    def _check_dense(self) -> None:
        dense = keyword("dense", True)
        if self.dense not in (False, True):
            raise InputError(f"dense must be True or False; got {self.dense!r}")
        for name in self._given(*_KERNELS):
            if not self.dense:
                raise InputError(f"{keyword(name)} applies only with {dense}")
            if self.image is None and not name.startswith("gaussian"):
                raise InputError(
                    f"{keyword(name)} needs the image: pass it, or leave {keyword(name)} out"
                )
        for name in self._given("smoothness", "balance", "snap"):
            if self.has_weights:
                raise InputError(
                    f"{keyword(name)} can't apply beside {keyword('gaussian_weight')} or "
                    f"{keyword('bilateral_weight')}, which take its place"
                )
        for name in ("solver", "certify", "maxflow"):
            if self.dense and getattr(self.solving, name) != getattr(SolverChoice, name):
                raise InputError(f"{keyword(name)} can't apply with {dense}, which uses mean field")
