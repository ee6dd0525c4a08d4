"""The pictures that the page shows, as files in memory."""

import io

import numpy as np
from PIL import Image

from segcrf.editor.session import Answer
from segcrf.io.image_file import ImageFile, grid_shape, placement_of
from segcrf.render.stage import Stage
from segcrf.tasks.matting.cutout import cutout

# Twice a thumbnail's width on the page, for dense screens.
_THUMBNAIL_SIDE = 192


def photo_png(image: ImageFile) -> bytes:
    """Return the image as a viewer shows it, pixel for pixel."""
    return _encoded(_shown(image), image, "png")


def thumbnail_jpeg(image: ImageFile) -> bytes:
    return _encoded(_shown(image, _THUMBNAIL_SIDE), image, "jpeg")


def cutout_png(image: ImageFile, answer: Answer) -> bytes:
    """Return what a save would cut out, in the colours of `photo_png`."""
    return _encoded(cutout(_shown(image), answer.stack.kept()), image, "png")


def _shown(image: ImageFile, side: int | None = None) -> np.ndarray:
    shape, axis = grid_shape(image), image.channel_axis
    return Stage(image.pixels, shape, mask=image.mask, channel_axis=axis, side=side).photo()


def _encoded(picture: np.ndarray, like: ImageFile, kind: str) -> bytes:
    profile, file = placement_of(like).display.profile_for(3), io.BytesIO()
    # Within one machine, compressing takes longer than sending.
    Image.fromarray(picture).save(file, kind, icc_profile=profile, compress_level=0, quality=85)
    return file.getvalue()
