import numpy as np
import pytest

import segcrf

IMAGE = np.random.default_rng(0).random((8, 9))
KEPT = IMAGE > 0.2


@pytest.mark.parametrize("call", [segcrf.denoise, segcrf.refine, segcrf.contrast_weights])
def test_the_hidden_values_of_a_masked_array_are_never_used(call):
    with pytest.raises(segcrf.InputError, match=r"masked array.*mask="):
        call(np.ma.array(IMAGE, mask=~KEPT))
    call(np.ma.array(IMAGE, mask=False))


@pytest.mark.parametrize(
    "call",
    [
        lambda mask: segcrf.refine(IMAGE, mask=mask).mask,
        lambda mask: segcrf.contrast_weights(IMAGE, mask=mask),
        lambda mask: segcrf.overlay(IMAGE, IMAGE > 0.5, mask=mask),
    ],
)
def test_nan_in_a_mask_leaves_the_pixel_out(call):
    np.testing.assert_array_equal(call(np.where(KEPT, 1, np.nan)), call(KEPT))
