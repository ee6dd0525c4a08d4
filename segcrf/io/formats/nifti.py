"""NIfTI volumes. Their axes k, j, i are taken as Z, Y, X, the order in which they are stored."""

import gzip
import math
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from segcrf.io.formats.reading import require_countable, require_room
from segcrf.io.placement import Placement, Timing, measured
from segcrf.io.raster import Raster
from segcrf.io.units import MICRONS

NIFTI_SUFFIXES = (".nii", ".nii.gz")
_NIFTI_1_HEADER_BYTES = 348
_UNITS = {"m": "meter", "mm": "mm", "um": "micron"}
_GZIP_LEVEL = 1


def read_nifti(file: Path) -> Raster:
    """Decode a volume. A fourth axis is channels, or time if there is only one slice."""
    import nibabel

    image: Any = nibabel.load(file, mmap=False)
    header, stored = image.header, image.dataobj
    require_room(image.shape, stored.dtype.itemsize)
    require_countable(image.shape[:3])
    is_scaled = (stored.slope, stored.inter) != (1, 0)
    values = np.asarray(stored, np.result_type(stored.dtype, np.float32) if is_scaled else None).T
    grid, channels = image.shape[2::-1], math.prod(image.shape[3:])
    unit, time_unit = (None if name == "unknown" else name for name in header.get_xyzt_units())
    # The shortest decimal that gives the stored float32: 0.7, and not 0.699999988.
    zooms = [float(str(size)) for size in header.get_zooms()]
    sizes = {axis: (size, unit) for axis, size in zip("XYZ", zooms, strict=False)}
    if len(image.shape) == 4 and grid[0] == 1 and channels > 1:
        samples, axis = values[:, 0], None
        placement = measured("TYX", sizes, Timing(zooms[3], time_unit or "sec"))
    else:
        samples, axis = (
            (values.reshape(-1, *grid), 0) if channels > 1 else (values.reshape(grid), None)
        )
        placement = measured("ZYX"[-len(grid) :], sizes)
    placement = replace(placement, nifti_header=header.binaryblock)
    return Raster(samples, axis, nan_is_nodata=True, placement=placement)


def write_nifti(file: Path, raster: Raster, is_compressed: bool) -> None:
    """Write a raster with the header of its input, and so with the same affines."""
    import nibabel

    axis, placement = raster.channel_axis, raster.placement
    values = (np.moveaxis(raster.samples, axis, 0) if isinstance(axis, int) else raster.samples).T
    if placement.is_time_lapse or (values.ndim == 3 and axis is not None):
        values = values[:, :, np.newaxis]
    if values.dtype == np.float16:
        values = values.astype(np.float32)
    block = placement.nifti_header
    is_second = block is not None and len(block) > _NIFTI_1_HEADER_BYTES
    kind: Any = nibabel.Nifti2Image if is_second else nibabel.Nifti1Image
    header = kind.header_class(block)
    if block is None:
        _describe(header, placement, values.shape)
    elif values.size == math.prod(header.get_data_shape()):
        values = values.reshape(header.get_data_shape())
    header.set_data_dtype(values.dtype)
    # The input's display range, statistic and place of its data don't hold for an output.
    header["cal_min"] = header["cal_max"] = header["intent_code"] = header["vox_offset"] = 0
    with gzip.open(file, "wb", _GZIP_LEVEL) if is_compressed else file.open("wb") as stream:
        kind(values, None, header).to_stream(stream)


def _describe(header: Any, placement: Placement, shape: tuple[int, ...]) -> None:
    """Give a new header the pixel sizes of a file of another format."""
    header.set_data_shape(shape)
    unit = placement.unit
    scale = MICRONS[unit] / MICRONS["mm"] if unit in MICRONS and unit not in _UNITS else 1
    sizes = [size * scale for size in (placement.spacing or ())[::-1] if size < math.inf]
    sizes += [1.0] * (len(shape) - len(sizes))
    timing, time_unit = placement.timing, None
    if timing is not None and timing.interval and timing.unit in ("s", "sec"):
        sizes[3], time_unit = timing.interval, "sec"
    header.set_zooms(sizes)
    header.set_xyzt_units(_UNITS.get(unit or "", "mm" if unit in MICRONS else None), time_unit)
