"""Labels shown on their image."""

import numpy as np
from numpy.typing import ArrayLike

from segcrf.base.checks import ChannelAxis, integer_array, real_array
from segcrf.io.image_file import ImageFile
from segcrf.io.palette import Colors
from segcrf.render.slices import inside_object
from segcrf.render.stage import Stage


def overlay(
    image: ArrayLike,
    labels: ArrayLike,
    *,
    colors: Colors | None = None,
    mask: ArrayLike | None = None,
    channel_axis: ChannelAxis = "auto",
    spacing: ArrayLike | None = None,
    like: ImageFile | None = None,
) -> np.ndarray:
    """Draw labels on their image, as tinted regions with outlines.

    Parameters
    ----------
    image : array_like
        An image or a volume of any depth. Grey volumes and deep data are stretched to be visible.
    labels : array_like of int
        One label a pixel. Label 0, the background, is dimmed.
    colors : mapping of int to (red, green, blue), optional
        Colours from 0 to 255 for some or all labels. The others take the default palette, which
        colour-blind readers can tell apart.
    mask : array_like of bool, optional
        Pixels where it is False are drawn as grey chequers.
    channel_axis : int, None or "auto"
        The axis of `image` that holds its channels. "auto" is the last, if `labels` lacks it.
    spacing : sequence of float, optional
        The voxel size along each axis, which gives the slices of a volume their proportions.
    like : ImageFile, optional
        The image's file. It gives the spacing, and turns the slices of a scan upright.

    Returns
    -------
    ndarray of uint8, shape (height, width, 3)
        An RGB picture of the image's size; for a volume, three slices through its objects.

    See Also
    --------
    before_after : the labels beside those that no smoothing would give.

    Examples
    --------
    >>> import numpy as np, segcrf
    >>> segcrf.overlay(np.zeros((4, 6)), np.eye(4, 6, dtype=int)).shape
    (4, 6, 3)
    """
    ids = integer_array(labels, "labels")
    stage = Stage(
        real_array(image, "image"),
        ids.shape,
        colors=colors,
        mask=mask,
        channel_axis=channel_axis,
        spacing=spacing,
        captioned=False,
        through=inside_object(ids),
        like=like,
    )
    return stage.overlay(ids)
