"""What `cutout` is asked for."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from segcrf.base.errors import InputError, keyword
from segcrf.base.options import option

if TYPE_CHECKING:
    from os import PathLike

    from numpy.typing import ArrayLike


@dataclass(frozen=True, eq=False, kw_only=True)
class CutoutRequest:
    """The keywords of `cutout` that hold for any labels. Checked on creation."""

    soft: bool | None = option("Give the cut-out a soft edge, or a hard one.")
    crop: bool = option("Crop the cut-out to the object.", False)
    margin: int | None = option("With --crop: room round the object.", metavar="PIXELS")
    background: "str | PathLike[str] | ArrayLike | None" = option(
        "Lay the cut-out on this: white, #e0e0ff or a picture.", metavar="COLOUR_OR_FILE"
    )

    @property
    def is_shaped(self) -> bool:
        return self.crop or self.soft is not None or self.background is not None

    def __post_init__(self) -> None:
        if self.margin is not None:
            from segcrf.base.checks import whole_number

            whole_number(self.margin, "margin")
            if not self.crop:
                raise InputError(f"{keyword('margin')} needs {keyword('crop', True)}")
        if self.background is not None:
            from segcrf.tasks.matting.background import background_picture

            vars(self)["background"] = background_picture(self.background)
