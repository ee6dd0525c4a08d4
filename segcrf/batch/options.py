"""The options of a batch that belong to no task: how to read inputs, and what to write."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from segcrf.base.errors import InputError, keyword
from segcrf.base.options import option
from segcrf.tasks.counting.request import ObjectsRequest
from segcrf.tasks.matting.request import CutoutRequest


@dataclass(frozen=True, kw_only=True)
class Reading:
    """How to take the pixels of an input."""

    mask: Path | None = option("Leave out the pixels where this is 0.")
    nodata: float | None = option("Leave out the pixels with this value.", metavar="VALUE")
    spacing: tuple[float, ...] | str | None = option(
        "The pixel size, as in 0.5,0.5um; by default the file's. A Z of inf keeps slices apart.",
        metavar="[Z,]Y,X",
    )
    channel_axis: int | Literal["auto"] | None = option(
        "The stored axis with the channels, or none for a volume.", "auto", metavar="AXIS"
    )


@dataclass(frozen=True, kw_only=True)
class Importing:
    """How to take another tool's annotations."""

    snap: bool = option("With --hints: fit polygons to the image's edges.", False)
    sparse: bool | None = option("Whether what annotations leave out is unlabelled, or class 0.")
    class_property: str | None = option(
        "The property of GeoJSON that holds the class, or none.", metavar="NAME"
    )


@dataclass(frozen=True, kw_only=True)
class Writing:
    """What to make of labels."""

    cutout: CutoutRequest = field(default_factory=CutoutRequest)
    jpeg: bool = option("Write the cut-out as JPEG, on white or on --background.", False)
    objects: ObjectsRequest | None = option("Also write the objects' ids, table and outlines.")
    palette: bool = option(
        "Give label files colours, or leave them plain grey, for training code.", True
    )
    uncertainty: bool = option("Also draw where the labelling is in doubt.", False)
    mesh: bool = option("Also write a volume's classes, or its --objects, as STL surfaces.", False)
    lonlat: bool = option("With --objects: give GeoJSON longitudes and latitudes.", False)
    run_lengths: bool = option("With --objects: give COCO run lengths, not polygons.", False)
    yolo: bool = option("With --objects: also write YOLO's labels, as STEM.txt.", False)

    def __post_init__(self) -> None:
        for name in ("lonlat", "run_lengths", "yolo"):
            if getattr(self, name) and self.objects is None:
                raise InputError(f"{keyword(name)} needs {keyword('objects')}")


@dataclass(frozen=True, kw_only=True)
class Tiling:
    """Work on Dask."""

    tile: int | None = option(
        "Work in tiles of this side, for data larger than memory.", metavar="N"
    )
    scheduler: str | None = option(
        "Run the tiles, or the batch, on this Dask cluster.", metavar="ADDRESS"
    )
    zarr: bool = option("With --tile: write Zarr, not TIFF.", False)

    def __post_init__(self) -> None:
        if self.tile is not None and self.tile < 1:
            raise InputError(f"{keyword('tile')} must be at least 1; got {self.tile}")
        if self.zarr and self.tile is None:
            raise InputError(f"{keyword('zarr')} needs {keyword('tile')}")
