"""Choosing the decoder or the encoder for a file."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np

from segcrf.base.checks import real_array
from segcrf.base.errors import InputError, require_extra, warn
from segcrf.io.dicom_series import is_dicom
from segcrf.io.folders import is_zarr
from segcrf.io.formats.archive import open_npy, read_npz
from segcrf.io.formats.file_arrays import loaded
from segcrf.io.formats.maps import open_jpeg2000
from segcrf.io.formats.nifti import NIFTI_SUFFIXES, read_nifti, write_nifti
from segcrf.io.formats.pictures import EIGHT_BIT_FORMATS, read_picture, write_png, write_with_pillow
from segcrf.io.formats.scans import ITK_FORMATS, read_dicom, read_itk, write_itk
from segcrf.io.outputs.atomic import PathLike, replacing
from segcrf.io.raster import Raster, full_scale

TIFF_SUFFIXES = (".tif", ".tiff")
SCAN_SUFFIXES = (*NIFTI_SUFFIXES, ".nrrd", ".mha")
_TIFF_MAGIC = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_JPEG2000_MAGIC = (b"\0\0\0\x0cjP  ", b"\xff\x4f\xff\x51")  # a container, or a bare codestream
_HEAD_BYTES = 1 << 16
_ALPHA_ROWS, _FEW_LEVELS = 16, 8
_SCREEN_DPI = (72, 96)  # what cameras and editors write when nobody chose

_POSITION, _AFFINE, _SIZE, _TIME = (
    "position on the map",
    "position in the scanner",
    "pixel size",
    "time axis",
)
_NODATA, _MASK, _PROFILE, _DPI = "no-data value", "no-data mask", "colour profile", "dpi"
_TABLE = "colour table"
# What each format can hold of an input's meaning.
_HOLDS = {
    **dict.fromkeys(
        TIFF_SUFFIXES, (_POSITION, _SIZE, _TIME, _NODATA, _MASK, _PROFILE, _DPI, _TABLE)
    ),
    **dict.fromkeys(SCAN_SUFFIXES, (_AFFINE, _SIZE, _TIME)),
    **dict.fromkeys((".jpg", ".jpeg"), (_PROFILE, _DPI)),
    ".png": (_NODATA, _PROFILE, _DPI),
    ".webp": (_PROFILE,),
    ".bmp": (_DPI,),
    ".zarr": (_POSITION, _SIZE, _TIME, _NODATA),
}


def suffix_of(path: PathLike) -> str:
    """Return a file's extension in lower case, with both parts of ``.nii.gz``."""
    return ".nii.gz" if str(path).lower().endswith(".nii.gz") else Path(path).suffix.lower()


def read_raster(file: Path) -> Raster:
    """Decode a file. Call it within `reading`."""
    return checked(loaded(open_stored(file)))


def checked(raster: Raster) -> Raster:
    return replace(raster, samples=real_array(raster.samples, "its content"))


def open_stored(file: Path) -> Raster:
    """Open a file, by its first bytes where they can tell. The samples may be a `FileArray`."""
    if is_zarr(file):
        require_extra("dask", "Zarr", "zarr")
        from segcrf.io.formats.zarr_files import open_zarr

        return open_zarr(file)
    if file.is_dir() or is_dicom(file):
        return read_dicom(file)
    with file.open("rb") as stream:
        head = stream.read(_HEAD_BYTES)
    if head.startswith(b"\x93NUM"):
        return Raster(open_npy(file), "auto")
    if head.startswith(b"PK\3\4"):
        return Raster(_only_array(read_npz(file)), "auto")
    if head.startswith(_TIFF_MAGIC):
        from segcrf.io.formats.tiff import open_tiff

        return _with_true_alpha(open_tiff(file))
    if head.startswith(_JPEG2000_MAGIC):
        return _with_true_alpha(open_jpeg2000(file))
    if suffix_of(file) in ITK_FORMATS:
        return read_itk(file)
    return read_nifti(file) if suffix_of(file) in NIFTI_SUFFIXES else read_picture(file, head)


def _with_true_alpha(raster: Raster) -> Raster:
    """Take as data a band, such as infrared, that its writer marked as alpha for being the fourth.

    Real opacity is full at most of the pixels that show, or has few levels.
    """
    if raster.alpha is None or raster.is_premultiplied or not isinstance(raster.channel_axis, int):
        return raster
    box = [slice(length // 2, length // 2 + 1) for length in raster.samples.shape]
    rows, columns = map(raster.axes.index, "YX")
    box[raster.channel_axis] = slice(raster.alpha, raster.alpha + 1)
    box[columns], height = slice(0, raster.samples.shape[columns]), raster.samples.shape[rows]
    lines = []
    for row in range(height // (2 * _ALPHA_ROWS), height, max(1, height // _ALPHA_ROWS)):
        box[rows] = slice(row, row + 1)
        lines.append(raster.samples[tuple(box)])
    alpha = np.concatenate(lines, axis=None)
    # A map has a clear collar and saturated clouds, but no soft cut-out or brush.
    shown, least = (alpha[alpha != 0], 0.5) if raster.placement.geo_tags else (alpha, 0.9)
    partial = shown[(shown != 0) & (shown != full_scale(alpha.dtype))]
    is_data = partial.size > least * shown.size and len(np.unique(partial)) > _FEW_LEVELS
    return replace(raster, alpha=None) if is_data else raster


def _only_array(arrays: dict[str, np.ndarray]) -> np.ndarray:
    """Return the one array that can be an image, among others such as class names."""
    names = [name for name, array in arrays.items() if array.ndim >= 2]
    if len(names) != 1:
        raise InputError(
            f"it must hold one array of two or more axes, but holds {len(names)} "
            f"({', '.join(names or arrays)}): save the one to use by itself"
        )
    return arrays[names[0]]


def write_raster(path: PathLike, raster: Raster) -> None:
    """Write a raster, whole or not at all, in the format that `path` names. It must fit."""
    suffix = suffix_of(path)
    warn_of_losses(path, raster)
    with replacing(path) as draft:
        if suffix in TIFF_SUFFIXES:
            from segcrf.io.formats.tiff_writing import write_tiff

            write_tiff(draft, raster)
        elif suffix in NIFTI_SUFFIXES:
            write_nifti(draft, raster, is_compressed=suffix.endswith(".gz"))
        elif suffix in SCAN_SUFFIXES:
            write_itk(draft, raster)
        elif suffix in EIGHT_BIT_FORMATS:
            write_with_pillow(draft, raster)
        elif suffix == ".png":
            write_png(draft, raster)
        else:
            with draft.open("wb") as stream:
                np.save(stream, raster.samples)


def warn_of_losses(path: PathLike, raster: Raster) -> None:
    """Name what a raster says that the format of `path` has no place for."""
    placement = raster.placement
    has_size = placement.is_calibrated and placement.unit and not placement.geo_tags
    said = {
        _POSITION: placement.geo_tags,
        _AFFINE: placement.affine,
        _SIZE: has_size,
        _TIME: placement.is_time_lapse,
        _NODATA: raster.nodata is not None and not math.isnan(raster.nodata),
        _MASK: raster.valid is not None,
        _PROFILE: placement.display.profile,
        _TABLE: placement.display.colormap,
        _DPI: placement.dpi and not has_size and round(placement.dpi[0]) not in _SCREEN_DPI,
    }
    # A profile is for grey, RGB or inks, and a mask band for a flat image.
    unfit = {_PROFILE: raster.profile is None, _MASK: raster.is_stack}
    held = [name for name in _HOLDS.get(suffix_of(path), ()) if not unfit.get(name)]
    if lost := [name for name, is_said in said.items() if is_said and name not in held]:
        warn(f"{Path(path).name} can't hold its input's {' or '.join(lost)}")
