"""NIfTI volumes. Their axes k, j, i are taken as Z, Y, X, the order in which they are stored."""

import gzip
import math
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured, unstructured_to_structured

from segcrf.io.formats.reading import require_countable, require_room
from segcrf.io.placement import Placement, Timing, scanned
from segcrf.io.raster import Raster
from segcrf.io.units import MICRONS

NIFTI_SUFFIXES = (".nii", ".nii.gz")
_NIFTI_1_HEADER_BYTES = 348
_UNITS = {"m": "meter", "mm": "mm", "um": "micron"}
_TIME_UNITS = {"s": "sec", "sec": "sec", "ms": "msec", "msec": "msec"}
_GZIP_LEVEL = 1
_MOST_CONTRASTS = 4
_FLAT = b"flat image"  # whose third axis only says where it lies
_FREE_TEXT = ("descrip", "aux_file", "db_name")  # where a patient may be named


def read_nifti(file: Path) -> Raster:
    """Decode a volume. A fourth axis is time if the header says so or there is only one slice."""
    import nibabel

    image: Any = nibabel.load(file, mmap=False)
    with nibabel.openers.ImageOpener(str(file)) as stream:  # a check would make a size of 0 into 1
        header, stored = image.header_class.from_fileobj(stream, check=False), image.dataobj
    require_room(image.shape, stored.dtype.itemsize)
    require_countable(image.shape[:3])
    grid, count = image.shape[2::-1], math.prod(image.shape[3:])
    grid = grid[1:] if header["intent_name"] == _FLAT and grid[:-2] == (1,) else grid
    unit, time_unit = (None if name == "unknown" else name for name in header.get_xyzt_units())
    interval, axes = float(str(header["pixdim"][4])), "ZYX"[-len(grid) :]
    is_timed = time_unit in _TIME_UNITS and (interval != 1 or count > _MOST_CONTRASTS)
    shape, axis = (count, *grid) if count > 1 else grid, 0 if count > 1 else None
    if count > 1 and image.shape[3] > 1 and (is_timed or (grid[0] == 1 and image.ndim == 4)):
        grid = grid[1:] if grid[0] == 1 else grid
        axes, channels = "T" + "ZYX"[-len(grid) :], count // image.shape[3]
        shape = (channels,) * (channels > 1) + (image.shape[3], *grid)
        axis = 0 if channels > 1 else None
    if stored.dtype.names:
        samples = structured_to_unstructured(stored.get_unscaled().T.reshape(shape))
        axis = samples.ndim - 1
    else:
        is_scaled = (stored.slope, stored.inter) != (1, 0)
        dtype = np.result_type(stored.dtype, np.float32) if is_scaled else None
        samples = np.asarray(stored, dtype).T.reshape(shape)
    affine, is_placed = image.affine, header["sform_code"] or header["qform_code"]
    sizes = (
        np.linalg.norm(affine[:3, :3], axis=0) if header["sform_code"] else header["pixdim"][1:4]
    )
    if is_placed and (sizes != 1).any():
        unit = unit or "mm"  # as every viewer takes it
    known = int(np.cumprod(np.isfinite(sizes) & (sizes != 0)).sum())
    placement = scanned(axes, affine, unit, known, Timing(interval, time_unit or "sec"))
    placement = replace(placement, nifti_header=header.binaryblock)
    placement = placement if is_placed else replace(placement, affine=None)
    alpha = 3 if len(stored.dtype.names or ()) == 4 else None
    return Raster(samples, axis, alpha, nan_is_nodata=True, placement=placement)


def write_nifti(file: Path, raster: Raster, is_compressed: bool) -> None:
    """Write a raster with the header of its input, and so with the same affines."""
    import nibabel

    block, axis, placement = raster.placement.nifti_header, raster.channel_axis, raster.placement
    is_second = block is not None and len(block) > _NIFTI_1_HEADER_BYTES
    kind: Any = nibabel.Nifti2Image if is_second else nibabel.Nifti1Image
    header, values = kind.header_class(block, check=False), raster.samples
    may_be_rgb = block is None or header.get_data_dtype().names
    if isinstance(axis, int) and raster.colors == 3 and values.dtype == np.uint8 and may_be_rgb:
        names = list("RGBA"[: raster.channels])
        values, axis = unstructured_to_structured(np.moveaxis(values, axis, -1), names=names), None
    values = (np.moveaxis(values, axis, 0) if isinstance(axis, int) else values).T
    if "Z" not in raster.axes and (values.ndim > 2 or placement.is_off_plane):
        values = values[:, :, np.newaxis]
    if values.dtype == np.float16:
        values = values.astype(np.float32)
    if block is None:
        _describe(header, placement, values.shape)
    elif values.size == math.prod(header.get_data_shape()):
        values = values.reshape(header.get_data_shape())
    header.set_data_dtype(values.dtype)
    # The input's display range, statistic and place of its data don't hold for an output.
    header["cal_min"] = header["cal_max"] = header["intent_code"] = header["vox_offset"] = 0
    for name in set(_FREE_TEXT) & set(header):
        header[name] = b""
    header["intent_name"] = _FLAT if "Z" not in raster.axes and values.ndim == 3 else b""
    # nibabel would complain of a size of 0, which means unknown, and make it 1.
    is_unknown = header["pixdim"] == 0
    header["pixdim"][is_unknown] = 1
    image = kind(values, None, header)
    image.header["pixdim"][is_unknown] = 0
    with gzip.open(file, "wb", _GZIP_LEVEL) if is_compressed else file.open("wb") as stream:
        image.to_stream(stream)


def _describe(header: Any, placement: Placement, shape: tuple[int, ...]) -> None:
    """Give a new header the position, or else the pixel sizes, of a file of another format."""
    header.set_data_shape(shape)
    unit = placement.unit
    scale = MICRONS[unit] / MICRONS["mm"] if unit in MICRONS and unit not in _UNITS else 1
    affine = np.diag([scale, scale, scale, 1]) @ placement.voxel_to_scan("RAS")
    header["pixdim"][1:4] = np.linalg.norm(affine[:3, :3], axis=0)
    if placement.affine is not None:
        header.set_sform(affine, "scanner")
        header.set_qform(affine, "scanner")
    elif placement.plane_spacing and not placement.spacing:
        header["pixdim"][3] = 0
    timing, time_unit = placement.timing, None
    if timing is not None:
        time_unit = _TIME_UNITS.get(timing.unit, "sec")
        header["pixdim"][4] = (
            timing.interval if timing.interval and timing.unit in _TIME_UNITS else 0
        )
    header.set_xyzt_units(_UNITS.get(unit or "", "mm" if unit in MICRONS else None), time_unit)
