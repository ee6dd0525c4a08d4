"""What every pretrained network needs: a device, its input, and a cache of its last outputs."""

import hashlib
import os
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from functools import lru_cache, wraps
from typing import Any, TypeVar

import numpy as np

from segcrf.base.errors import InputError
from segcrf.base.scene import Image
from segcrf.base.windows import Shape, Window, whole
from segcrf.imaging.resample import shrunk_scene
from segcrf.networks.fetching import Checkpoint, first_line, load_network

Output = TypeVar("Output")

_MEAN, _DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)  # of ImageNet's photos
_OUTLIERS = 0.002  # the share of values at each end that don't count towards a picture's range
_one_at_a_time = threading.RLock()  # torch has threads of its own, and each run takes much memory


@lru_cache(maxsize=2)
def on_device(checkpoint: Checkpoint) -> Any:
    """Return a network on the device that SEGCRF_DEVICE names, or else on a GPU if there is one."""
    model = load_network(checkpoint).float()
    import torch

    if not (device := os.environ.get("SEGCRF_DEVICE")):
        has_gpu = torch.accelerator.is_available()
        return model.to(torch.accelerator.current_accelerator() if has_gpu else "cpu")
    try:
        return model.to(device)
    except (RuntimeError, AssertionError, ImportError) as error:  # each backend has its own
        raise InputError(
            f"SEGCRF_DEVICE is {device}, which torch can't use ({first_line(error)}): set it to "
            "a device such as cpu, cuda:1 or mps"
        ) from error


@contextmanager
def inference(model: Any) -> Iterator[None]:
    """Run in bfloat16 on a processor that has it, which is twice as fast; elsewhere it is slow."""
    import torch

    capabilities: dict = getattr(torch.cpu, "get_capabilities", dict)()  # older torch doesn't tell
    is_quicker = model.device.type == "cpu" and bool(capabilities.get("avx512_bf16"))
    with torch.inference_mode(), torch.autocast("cpu", torch.bfloat16, enabled=is_quicker):
        yield


def picture_of(image: Image, most_side: int, view: Window | None = None) -> np.ndarray:
    """Return 8-bit RGB with no side over `most_side`: the first three bands, or the first."""
    scene = image.overview(view or whole(image.shape))
    bands = rgb_bands(scene.pixels.shape[-1])
    is_photo = bands[-1] == 2 and scene.pixels.dtype == np.uint8
    if max(scene.shape) > most_side:
        scene = shrunk_scene(scene, tuple(min(length, most_side) for length in scene.shape))
    picture = scene.pixels[..., bands]
    if not is_photo:
        valid = scene.valid_pixels()
        some = valid[:: len(valid) // 50_000 | 1, bands].astype(np.float64)
        least, low, high, most = np.quantile(some, [0, _OUTLIERS, 1 - _OUTLIERS, 1])
        low, span = (low, high - low) if high > low else (least, most - least or 1.0)
        picture = (255 * (picture - low) / span).clip(0, 255)
        if scene.mask is not None:
            picture[~scene.mask] = 0
    return np.ascontiguousarray(picture if picture.dtype == np.uint8 else picture.round(), np.uint8)


def rgb_bands(channels: int) -> list[int]:
    return [0, 1, 2] if channels >= 3 else [0, 0, 0]


def network_input(picture: np.ndarray, shape: Shape, model: Any) -> Any:
    """Return 8-bit RGB as a standardised batch of one, stretched to `shape`."""
    import cv2
    import torch

    shrinks = picture.shape[0] > shape[0] and picture.shape[1] > shape[1]
    method = cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR
    resized = cv2.resize(picture.astype(np.float32) / 255, shape[::-1], interpolation=method)
    pixels = torch.tensor((resized - _MEAN) / _DEVIATION, dtype=torch.float32, device=model.device)
    return pixels.permute(2, 0, 1)[None]


def keeping_last(count: int) -> Callable[[Callable[..., Output]], Callable[..., Output]]:
    """Keep a network's outputs for the last pictures, which are known by their pixels.

    One network runs at a time, and an output that is kept never waits for that.
    """
    kept: OrderedDict[Hashable, Any] = OrderedDict()
    lookup = threading.Lock()

    def recalled(key: Hashable) -> Any:
        with lookup:
            if key in kept:
                kept.move_to_end(key)
            return kept.get(key)

    def decorate(run: Callable[..., Output]) -> Callable[..., Output]:
        @wraps(run)
        def cached(picture: np.ndarray, *arguments: Hashable, **keywords: Hashable) -> Output:
            digest = hashlib.sha256(np.ascontiguousarray(picture).data).digest()
            key = picture.shape, digest, arguments, *keywords.items()
            if (output := recalled(key)) is None:
                with _one_at_a_time:
                    if (output := recalled(key)) is None:
                        output = run(picture, *arguments, **keywords)
                    with lookup:
                        kept[key] = output
                        if len(kept) > count:
                            kept.popitem(last=False)
            return output

        return cached

    return decorate
