"""PNG, JPEG and the other formats of everyday pictures."""

import logging
import threading
from pathlib import Path

import imagecodecs
import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from segcrf.base.errors import InputError, warn
from segcrf.io.raster import Raster, upright
from segcrf.io.reading import require_countable, require_room

# Pillow knows more formats, but some of them it decodes by running another program.
_FORMATS = ("PNG", "JPEG", "WEBP", "GIF", "BMP", "PPM", "JPEG2000", "AVIF", "TGA")
_LOSSY_FORMATS = ("JPEG", "MPO", "WEBP", "AVIF")
_OPENING = threading.Lock()

# libpng remarks on valid files, such as every interlaced one; with no handler Python prints that.
logging.getLogger("imagecodecs").addHandler(logging.NullHandler())


def read_picture(file: Path) -> Raster:
    """Decode a picture at its full depth, and turn it upright."""
    with _opened(file) as picture:
        require_room((picture.height, picture.width, len(picture.getbands())), 2)
        require_countable(picture.size)
        # Phones store depth and gain maps as further frames of a JPEG.
        if picture.format != "MPO" and getattr(picture, "is_animated", False):
            warn(f"{file} is an animation: only its first frame is used")
        # The PNG plugin's own getexif decodes all the pixels first.
        orientation = Image.Image.getexif(picture).get(ExifTags.Base.Orientation, 1)
        samples = upright(_samples(picture, file), orientation)
        return Raster(
            samples,
            channel_axis=2 if samples.ndim == 3 else None,
            has_alpha=samples.ndim == 3 and samples.shape[2] in (2, 4),
            palette=_palette(picture) if picture.mode == "P" else None,
            is_lossy=picture.format in _LOSSY_FORMATS,
        )


def _opened(file: Path) -> Image.Image:
    """Read the header. Pillow's own limit, below 100 megapixels, is lifted for just that long."""
    with _OPENING:
        limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
        try:
            return Image.open(file, formats=_FORMATS)
        except UnidentifiedImageError:
            raise InputError(
                "not an image, or one in a format that can't be read: use PNG, JPEG, TIFF or .npy"
            ) from None
        finally:
            Image.MAX_IMAGE_PIXELS = limit


def _samples(picture: Image.Image, file: Path) -> np.ndarray:
    if picture.mode in ("P", "F"):
        return np.array(picture)
    if picture.mode == "CMYK":
        return np.array(picture.convert("RGB"))
    # Pillow would cut the colours of the next three formats to 8 bits.
    if picture.format == "PNG":
        return imagecodecs.png_decode(file.read_bytes())
    if picture.format == "JPEG2000":
        return imagecodecs.jpeg2k_decode(file.read_bytes())
    if picture.format == "PPM":
        return _netpbm_samples(file)
    return np.array(picture.convert("L") if picture.mode == "1" else picture)


def _netpbm_samples(file: Path) -> np.ndarray:
    import cv2

    samples = cv2.imdecode(np.fromfile(file, np.uint8), cv2.IMREAD_UNCHANGED)
    if samples is None:
        raise InputError("damaged or cut short")
    return samples[..., ::-1] if samples.ndim == 3 else samples


def _palette(picture: Image.Image) -> np.ndarray:
    """Return the colour and opacity of all 256 indices."""
    swatches = picture.crop((0, 0, 256, 1))
    swatches.putdata(range(256))
    return np.array(swatches.convert("RGBA"))[0]
