import numpy as np
import pytest

from segcrf import overlay
from segcrf.render.slices import Slices
from segcrf.render.view import View


def test_captions_name_the_slices_that_are_shown():
    captions = Slices.of((2, 4, 5), False, None).captions((5, 8, 11), (5, 8, 11))
    assert captions == ["z = 2 (x→ y↓)", "x = 5 (z→ y↓)", "y = 4 (x→ z↓)"]
    (first, *_) = Slices.of((7, 0, 0), True, None).captions((15, 8, 8), (100, 8, 8))
    assert first.startswith("t = 49 ")


@pytest.mark.parametrize("shape", [(1, 1, 1), (2, 300, 3), (300, 4, 4), (12, 60, 80)])
def test_captions_cover_no_voxel(shape):
    def drawn(captioned):
        view = View(shape, None, None, 200, captioned=captioned)
        picture = view.draw(lambda plane: np.uint8([255, 0, 0]) * plane[..., None], voxels)
        return np.count_nonzero(picture[..., 1] == 0), np.count_nonzero(picture[..., 0] < 255)

    voxels = np.ones(shape, np.uint8)
    (red, ink), (bare_red, bare_ink) = drawn(True), drawn(False)
    assert red == bare_red and ink > 300 and bare_ink == 0


def test_a_dim_8_bit_volume_is_as_bright_as_a_deep_one():
    volume = np.random.default_rng(0).integers(0, 90, (6, 7, 8), np.uint8)
    shallow, deep = (overlay(each, volume > 80) for each in (volume, volume.astype("u2")))
    np.testing.assert_array_equal(shallow, deep)
