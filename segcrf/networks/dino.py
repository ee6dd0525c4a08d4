"""DINOv2 (Oquab et al. 2024): features of a picture's patches, which say what each is part of."""

from typing import NamedTuple

import numpy as np

from segcrf.base.checks import frozen
from segcrf.base.windows import Shape
from segcrf.networks.fetching import Checkpoint
from segcrf.networks.running import inference, keeping_last, network_input, on_device

DINO = Checkpoint(
    "facebook/dinov2-small", "ed25f3a31f01632728cabb09d1542f84ab7b0056", "Dinov2Model", ("dinov2",)
)
PATCH_SIDE = 14
WIDTH = 384  # features of a patch, in each layer


class Features(NamedTuple):
    """Float32 features of each patch, ``(*grid, count)``, and of the `whole` picture."""

    patches: np.ndarray
    whole: np.ndarray


@keeping_last(8)  # of about 2 MB for each layer
def dino_features(picture: np.ndarray, grid: Shape, layers: tuple[int, ...] = (12,)) -> Features:
    """Return `WIDTH` features from each layer, for 8-bit RGB stretched over a `grid` of patches.

    `layers` count from 1 to 12: early ones tell of texture, and late ones of meaning. The network
    was trained on grids of up to 37 by 37.
    """
    model = on_device(DINO)
    import torch

    pixels = network_input(picture, (grid[0] * PATCH_SIDE, grid[1] * PATCH_SIDE), model)
    with inference(model):
        states = model(pixel_values=pixels, output_hidden_states=True).hidden_states
        tokens = torch.cat([model.layernorm(states[layer][0]) for layer in layers], dim=1)
    values = frozen(tokens.float().cpu().numpy())
    return Features(values[1:].reshape(*grid, -1), values[0])
