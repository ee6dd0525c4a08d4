"""SAM 2 (Ravi et al. 2024): an image is encoded once, and then answers prompts with masks."""

import hashlib
import threading
from collections import OrderedDict
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np

from segcrf.base.checks import frozen
from segcrf.base.scene import Image
from segcrf.base.windows import Shape, whole
from segcrf.costs.appearance.colors import fit_color_space
from segcrf.imaging.resample import shrunk_scene
from segcrf.networks.fetching import load_network

_SIDE = 1024  # of the square to which every image is stretched
LOGITS_SIDE = 256
_MEAN, _DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)  # of the network's training photos
_KEPT = 4  # encodings of 17 MB each: the editor holds three images open
_KEPT_ANSWERS = 40  # of 1 MB each, for each encoding

_encodings: OrderedDict[tuple[str, Shape, bytes], "Encoding"] = OrderedDict()
_lookup, _encoder = threading.Lock(), threading.Lock()


class Prompt(NamedTuple):
    """Points ``(x, y, label)`` with labels 1 and 0, and a box ``(left, top, right, bottom)``.

    Places are in shares of the image's sides.
    """

    points: tuple[tuple[float, float, int], ...] = ()
    box: tuple[float, ...] | None = None


class Encoding:
    """An image as the network sees it. Its last answers are kept, as hints mostly grow by one."""

    def __init__(self, model: Any, features: list[Any]) -> None:
        self._answers = lru_cache(_KEPT_ANSWERS)(partial(_decode, model, features))

    def masks(
        self, prompt: Prompt, previous: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the logits ``(4, 256, 256)`` of masks over the whole image, and expected IoUs.

        The first is the answer to a clear prompt; the others read it as a part or as a whole.
        `previous` are the logits that the prompt corrects.
        """
        return self._answers(prompt, None if previous is None else previous.tobytes())


def encoded(image: Image, name: str) -> Encoding:
    """Return the encoding of a picture. The last few are kept, and known by their pixels.

    One image is encoded at a time, and one that is kept never waits for that.
    """
    picture = _picture(image)
    key = name, picture.shape, hashlib.sha256(picture.data).digest()
    if found := _recalled(key):
        return found
    with _encoder:
        found = _recalled(key) or _encode(_model(name), picture)
        with _lookup:
            _encodings[key] = found
            if len(_encodings) > _KEPT:
                _encodings.popitem(last=False)
    return found


def _recalled(key: tuple[str, Shape, bytes]) -> Encoding | None:
    with _lookup:
        if key in _encodings:
            _encodings.move_to_end(key)
        return _encodings.get(key)


def _picture(image: Image) -> np.ndarray:
    """Return 8-bit RGB no larger than the network's input: the first three bands, or the first."""
    scene = image.overview(whole(image.shape))
    is_rgb = scene.pixels.shape[-1] >= 3
    is_photo = is_rgb and scene.pixels.dtype == np.uint8
    if max(scene.shape) > _SIDE:
        scene = shrunk_scene(scene, tuple(min(length, _SIDE) for length in scene.shape))
    bands = [0, 1, 2] if is_rgb else [0, 0, 0]
    picture = scene.pixels[..., bands]
    if not is_photo:
        valid = scene.valid_pixels()
        space = fit_color_space(valid[:: len(valid) // 50_000 | 1, bands])
        picture = (255 * (picture - space.origin) / space.span).clip(0, 255)
        if scene.mask is not None:
            picture[~scene.mask] = 0
    return np.ascontiguousarray(picture if picture.dtype == np.uint8 else picture.round(), np.uint8)


@lru_cache(maxsize=1)
def _model(name: str) -> Any:
    model = load_network(name)
    import torch

    # The decoder computes four masks and keeps one. We want to choose.
    model.mask_decoder.dynamic_multimask_via_stability = True
    model.mask_decoder._dynamic_multimask_via_stability = lambda masks, scores: (masks, scores)
    return model.float().to(torch.accelerator.current_accelerator(check_available=True) or "cpu")


def _encode(model: Any, picture: np.ndarray) -> Encoding:
    import cv2
    import torch

    square = cv2.resize(picture.astype(np.float32) / 255, (_SIDE, _SIDE))
    pixels = torch.tensor((square - _MEAN) / _DEVIATION, dtype=torch.float32, device=model.device)
    # Where a processor has bfloat16 it is twice as fast; elsewhere it is far slower.
    is_quicker = model.device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    with torch.inference_mode(), torch.autocast("cpu", torch.bfloat16, enabled=is_quicker):
        features = model.get_image_embeddings(pixels.permute(2, 0, 1)[None])
        return Encoding(model, [level.float().contiguous() for level in features])


def _decode(
    model: Any, features: list[Any], prompt: Prompt, previous: bytes | None
) -> tuple[np.ndarray, np.ndarray]:
    import torch

    inputs = {}
    if prompt.points:
        points = np.array(prompt.points, np.float32)
        inputs["input_points"] = points[:, :2] * _SIDE - 0.5  # the network adds half a pixel
        inputs["input_labels"] = points[:, 2].astype(np.int32)
    if prompt.box is not None:
        inputs["input_boxes"] = np.array(prompt.box, np.float32) * _SIDE
    if previous is not None:
        inputs["input_masks"] = np.frombuffer(previous, np.float32).reshape(LOGITS_SIDE, -1)
    batch = {name: torch.tensor(a, device=model.device)[None, None] for name, a in inputs.items()}
    with torch.inference_mode():
        found = model(image_embeddings=features, multimask_output=False, **batch)
    return frozen(found.pred_masks[0, 0].cpu().numpy()), found.iou_scores[0, 0].cpu().numpy()
