"""The pictures that the page shows, as files in memory."""

import imagecodecs
import numpy as np

from segcrf.editor.session import Answer
from segcrf.io.image_file import ImageFile, grid_shape
from segcrf.render.stage import Stage
from segcrf.tasks.matting.cutout import cutout

# Twice a thumbnail's width on the page, for dense screens.
_THUMBNAIL_SIDE = 192


def photo_png(image: ImageFile) -> bytes:
    """Return the image as a viewer shows it, pixel for pixel."""
    return _png(_shown(image))


def thumbnail_jpeg(image: ImageFile) -> bytes:
    return bytes(imagecodecs.jpeg8_encode(_shown(image, _THUMBNAIL_SIDE), level=85))


def cutout_png(image: ImageFile, answer: Answer) -> bytes:
    """Return what a save would cut out, in the colours of `photo_png`."""
    return _png(cutout(_shown(image), answer.stack.kept() != 0))


def _shown(image: ImageFile, side: int | None = None) -> np.ndarray:
    shape, axis = grid_shape(image), image.channel_axis
    return Stage(image.pixels, shape, mask=image.mask, channel_axis=axis, side=side).photo()


def _png(picture: np.ndarray) -> bytes:
    # Within one machine, compressing takes longer than sending.
    return bytes(imagecodecs.png_encode(picture, level=0, filter=imagecodecs.PNG.FILTER.NONE))
