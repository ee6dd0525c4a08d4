"""How close an image is to a clean reference."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from segcrf.base.checks import (
    ChannelAxis,
    channels_last,
    real_array,
    require_same_units,
    require_shape,
)
from segcrf.base.errors import InputError

_SSIM_WINDOW = 7  # scikit-image's default


class Fidelity(NamedTuple):
    """PSNR in dB, which is inf for equal images, and SSIM, which is None for tiny ones."""

    psnr: float
    ssim: float | None


def fidelity(
    image: ArrayLike, reference: ArrayLike, channel_axis: ChannelAxis = "auto"
) -> Fidelity:
    """Score `image` against `reference`, which has the same shape and units.

    The peak is the range of an 8- or 16-bit dtype, and otherwise that of the reference's values.
    """
    from skimage.metrics import structural_similarity

    given, clean = real_array(image, "image"), real_array(reference, "reference")
    require_shape(clean, given.shape, "reference", "the image")
    if not np.isfinite(clean).all():
        raise InputError("reference holds NaN or infinite values: give a complete, clean image")
    require_same_units(clean, given, "reference", "the image")
    ours, theirs = (channels_last(part, channel_axis).astype(np.float64) for part in (given, clean))
    if clean.dtype.kind in "iu" and clean.dtype.itemsize <= 2:
        peak = 256.0**clean.dtype.itemsize - 1
    else:
        peak = float(np.ptp(theirs)) or 1.0
    error = float(np.mean(np.square((ours - theirs) / peak)))
    psnr = -10 * math.log10(error) if error else math.inf
    if min(ours.shape[:-1]) < _SSIM_WINDOW:
        return Fidelity(psnr, None)
    ssim = structural_similarity(ours, theirs, data_range=peak, channel_axis=-1)
    return Fidelity(psnr, float(ssim))
