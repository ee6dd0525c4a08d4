"""Which DICOM files make up one image. Any of them stands for its series, as does their folder."""

import os
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

from segcrf.base.errors import require_extra

_SUFFIXES = (".dcm", ".dicom", ".ima")
_MAGIC_AT = 128
_ROWS_TAGS = (b"\x28\0\x10\0", b"\0\x28\0\x10")  # in either byte order; only images have it
_SERIES_UID, _SERIES_NUMBER, _MODALITY = "0020|000e", "0020|0011", "0008|0060"
POSITION = "0020|0032"


class Series(NamedTuple):
    """The files of one image, in the order of their names, and what to call it."""

    files: tuple[Path, ...]
    stem: str


def itk() -> Any:
    """Return SimpleITK, which won't print remarks of its own."""
    require_extra("medical", "reading DICOM, NRRD or MetaImage", "SimpleITK")
    import SimpleITK

    SimpleITK.ProcessObject.SetGlobalWarningDisplay(False)
    return SimpleITK


def header_of(file: Path, kind: str = "GDCMImageIO") -> Any:
    """Return SimpleITK's reader of a file, which has read all but the pixels."""
    reader = itk().ImageFileReader()
    reader.SetImageIO(kind)
    reader.SetFileName(str(file))
    reader.ReadImageInformation()
    return reader


def tag_of(header: Any, key: str) -> str:
    return header.GetMetaData(key).strip() if header.HasMetaDataKey(key) else ""


def is_dicom(path: Path) -> bool:
    """Scanners name their files by numbers, with no extension or with a number for one."""
    if path.suffix.lower() in _SUFFIXES:
        return os.path.isfile(path)
    if not path.suffix[1:2].isalpha() and path.name != "DICOMDIR" and os.path.isfile(path):
        with suppress(OSError), path.open("rb") as stream:
            return stream.read(_MAGIC_AT + 4)[_MAGIC_AT:] == b"DICM"
    return False


def series_of(file: Path) -> Series | None:
    """Return the series of a DICOM image; None for any other file, such as a report."""
    return series_in(file.parent).get(file.name) if is_dicom(file) else None


def series_in(folder: Path) -> Mapping[str, Series]:
    """Return the series of each DICOM image in a folder, by its file's name."""
    try:
        return _series_in(Path(os.path.abspath(folder)), folder.stat().st_mtime_ns)
    except OSError:
        return {}


@lru_cache(256)
def _series_in(folder: Path, _changed: int) -> dict[str, Series]:
    groups = defaultdict(list)
    for file in sorted(folder.glob("[!.]*")):
        if is_dicom(file) and (key := _key(file)):
            groups[key].append(file)
    found: dict[str, Series] = {}
    for (number, *_), files in groups.items():
        stem = folder.name if len(groups) == 1 else f"{folder.name}_{number}"
        if len(files) == 1:
            stem = files[0].stem if files[0].suffix.lower() in _SUFFIXES else files[0].name
        found |= dict.fromkeys((file.name for file in files), Series(tuple(files), stem))
    return found


def _key(file: Path) -> tuple[object, ...]:
    """Return the number of a file's series and whatever else its slices share, if it is one."""
    if not find_spec("SimpleITK"):
        return (1,)  # one input, which fails with the way to install it
    try:
        header = header_of(file)
    except RuntimeError:  # a damaged image is an input by itself, to fail by its name
        is_image = any(map(file.read_bytes().__contains__, _ROWS_TAGS))
        return (1, file) if is_image else ()
    is_slice = tag_of(header, POSITION) or tag_of(header, _MODALITY) in ("CT", "MR", "PT")
    if not is_slice or header.GetSize()[2] > 1:  # an X-ray, or a file of many frames
        return 1, file
    number = tag_of(header, _SERIES_NUMBER)
    # A series may also hold a scout view, in another plane.
    plane = header.GetSize(), *(round(cosine, 2) for cosine in header.GetDirection())
    return int(number) if number.isdecimal() else 1, tag_of(header, _SERIES_UID), plane
