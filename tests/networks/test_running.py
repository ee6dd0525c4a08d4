"""Devices, and weights other than the published ones."""

import numpy as np
import pytest

import segcrf
from segcrf.networks.dino import DINO
from segcrf.networks.fetching import load_network
from segcrf.networks.running import on_device
from segcrf.networks.sam import SAM
from tests.scenes import disc, iou

pytestmark = pytest.mark.network


def test_the_device_can_be_chosen(monkeypatch):
    monkeypatch.setenv("SEGCRF_DEVICE", "meta")  # the one besides the CPU that every torch has
    assert on_device.__wrapped__(DINO).device.type == "meta"
    monkeypatch.setenv("SEGCRF_DEVICE", "abacus")
    with pytest.raises(segcrf.InputError, match="SEGCRF_DEVICE is abacus"):
        on_device.__wrapped__(DINO)


def test_a_sam_of_another_input_size_finds_the_object(tmp_path):
    model = load_network(SAM)
    model.config.prompt_encoder_config.image_size = 512
    model.config.vision_config.backbone_config.image_size = [512, 512]
    model.config.vision_config.backbone_feature_sizes = [[side, side] for side in (128, 64, 32)]
    model.save_pretrained(tmp_path)
    left, right = (disc((120, 200), (60, x), 30) for x in (50, 150))
    image = np.where((left | right)[..., None], (200, 60, 40), (90, 120, 160)).astype(np.uint8)
    assert iou(segcrf.segment(image, points=[(150, 60, 1)], network=tmp_path).labels, right) > 0.95
