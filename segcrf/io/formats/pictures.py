"""PNG, JPEG and the other formats of everyday pictures."""

import io
import logging
import struct
import threading
import warnings
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
from PIL import ExifTags, Image, PngImagePlugin, UnidentifiedImageError

from segcrf.base.errors import InputError, warn
from segcrf.io.display import Display
from segcrf.io.folders import sidecars
from segcrf.io.formats.color_tags import profile_of
from segcrf.io.formats.file_arrays import loaded
from segcrf.io.formats.maps import with_map_metadata
from segcrf.io.formats.reading import require_countable, require_room
from segcrf.io.placement import Placement
from segcrf.io.raster import Raster, can_hold, full_scale, upright

# Pillow knows more formats, but some of them it decodes by running another program.
_FORMATS = ("PNG", "JPEG", "WEBP", "GIF", "BMP", "PPM", "AVIF", "TGA")
_LOSSY_FORMATS = ("JPEG", "MPO", "WEBP", "AVIF", "HEIF")
_UNKNOWN_TO_GDAL = ("AVIF", "HEIF", "TGA")
_CODED = ("PNG", "AVIF", "HEIF")
_HEIC_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx")
_OPENING = threading.Lock()
# Written by Pillow, at 8 bits, with the keywords that lose the least.
EIGHT_BIT_FORMATS: dict[str, dict[str, Any]] = {
    ".jpg": {"quality": 95, "subsampling": 0},
    ".jpeg": {"quality": 95, "subsampling": 0},
    ".webp": {"lossless": True, "exact": True},
    ".bmp": {},
}
# Higher levels, or trying each filter on each row, take much longer and save a few percent.
_PNG_LEVEL, _PNG_FILTER = 2, imagecodecs.PNG.FILTER.UP
_PNG_HEADER_BYTES = 33
_NODATA_KEY = "nodata"  # a PNG's text that tells its transparent colour from a clear ground
_INCHES_PER_METRE = 1 / 0.0254

# libpng remarks on valid files, such as every interlaced one; with no handler Python prints that.
logging.getLogger("imagecodecs").addHandler(logging.NullHandler())


def read_picture(file: Path, head: bytes) -> Raster:
    """Decode a picture, whose first bytes are `head`, at its full depth, and turn it upright."""
    with _lenient_pillow():
        picture = _opened(file, head)
        orientation = _orientation(picture)
    with picture:
        require_room((picture.height, picture.width, len(picture.getbands())), 2)
        require_countable(picture.size)
        # Phones store depth and gain maps as further frames of a photo.
        if picture.format not in ("MPO", "HEIF") and getattr(picture, "is_animated", False):
            warn(f"{file} is an animation: only its first frame is used")
        raster = _netpbm(picture, file) if picture.format == "PPM" else _decoded(picture, file)
        dpi = tuple(map(float, picture.info.get("dpi", (0, 0))))
        placement = Placement(
            dpi=(dpi[0], dpi[1]) if all(1 < each < 1e6 for each in dpi) else None,
            display=Display(profile_of(picture.info, head if picture.format in _CODED else b"")),
        )
        is_lossy = picture.format in _LOSSY_FORMATS
    raster = replace(raster, is_lossy=is_lossy, placement=placement)
    if picture.format not in _UNKNOWN_TO_GDAL and sidecars(file):
        raster = loaded(with_map_metadata(raster, file))
    return upright(raster, orientation)


@contextmanager
def _lenient_pillow() -> Iterator[None]:
    """Lift Pillow's limits on pixels and on a block of text, and mute its remarks on metadata."""
    with _OPENING, warnings.catch_warnings():
        warnings.filterwarnings("ignore", category=UserWarning, module=r"PIL\.")
        limits = Image.MAX_IMAGE_PIXELS, PngImagePlugin.MAX_TEXT_CHUNK
        Image.MAX_IMAGE_PIXELS, PngImagePlugin.MAX_TEXT_CHUNK = None, PngImagePlugin.MAX_TEXT_MEMORY
        try:
            yield
        finally:
            Image.MAX_IMAGE_PIXELS, PngImagePlugin.MAX_TEXT_CHUNK = limits


def _opened(file: Path, head: bytes) -> Image.Image:
    if head[4:8] == b"ftyp" and any(brand in head[8:40] for brand in _HEIC_BRANDS):
        if not find_spec("pi_heif"):
            raise InputError("HEIC needs pi-heif: run pip install pi-heif, or export it as JPEG")
        from pi_heif import HeifImageFile

        return HeifImageFile(file)
    try:
        return Image.open(file, formats=_FORMATS)
    except UnidentifiedImageError:
        raise InputError(
            "not an image, or one in a format that can't be read: use PNG, JPEG, TIFF or .npy"
        ) from None


def _orientation(picture: Image.Image) -> int:
    try:
        # The PNG plugin's own getexif decodes all the pixels first.
        return Image.Image.getexif(picture).get(ExifTags.Base.Orientation, 1)
    except (SyntaxError, ValueError, TypeError, OSError, struct.error):
        return 1  # viewers pass over a damaged EXIF block too


def _decoded(picture: Image.Image, file: Path) -> Raster:
    text = picture.info.get(_NODATA_KEY, "") if "transparency" in picture.info else ""
    nodata = int(text) if text.isdecimal() else None
    if picture.mode == "P":
        return Raster(np.array(picture), None, palette=_palette(picture), nodata=nodata)
    if picture.format == "PNG":  # Pillow would cut its colours to 8 bits
        samples = imagecodecs.png_decode(file.read_bytes())
        if nodata is not None:  # which says all that the alpha made of it would
            is_grey = samples.shape[2] == 2
            colors = samples[..., 0] if is_grey else samples[..., :3]
            return Raster(colors, None if is_grey else 2, nodata=nodata)
    else:
        grey = "LA" if picture.has_transparency_data else "L"
        mode = {"1": grey, "L": grey, "CMYK": "RGB", "RGBa": "RGBA"}.get(picture.mode, picture.mode)
        samples = np.array(picture if mode == picture.mode else picture.convert(mode))
    if samples.ndim == 2:
        return Raster(samples, None)
    return Raster(samples, 2, alpha={2: 1, 4: 3}.get(samples.shape[2]))


def _netpbm(picture: Any, file: Path) -> Raster:
    """Return the stored values, which are shown with the file's own maximum as white."""
    import cv2

    if picture.mode == "F":
        return Raster(np.array(picture), None)
    samples = cv2.imdecode(np.fromfile(file, np.uint8), cv2.IMREAD_UNCHANGED)  # keeps 16 bits
    if samples is None:
        raise InputError("damaged or cut short")
    raster = Raster(samples[..., ::-1], 2) if samples.ndim == 3 else Raster(samples, None)
    decoder, _, _, arguments = picture.tile[0]
    # OpenCV has already spread the values of an 8-bit file that is text.
    if decoder == "ppm" or (decoder == "ppm_plain" and samples.dtype == np.uint16):
        return replace(raster, to_shown=partial(_spread, white=arguments[-1]))
    return raster


def _spread(samples: np.ndarray, white: int) -> np.ndarray:
    shown = np.rint(np.linspace(0, full_scale(samples.dtype), white + 1)).astype(samples.dtype)
    return shown.take(samples, mode="clip")


def _palette(picture: Image.Image) -> np.ndarray:
    """Return the colour and opacity of all 256 indices."""
    swatches = picture.crop((0, 0, 256, 1))
    swatches.putdata(range(256))
    return np.array(swatches.convert("RGBA"))[0]


def write_png(file: Path, raster: Raster) -> None:
    """Write 8 or 16 bits. The no-data value becomes the transparent colour."""
    samples, nodata, dpi = raster.samples, raster.nodata, raster.placement.dpi
    is_keyed = nodata is not None and raster.alpha is None and can_hold(samples.dtype, nodata)
    key = int(nodata or 0) if is_keyed and raster.colors in (1, 3) else None
    if raster.palette is not None:
        picture = Image.fromarray(samples)
        picture.putpalette(raster.palette[:, :3].tobytes())
        text = PngImagePlugin.PngInfo()
        if key is not None:
            text.add_text(_NODATA_KEY, str(key))
        picture.save(
            file, "PNG", compress_level=_PNG_LEVEL, dpi=dpi, transparency=key, pnginfo=text
        )
        return
    # Pillow can't write 16-bit colour, and imagecodecs writes nothing but pixels.
    encoded = imagecodecs.png_encode(
        np.ascontiguousarray(samples), level=_PNG_LEVEL, filter=_PNG_FILTER
    )
    chunks = io.BytesIO()
    if profile := raster.placement.display.profile_for(raster.colors):
        PngImagePlugin.putchunk(chunks, b"iCCP", b"ICC profile\0\0", zlib.compress(profile))
    if dpi is not None:
        per_metre = (round(each * _INCHES_PER_METRE) for each in dpi)
        PngImagePlugin.putchunk(chunks, b"pHYs", struct.pack(">IIB", *per_metre, 1))
    if key is not None:
        PngImagePlugin.putchunk(chunks, b"tRNS", struct.pack(">H", key) * raster.colors)
        PngImagePlugin.putchunk(chunks, b"tEXt", f"{_NODATA_KEY}\0{key}".encode())
    file.write_bytes(encoded[:_PNG_HEADER_BYTES] + chunks.getvalue() + encoded[_PNG_HEADER_BYTES:])


def write_with_pillow(file: Path, raster: Raster) -> None:
    """Write one of the `EIGHT_BIT_FORMATS`."""
    known: dict[str, Any] = {"dpi": raster.placement.dpi, "icc_profile": raster.profile}
    options = EIGHT_BIT_FORMATS[file.suffix.lower()] | {k: v for k, v in known.items() if v}
    Image.fromarray(raster.samples).save(file, **options)
