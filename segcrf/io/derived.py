"""What is made of an image, on its way back to a file that means what the input meant."""

from dataclasses import replace

import numpy as np

from segcrf.io.display import Display
from segcrf.io.formats.choice import TIFF_SUFFIXES
from segcrf.io.image_file import ImageFile, channels_of, placement_of, voids_of
from segcrf.io.placement import Placement
from segcrf.io.raster import Raster, with_depth


def as_raster(image: ImageFile, suffix: str, axis: int | None = None) -> Raster:
    """Undo `as_image`, for the format of `suffix`, with the channels at `axis` or else last."""
    samples, placement = channels_of(image), placement_of(image)
    if samples.dtype == bool and suffix not in (".npy", ".zarr"):
        samples = samples * np.uint8(255)
    if suffix not in TIFF_SUFFIXES:
        shown = Display(placement.display.profile, colormap=placement.display.colormap)
        placement = replace(placement, display=shown)  # the writer warns of what it can't hold
    if (pivot := placement.display.pivot) is not None:
        samples = (pivot - samples).astype(samples.dtype)
    alpha_index = None
    if image._alpha is not None:
        alpha_index = samples.shape[-1] if image._alpha_index is None else image._alpha_index
        samples = np.insert(samples, alpha_index, with_depth(image._alpha, samples.dtype), axis=-1)
    if samples.shape[-1] == 1 and axis is None:
        samples = samples[..., 0]
    else:
        axis = samples.ndim - 1 if axis is None else axis % samples.ndim
        samples = np.moveaxis(samples, -1, axis)
    # A palette's no-data value is an index, which says nothing of colours.
    has_index = image._palette is not None and image._nodata is not None
    return Raster(
        samples,
        axis,
        alpha=alpha_index,
        nodata=None if has_index else image._nodata,
        valid=~voids_of(image) if image._has_mask_band or has_index else None,
        placement=placement,
    )


def with_pixels(image: ImageFile, pixels: np.ndarray) -> ImageFile:
    """Return `image` with new pixels, which have no data exactly where the old ones had none."""
    pixels = pixels.reshape(image.pixels.shape)
    if not np.can_cast(image.pixels.dtype, pixels.dtype):
        # The old values don't fit, and a display of them says nothing of the new ones.
        is_marked = image._voids is not None and image._alpha is None
        placement = _as_shown(image._placement)
        return replace(
            image, pixels=pixels, _nodata=None, _has_mask_band=is_marked, _placement=placement
        )
    if image._nodata is not None and image._palette is None:
        with np.errstate(over="ignore"):  # a value beyond the dtype's range matches nothing
            pixels = _kept_off(image._nodata, pixels, image.pixels)
    if image._voids is not None:
        voids = image._voids if image.channel_axis is None else image._voids[..., np.newaxis]
        pixels = np.where(voids, image.pixels, pixels)
    return replace(image, pixels=pixels)


def _kept_off(nodata: float, pixels: np.ndarray, old: np.ndarray) -> np.ndarray:
    """Move each value that has become `nodata` one step back towards its `old` one."""
    hit = (pixels == nodata) & (old != nodata)
    if not hit.any():
        return pixels
    pixels = pixels.copy()
    if pixels.dtype.kind == "f":
        pixels[hit] = np.nextafter(pixels[hit], old[hit])
    else:
        pixels[hit] = np.where(old[hit] > nodata, nodata + 1, nodata - 1)
    return pixels


def limit_alpha(cut: np.ndarray, image: ImageFile) -> None:
    """Make colours with alpha last no more opaque than `image`, in place."""
    cut[voids_of(image)] = 0
    if image._alpha is not None:
        np.minimum(cut[..., -1], with_depth(image._alpha, cut.dtype), out=cut[..., -1])


def as_cutout(cut: np.ndarray, placement: Placement, has_alpha: bool = True) -> ImageFile:
    """Return colours, with any alpha last, as an image that has this place and profile."""
    colors, alpha = (cut[..., :-1], cut[..., -1]) if has_alpha else (cut, None)
    shown = _as_shown(placement)
    return ImageFile(colors, -1, None, shown.spacing, _alpha=alpha, _placement=shown)


def as_page(ink: np.ndarray, image: ImageFile) -> ImageFile:
    """Return a mask of ink as black on white, with the size and resolution of the scan `image`."""
    placement = replace(image._placement, display=Display())
    page = np.where(ink, np.uint8(0), np.uint8(255))
    return ImageFile(page, None, spacing=image.spacing, _placement=placement)


def _as_shown(placement: Placement) -> Placement:
    """Return `placement` for pixels that are stored as they are shown, with black the least."""
    return replace(placement, display=Display(placement.display.profile))
