"""The keyword `network`: what it may be, what it can work on, and what the networks see."""

import math
import os
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from segcrf.base.checks import ChannelAxis
from segcrf.base.errors import InputError, keyword
from segcrf.base.scene import Image
from segcrf.base.windows import Window, whole
from segcrf.costs.cues.patches import Patches
from segcrf.networks.fetching import require_network
from segcrf.networks.running import picture_of
from segcrf.networks.sam import MOST_SIDE, SAM, Encoding, encode
from segcrf.problem.strategy import checked_scene
from segcrf.tasks.segmenting.survey import Survey

# Each takes several runs of the network's decoder.
_MOST_CLASSES = 32
_LEAST_VIEW = 256  # pixels: SAM's masks have this many cells


def network_name(network: Any) -> str | None:
    """Return the hub's name or the folder that the keyword stands for; None if it is off."""
    if network is None or (isinstance(network, bool | np.bool_) and not network):
        return None
    name = SAM.name if isinstance(network, bool | np.bool_) else network
    if not isinstance(name, str | os.PathLike) or not name:
        raise InputError(
            f"{keyword('network')} must be True, a model's name or a folder; got {network!r}"
        )
    require_network()
    return os.fspath(name)


def require_fit_for_network(image: Image, classes: int = 2) -> None:
    if len(image.shape) != 2:
        raise InputError(
            f"{keyword('network')} works on pictures, but the image has {len(image.shape)} axes: "
            "leave it out"
        )
    if classes > _MOST_CLASSES:
        raise InputError(
            f"scribbles mark {classes} classes, and the limit with {keyword('network')} is "
            f"{_MOST_CLASSES}: leave it out, or mark fewer"
        )


def encode_ahead(
    image: ArrayLike,
    network: Any = True,
    *,
    mask: ArrayLike | None = None,
    channel_axis: ChannelAxis = "auto",
) -> None:
    """Run the encoder now, so that `segment` with the same arguments doesn't wait for it."""
    if name := network_name(network):
        scene = checked_scene(image, channel_axis, mask, None)
        require_fit_for_network(scene)
        encoded(scene, scene.window, name)


def view_of(survey: Survey) -> Window:
    """Return what the networks see: the image, or a square round a small object.

    Its size and place go in coarse steps, so that most further hints need no new encoding.
    """
    side = max(_LEAST_VIEW, 2 ** math.ceil(math.log2(2 * max(survey.shape))))
    if 2 * side >= max(survey.image.shape):
        return whole(survey.image.shape)
    step, sides = side // 4, zip(survey.window, survey.image.shape, strict=True)
    view = []
    for span, length in sides:
        start = min(step * round((span.start + span.stop - side) / 2 / step), length - side)
        view.append(slice(max(0, start), min(max(0, start) + side, length)))
    return tuple(view)


def encoded(image: Image, view: Window, name: str) -> tuple[Encoding, Patches]:
    """Run SAM's encoder and the backbone on a view, unless that was lately done."""
    picture = picture_of(image, MOST_SIDE, view)
    return encode(picture, name), Patches.of(picture)
