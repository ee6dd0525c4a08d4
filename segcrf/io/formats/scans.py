"""DICOM, NRRD and MetaImage, by SimpleITK. Only pixels and geometry are taken: no patient's tag."""

import errno
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from segcrf.base.errors import InputError
from segcrf.io.dicom_series import POSITION, header_of, itk, series_in, series_of, tag_of
from segcrf.io.formats.reading import require_countable, require_room
from segcrf.io.placement import Placement, Timing, scanned
from segcrf.io.raster import Raster
from segcrf.io.units import MICRONS

ITK_FORMATS = {
    **dict.fromkeys((".nrrd", ".nhdr"), "NrrdImageIO"),
    **dict.fromkeys((".mha", ".mhd"), "MetaImageIO"),
}
_HEADER_BYTES = 1 << 16
# ITK reports a size of 1, and no unit, where these lines are missing.
_SIZES = re.compile(rb"^(?:space directions:|spacings:|Element(?:Spacing|Size) *=)(.*)", re.M)
_UNITS = re.compile(rb"^(?:space )?units:(.*)", re.M)
_NO_UNIT = "pixel"  # as Fiji calls it
_PIXEL_SIZES, _SLICE_DISTANCE = ("0028|0030", "0018|1164"), "0018|0088"
_INSTANCE, _CLASS, _FRAME_TIME = "0020|0013", "0008|0016", "0018|1063"
_TIMES = ("0020|0100", "0018|1060", "0008|0032")
_ENHANCED = re.compile(r"1\.2\.840\.10008\.5\.1\.4\.1\.1\.(2\.\d|4\.\d|130)")  # CT, MR, PET
_BANDS, _BITS = "0028|0002", "0028|0100"
_SYNTAX = re.compile(rb"\x02\0\x10\0UI..([\d.]+)", re.DOTALL)  # SimpleITK doesn't give it
_RLE, _BIG_ENDIAN = b"1.2.840.10008.1.2.5", b"1.2.840.10008.1.2.2"
_SAME_PLACE = 1e-3  # mm
_MOST_MISPLACED = 0.1  # of the distance between slices


def read_itk(file: Path) -> Raster:
    """Decode an NRRD or MetaImage file. A fourth axis that isn't channels is time."""
    header = header_of(file, ITK_FORMATS[file.suffix.lower()])
    with file.open("rb") as stream:
        text = stream.read(_HEADER_BYTES).partition(b"\n\n")[0]
    sizes, named = _SIZES.search(text), _UNITS.search(text)
    units = re.findall(r'"([^"]+)"', named[1].decode(errors="replace")) if named else []
    known = 0 if sizes is None else len(re.findall(rb"\(.*?\)|\S*\d\S*", sizes[1]))
    samples, affine, axes = _samples(header), _affine(header), "TZYX"[-header.GetDimension() :]
    known = min(known, units.index(_NO_UNIT)) if _NO_UNIT in units else known
    if axes == "ZYX" and len(samples) == 1:  # one slice is a flat image
        samples, axes = samples[0], "YX"
    placement = scanned(axes, affine, units[0] if units else "mm", known)
    if header.GetImageIO() == "NrrdImageIO":
        placement = replace(placement, scan_suffix=".nrrd")
    axis = len(axes) if samples.ndim > len(axes) else None
    return Raster(samples, axis, nan_is_nodata=True, placement=placement)


def write_itk(file: Path, raster: Raster) -> None:
    """Write an NRRD or MetaImage file."""
    axis, samples, placement = raster.channel_axis, raster.samples, raster.placement
    samples = np.moveaxis(samples, axis, -1) if isinstance(axis, int) else samples
    if "Z" not in raster.axes and (placement.is_time_lapse or placement.is_off_plane):
        samples = np.expand_dims(samples, int(placement.is_time_lapse))
    image = itk().GetImageFromArray(samples, isVector=axis is not None)
    count, affine = image.GetDimension(), placement.voxel_to_scan("LPS")
    is_nrrd = file.suffix.lower() == ".nrrd"
    if not is_nrrd:  # MetaImage names no unit, and its readers take mm
        affine[:3] *= MICRONS.get(placement.unit or "", MICRONS["mm"]) / MICRONS["mm"]
    steps = np.eye(4)
    steps[:3, :3] = affine[:3, :3]
    sizes = np.linalg.norm(steps[:count, :count], axis=0)
    image.SetSpacing(sizes.tolist())
    image.SetDirection((steps[:count, :count] / sizes).ravel().tolist())
    image.SetOrigin([*affine[:3, 3], 0][:count])
    try:
        itk().WriteImage(image, str(file), useCompression=True, compressionLevel=1)
    except RuntimeError as error:  # as on a full disk
        raise OSError(errno.EIO, str(error).splitlines()[-1]) from error
    if is_nrrd and (units := _nrrd_units(placement, count)) != ["mm"] * count:
        header, _, data = file.read_bytes().partition(b"\n\n")
        line = "\nspace units: " + " ".join(f'"{each}"' for each in units) + "\n\n"
        file.write_bytes(header + line.encode() + data)


def _nrrd_units(placement: Placement, count: int) -> list[str]:
    """Return each axis's unit. ITK writes none, so that any size would pass for one in mm."""
    known = 2 if placement.spacing is None else count
    return [placement.unit or _NO_UNIT] * known + [_NO_UNIT] * (count - known)


def read_dicom(path: Path) -> Raster:
    """Decode the series of a file, or the only one of a folder, in its rescaled values."""
    if path.is_dir():
        firsts = sorted({each.files[0].name for each in series_in(path).values()})
        if len(firsts) > 1:
            raise InputError(
                f"it holds {len(firsts)} DICOM series: give a file of one ({', '.join(firsts[:9])})"
            )
        path /= firsts[0]
    series = series_of(path)
    headers = sorted(map(header_of, series.files if series else [path]), key=_instance)
    first, affine = headers[0], _affine(headers[0])
    require_room((len(headers), *first.GetSize()[::-1], first.GetNumberOfComponents()), 4)
    has_size = any(map(first.HasMetaDataKey, _PIXEL_SIZES)) or first.GetSpacing()[:2] != (1, 1)
    if len(headers) == 1:
        samples, interval = _samples(first), tag_of(first, _FRAME_TIME)
        timing = Timing(float(interval), "ms") if interval else None
        is_enhanced = bool(_ENHANCED.fullmatch(tag_of(first, _CLASS)))
        has_size |= is_enhanced
        has_depth = is_enhanced or first.GetSpacing()[2] != 1 or tag_of(first, _SLICE_DISTANCE)
        samples = samples[:, np.newaxis] if timing else samples[np.newaxis]
    else:
        order, step, origin = _arranged(headers)
        if step is None and not any(len({tag_of(h, key) for h in headers}) > 1 for key in _TIMES):
            order = order.T  # slices that don't say where they lie
        samples = np.concatenate([_samples(headers[index]) for index in order.flat])
        samples, timing = samples.reshape(*order.shape, *samples.shape[1:]), None
        has_depth, affine[:3, 3] = step is not None, origin
        affine[:3, 2] = affine[:3, 2] if step is None else step
    axes = "".join(axis for axis, count in zip("TZ", samples.shape, strict=False) if count > 1)
    samples = samples.squeeze(tuple(i for i in (0, 1) if samples.shape[i] == 1))
    known = 0 if not has_size else 3 if has_depth or "Z" not in axes else 2
    placement = scanned(f"{axes}YX", affine, "mm", known, timing)
    axis = samples.ndim - 1 if first.GetNumberOfComponents() > 1 else None
    return Raster(samples, axis, nan_is_nodata=True, placement=placement)


def _instance(header: Any) -> int:
    return int(number) if (number := tag_of(header, _INSTANCE)).isdecimal() else 0


def _arranged(headers: list[Any]) -> tuple[np.ndarray, np.ndarray | None, np.ndarray]:
    """Return the slices' indices by time and place, the step between places, and the first one.

    The step need not be square to the slices: a CT's gantry may be tilted.
    """
    places = np.array([header.GetOrigin() for header in headers])
    heights = places @ _affine(headers[0])[:3, 2] / headers[0].GetSpacing()[2]
    levels = np.sort(heights)
    levels = levels[np.diff(levels, prepend=-np.inf) > _SAME_PLACE]
    if len(levels) == 1 or not all(tag_of(header, POSITION) for header in headers):
        return np.arange(len(headers))[:, np.newaxis], None, places[0]
    numbers = np.searchsorted(levels, heights, "right") - 1
    if np.ptp(np.bincount(numbers)):
        raise InputError("some slices of its series are there more often than others")
    order = np.argsort(numbers, kind="stable").reshape(len(levels), -1).T
    start, end = places[order[0, [0, -1]]]
    step = (end - start) / (len(levels) - 1)
    misplaced = np.linalg.norm(places - start - numbers[:, np.newaxis] * step, axis=1)
    if misplaced.max() > _MOST_MISPLACED * np.linalg.norm(step):
        gaps = np.diff(levels)
        after = Path(headers[order[0, gaps.argmax()]].GetFileName()).name
        raise InputError(
            f"the slices of its series lie unevenly, {gaps.min():.3g} to {gaps.max():.3g} mm apart "
            f"(most after {after}): add the missing files, or resample it, as 3D Slicer can"
        )
    return order, step, start


def _samples(header: Any) -> np.ndarray:
    require_room((*header.GetSize()[::-1], header.GetNumberOfComponents()), 4)
    require_countable(header.GetSize())
    _refuse_misread(header)
    samples = itk().GetArrayFromImage(header.Execute())
    if header.GetImageIO() != "GDCMImageIO" or samples.itemsize < 4:
        return samples
    # Rescaling widens DICOM's 16 bits more than they need.
    narrow = samples.astype(np.float32 if samples.dtype.kind == "f" else np.int16)
    return narrow if samples.dtype.kind == "f" or (narrow == samples).all() else samples


def _refuse_misread(header: Any) -> None:
    """Refuse the kinds of DICOM whose bytes SimpleITK puts in the wrong order, with no error."""
    bands, bits = (int(tag_of(header, key) or 1) for key in (_BANDS, _BITS))
    file = Path(header.GetFileName())
    for syntax, kind, is_wide in (
        (_RLE, "colour with RLE compression", bands > 1 and bits > 8),
        (_BIG_ENDIAN, "big-endian", bits > 16),
    ):
        if is_wide and _SYNTAX.findall(file.read_bytes()[:_HEADER_BYTES])[:1] == [syntax]:
            raise InputError(
                f"{file.name} is {bits}-bit {kind}, which SimpleITK decodes to wrong values: "
                "convert it to uncompressed little-endian DICOM"
            )


def _affine(header: Any) -> np.ndarray:
    """Return the matrix from a voxel's (i, j, k, 1) to its middle."""
    count, affine = header.GetDimension(), np.eye(4)
    steps, space = np.reshape(header.GetDirection(), (count, count)), slice(min(count, 3))
    affine[space, space] = (steps * header.GetSpacing())[space, space]
    affine[space, 3] = header.GetOrigin()[space]
    return affine
