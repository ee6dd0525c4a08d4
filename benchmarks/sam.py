"""SAM 2.1 tiny alone, called through transformers with none of segcrf's code."""

from functools import cache

import cv2
import numpy as np
import torch
from transformers import Sam2Config, Sam2Model

NAME = "facebook/sam2.1-hiera-tiny"
MEAN, DEVIATION = np.float32([0.485, 0.456, 0.406]), np.float32([0.229, 0.224, 0.225])


@cache
def model(side: int) -> Sam2Model:
    """Return the network, set up for inputs of `side` pixels. It was trained on 1024."""
    config = Sam2Config.from_pretrained(NAME)
    config.prompt_encoder_config.image_size = side
    config.vision_config.backbone_feature_sizes = [[side // step] * 2 for step in (4, 8, 16)]
    return Sam2Model.from_pretrained(NAME, config=config, use_safetensors=True).eval()


class Sam:
    """One 8-bit RGB photo, encoded once, to take the hints of `segcrf.segment`."""

    def __init__(self, image: np.ndarray, side: int = 1024):
        self.size, self.side, self._answers = image.shape[1::-1], side, {}
        method = cv2.INTER_AREA if min(self.size) > side else cv2.INTER_LINEAR
        square = cv2.resize(image.astype(np.float32) / 255, (side, side), interpolation=method)
        pixels = torch.from_numpy((square - MEAN) / DEVIATION).permute(2, 0, 1)[None]
        with torch.autocast("cpu", torch.bfloat16, torch.cpu._is_avx512_bf16_supported()):
            self.features = [part.float() for part in model(side).get_image_embeddings(pixels)]

    @torch.no_grad()
    def logits(self, box=None, points=(), previous: np.ndarray | None = None) -> np.ndarray:
        """Return raw logits over the whole photo, a quarter of `side` each way.

        As SAM's authors advise, a lone click gets the best of three masks, and later clicks may
        come with the `previous` logits.
        """
        scale, prompts = self.side / np.float32(self.size), {}
        if box is not None:
            prompts["input_boxes"] = torch.tensor(np.float32(box) * np.tile(scale, 2))[None, None]
        if len(points):
            clicks = np.float32(points)
            prompts["input_points"] = torch.tensor(clicks[:, :2] * scale)[None, None]
            prompts["input_labels"] = torch.tensor(clicks[:, 2] == 1).int()[None, None]
        if previous is not None:
            prompts["input_masks"] = torch.tensor(previous)[None, None]
        lone = box is None and len(points) == 1
        found = model(self.side)(image_embeddings=self.features, multimask_output=lone, **prompts)
        return found.pred_masks[0, 0, found.iou_scores.argmax()].numpy()

    def mask(self, box=None, points=(), scribbles: np.ndarray | None = None) -> np.ndarray:
        if scribbles is not None:
            return self._scribbled(scribbles)
        return self.enlarged(self._chained(box, points))

    def _chained(self, box, points) -> np.ndarray:
        """Give the clicks one by one, each with the answer before it."""
        box = None if box is None else tuple(np.clip(box, 0, self.size * 2).tolist())
        key = box, *points
        if key not in self._answers:
            is_first = len(points) == (box is None)
            previous = None if is_first else self._chained(box, points[:-1])
            self._answers[key] = self.logits(box, points, previous)
        return self._answers[key]

    def _scribbled(self, scribbles: np.ndarray) -> np.ndarray:
        """Click three times on the object's strokes, and up to 8 where strokes are disobeyed."""
        rows, columns = np.nonzero(scribbles == 1)
        points = [(columns[i], rows[i], 1) for i in np.arange(1, 6, 2) * len(rows) // 6]
        logits = self.logits(points=points)
        for _ in range(8):
            wrong = (scribbles != 0) & (self.enlarged(logits) != (scribbles == 1))
            count, parts = cv2.connectedComponents(wrong.view(np.uint8))
            if count == 1:
                break
            rows, columns = np.nonzero(parts == np.bincount(parts[wrong]).argmax())
            y, x = rows[len(rows) // 2], columns[len(rows) // 2]
            points.append((x, y, scribbles[y, x]))
            logits = self.logits(points=points, previous=logits)
        return self.enlarged(logits)

    def enlarged(self, logits: np.ndarray) -> np.ndarray:
        """Return the hard mask at the photo's size."""
        return cv2.resize(logits, self.size, interpolation=cv2.INTER_LINEAR) > 0
