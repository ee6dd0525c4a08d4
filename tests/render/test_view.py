import numpy as np
import pytest

from segcrf.render.view import View, slice_captions


def test_captions_name_the_slices_that_are_shown():
    assert slice_captions((5, 8, 11), (5, 8, 11), is_time=False) == [
        "z = 2 (x→ y↓)",
        "x = 5 (z→ y↓)",
        "y = 4 (x→ z↓)",
    ]
    frames = np.arange(100)[::7]
    (first, *_) = slice_captions((len(frames), 8, 8), (100, 8, 8), is_time=True)
    assert first.startswith(f"t = {frames[len(frames) // 2]} ")


@pytest.mark.parametrize("shape", [(1, 1, 1), (2, 300, 3), (300, 4, 4), (12, 60, 80)])
def test_captions_cover_no_voxel(shape):
    def drawn(captioned):
        view = View(shape, None, None, 200, captioned=captioned)
        picture = view.draw(lambda plane: np.uint8([255, 0, 0]) * plane[..., None], voxels)
        return np.count_nonzero(picture[..., 1] == 0), np.count_nonzero(picture[..., 0] < 255)

    voxels = np.ones(shape, np.uint8)
    (red, ink), (bare_red, bare_ink) = drawn(True), drawn(False)
    assert red == bare_red and ink > 300 and bare_ink == 0
