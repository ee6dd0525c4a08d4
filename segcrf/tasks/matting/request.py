"""What `cutout` is asked for."""

from dataclasses import dataclass

from segcrf.base.options import option


@dataclass(frozen=True, kw_only=True)
class CutoutRequest:
    """The keywords of `cutout` that hold for any labels."""

    soft: bool | None = option("Give the cut-out a soft edge, or a hard one.")
    crop: bool = option("Crop the cut-out to the object.", False)
