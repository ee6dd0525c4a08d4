"""The keyword `network`: what it may be, what it can work on, and encoding ahead of the hints."""

import os
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from segcrf.base.checks import ChannelAxis
from segcrf.base.errors import InputError, keyword
from segcrf.base.scene import Image
from segcrf.networks.fetching import require_network
from segcrf.networks.sam import SAM, encoded
from segcrf.problem.strategy import checked_scene

# Each takes several runs of the network's decoder.
_MOST_CLASSES = 32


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
        encoded(scene, name)
