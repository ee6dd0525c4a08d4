"""What GDAL reads: JPEG 2000, the pixels of a GeoTIFF, and the files that lie beside a map."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from segcrf.base.errors import InputError
from segcrf.base.windows import Window
from segcrf.io.display import Band, Display
from segcrf.io.folders import sidecars
from segcrf.io.formats.file_arrays import FileArray
from segcrf.io.formats.geotiff import encoded, gdal, position_of
from segcrf.io.placement import Placement
from segcrf.io.raster import Raster

# Some of GDAL's other formats refer to further files and to servers.
_DRIVERS = ["GTiff", "JP2OpenJPEG", "PNG", "JPEG", "WEBP", "GIF", "BMP", "PNM"]
_JP2_PROFILE = re.compile(rb"colr[\2\3]..(.{36}acsp.*)", re.DOTALL)  # GDAL doesn't give it
_JP2_HEADER_BYTES = 1 << 20


@contextmanager
def _opened(file: Path) -> Iterator[Any]:
    rasterio = gdal()
    with rasterio.Env(), rasterio.io.DatasetReader(file.absolute(), driver=_DRIVERS) as dataset:
        yield dataset


@dataclass(frozen=True, eq=False)
class Bands(FileArray):
    """The samples of a flat image, whose bands lie along `axis` if it has several."""

    axis: int | None

    def read(self, box: Window) -> np.ndarray:
        spans = [range(length)[span] for span, length in zip(box, self.shape, strict=True)]
        bands = [1] if self.axis is None else [band + 1 for band in spans.pop(self.axis)]
        with _opened(self.path) as dataset:
            values = self._planes(dataset, bands, tuple((at.start, at.stop) for at in spans))
        values = values.astype(self.dtype, copy=False)
        return values[0] if self.axis is None else np.moveaxis(values, 0, self.axis)

    def _planes(self, dataset: Any, bands: list[int], window: Any) -> np.ndarray:
        return dataset.read(bands, window=window)


class _MaskBand(Bands):
    def _planes(self, dataset: Any, bands: list[int], window: Any) -> np.ndarray:
        return dataset.dataset_mask(window=window)[np.newaxis]


def open_jpeg2000(file: Path) -> Raster:
    """Open a JPEG 2000 file. Its samples are a `FileArray`."""
    with _opened(file) as dataset:
        axis = None if dataset.count == 1 else 2
        shape = dataset.shape if axis is None else (*dataset.shape, dataset.count)
        samples: Any = Bands(file, shape, np.dtype(dataset.dtypes[0]), axis)
        roles = [role.name for role in dataset.colorinterp]
        colors = dataset.colormap(1).values() if roles == ["palette"] else None
    with file.open("rb") as stream:
        found = _JP2_PROFILE.search(stream.read(_JP2_HEADER_BYTES))
    display = Display(found[1][: int.from_bytes(found[1][:4])] if found else None)
    raster = Raster(
        samples,
        axis,
        alpha=roles.index("alpha") if "alpha" in roles else None,
        palette=colors and np.array(list(colors), np.uint8),
        placement=Placement(display=display),
    )
    return with_map_metadata(raster, file)


def with_map_metadata(raster: Raster, file: Path) -> Raster:
    """Add the position, no-data, mask band and scales that GDAL finds in a file or beside it."""
    with _opened(file) as dataset:
        placement, grid, nodata = raster.placement, dataset.shape, dataset.nodata
        beside = [each.suffix.lower() for each in sidecars(file)]
        if beside or not placement.geo_tags:  # else the file's own tags, to the last byte
            placement = replace(placement, geo_tags=encoded(position_of(dataset)))
        bands = dataset.descriptions, dataset.scales, dataset.offsets, dataset.units
        display = replace(placement.display, bands=tuple(map(Band, *bands)))
        has_mask = {flag.name for flag in dataset.mask_flag_enums[0]} <= {"per_dataset"}
        # GDAL also calls a picture's transparent colour no-data.
        is_keyed = dataset.driver in ("PNG", "GIF") and raster.has_transparency
    if ".msk" in beside and not has_mask:
        raise InputError(f"{file.name}.msk is no mask that GDAL made for this image: remove it")
    if has_mask and not raster.is_stack:
        raster = replace(raster, valid=_MaskBand(file, grid, np.dtype(bool), None), is_sparse=False)
    if raster.nodata is None and not is_keyed:
        raster = replace(raster, nodata=nodata)
    placement = replace(placement, display=display)
    return replace(raster, placement=placement if raster.is_stack else placement.sized_by_map(grid))
