"""SAM 2 (Ravi et al. 2024): an image is encoded once, and then answers prompts with masks."""

from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np

from segcrf.base.checks import frozen
from segcrf.networks.fetching import Checkpoint
from segcrf.networks.running import inference, keeping_last, network_input, on_device

SAM = Checkpoint(
    "facebook/sam2.1-hiera-tiny",
    "de431c4043854a71d8101e17995dfe596bf101a5",
    "Sam2Model",
    ("sam2", "sam2_video"),  # the second holds the first, and a tracker
)
LOGITS_SIDE = 256
MOST_SIDE = 1024  # the input size of the published models
_KEPT_ANSWERS = 40  # of 1 MB each, for each encoding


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


@keeping_last(4)  # of 17 MB each: the editor holds three images open
def encode(picture: np.ndarray, name: str) -> Encoding:
    """Return the encoding of 8-bit RGB by the SAM 2 of this name or folder."""
    model = on_device(SAM.renamed(name))
    # The decoder computes four masks. Its public interface gives either the first or the others,
    # which would take two runs, so pyproject.toml caps transformers for the sake of this method.
    model.mask_decoder.dynamic_multimask_via_stability = True
    model.mask_decoder._dynamic_multimask_via_stability = lambda masks, scores: (masks, scores)
    side = model.config.prompt_encoder_config.image_size
    with inference(model):
        features = model.get_image_embeddings(network_input(picture, (side, side), model))
        return Encoding(model, [level.float().contiguous() for level in features])


def _decode(
    model: Any, features: list[Any], prompt: Prompt, previous: bytes | None
) -> tuple[np.ndarray, np.ndarray]:
    import torch

    inputs, side = {}, model.config.prompt_encoder_config.image_size
    if prompt.points:
        points = np.array(prompt.points, np.float32)
        inputs["input_points"] = points[:, :2] * side - 0.5  # the network adds half a pixel
        inputs["input_labels"] = points[:, 2].astype(np.int32)
    if prompt.box is not None:
        inputs["input_boxes"] = np.array(prompt.box, np.float32) * side
    if previous is not None:
        inputs["input_masks"] = np.frombuffer(previous, np.float32).reshape(LOGITS_SIDE, -1)
    batch = {name: torch.tensor(a, device=model.device)[None, None] for name, a in inputs.items()}
    with torch.inference_mode():
        found = model(image_embeddings=features, multimask_output=False, **batch)
        logits = torch.nn.functional.interpolate(found.pred_masks[0], LOGITS_SIDE, mode="bilinear")
    return frozen(logits[0].cpu().numpy()), found.iou_scores[0, 0].cpu().numpy()
