import dataclasses
import pickle

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage
from skimage import data
from skimage.restoration import denoise_tv_chambolle

import segcrf
from segcrf.problem.solving import SolverChoice
from segcrf.problem.strategy import checked_scene
from segcrf.tasks.denoising.denoise import plan_denoise
from segcrf.tasks.denoising.fidelity import fidelity
from segcrf.tasks.denoising.request import DenoiseRequest

PHOTO = data.camera()[80:176, 180:276]
COLOR = data.astronaut()[60:124, 170:234]


def gaussian(clean, sigma, seed=0):
    noise = np.random.default_rng(seed).normal(0, sigma, clean.shape)
    return np.clip(np.rint(clean + noise), 0, 255).astype(np.uint8)


def impulses(clean, amount):
    draw = np.random.default_rng(1).random(clean.shape)
    return np.where(draw < amount, 255 * (draw < amount / 2), clean).astype(np.uint8)


def psnr(image, clean):
    return 20 * np.log10(255 / np.sqrt(np.mean((image.astype(float) - clean) ** 2)))


def best_total_variation(noisy, clean, sigma, **keywords):
    weights = sigma * np.array([0.4, 0.55, 0.7, 0.85, 1.0])
    return max(psnr(denoise_tv_chambolle(noisy * 1.0, w, **keywords), clean) for w in weights)


def grey_page():
    """Text with soft edges on paper that is exactly white."""
    page = Image.new("L", (128, 96), 255)
    words = "Sphinx of black\nquartz, judge my\nvow. Pack my box\nwith five dozen"
    ImageDraw.Draw(page).text((2, 2), words, fill=0, font=ImageFont.load_default(15), spacing=9)
    return np.array(page)


NOISY = gaussian(PHOTO, 25)


@pytest.mark.parametrize("sigma", [15, 25, 50])
def test_beats_total_variation_at_its_best_weight(sigma):
    noisy = gaussian(PHOTO, sigma)
    result = segcrf.denoise(noisy)
    assert (result.noise, result.amount, result.crf) == ("gaussian", None, None)
    assert result.sigma == pytest.approx(sigma, rel=0.1)
    assert psnr(result.image, PHOTO) > best_total_variation(noisy, PHOTO, sigma) + 0.1
    exact = segcrf.denoise(noisy, certify=True)
    assert (exact.status, exact.gap) == ("optimal", 0)
    assert psnr(result.image, PHOTO) > psnr(exact.image, PHOTO) + 0.3
    assert result.energy < result.before_energy


def test_color_gains_from_its_channels_together():
    noisy = gaussian(COLOR, 25)
    result = segcrf.denoise(noisy)
    apart = np.dstack([segcrf.denoise(noisy[..., index]).image for index in range(3)])
    assert psnr(result.image, COLOR) > psnr(apart, COLOR) + 1
    assert result.history[-1].energy == result.energy
    first = segcrf.denoise(np.moveaxis(noisy, -1, 0), channel_axis=0).image
    assert (np.moveaxis(first, 0, -1) == result.image).all()


def test_grey_stored_as_rgba_keeps_its_alpha():
    result = segcrf.denoise(np.dstack([NOISY] * 3 + [np.full_like(NOISY, 255)]))
    assert (result.image[..., 3] == 255).all()
    assert psnr(result.image[..., 1], PHOTO) > psnr(NOISY, PHOTO) + 5


def test_many_bands():
    clean = PHOTO[:48, :48, np.newaxis] * np.linspace(0.5, 1, 7)
    noisy = clean + np.random.default_rng(0).normal(0, 20, clean.shape)
    assert psnr(segcrf.denoise(noisy, channel_axis=-1).image, clean) > psnr(noisy, clean) + 10


def test_spacing_keeps_distant_slices_apart():
    clean = np.stack([PHOTO[row : row + 40, :40] for row in range(0, 56, 10)])
    noisy = gaussian(clean, 20)
    spaced, even = (
        segcrf.denoise(noisy, channel_axis=None, spacing=(gap, 1, 1), certify=True)
        for gap in (8, 1)
    )
    assert psnr(spaced.image, clean) > psnr(even.image, clean) + 0.5


@pytest.mark.parametrize(
    ("dtype", "scale", "shift"),
    [("u2", 257, 0), ("i2", 100, -20000), ("i8", 2**40, 5), ("f4", 1e-9, 0), ("f8", 1e200, -1e200)],
)
def test_scale_and_shift_change_nothing(dtype, scale, shift):
    result = segcrf.denoise((NOISY.astype(float) * scale + shift).astype(dtype))
    expected = segcrf.denoise(NOISY)
    assert result.image.dtype == dtype
    assert result.sigma / scale == pytest.approx(expected.sigma, rel=0.01)
    assert np.abs((result.image.astype(float) - shift) / scale - expected.image).max() < 1.5


def test_sixteen_bits_keep_their_depth():
    clean = np.tile(np.linspace(0, 60000, 64)[:, np.newaxis].round(-4), 64) + 77
    noisy = np.rint(clean + np.random.default_rng(0).normal(0, 8, clean.shape)).astype(np.uint16)
    assert np.abs(segcrf.denoise(noisy, sigma=8).image - clean).mean() < 4  # 6.4 came in


def test_faint_noise_leaves_strong_detail_alone():
    clean = 200.0 * PHOTO
    noisy = clean + np.random.default_rng(0).normal(0, 2, clean.shape)
    assert np.std(segcrf.denoise(noisy, sigma=2).image - clean) < 2.1


@pytest.mark.parametrize(("sigma", "spread"), [(1e-300, np.ptp(NOISY)), (1e300, 0)])
def test_absurd_sigmas(sigma, spread):
    assert np.ptp(segcrf.denoise(NOISY, sigma=sigma, certify=True).image) == spread
    assert np.ptp(segcrf.denoise(NOISY, sigma=sigma).image) <= np.ptp(NOISY)


def test_clipping_does_not_turn_black_grey():
    clean = np.repeat([0, 128, 255], 32) * np.ones((64, 1))
    image = segcrf.denoise(gaussian(clean, 40)).image
    assert image[:, :28].mean() < 5  # the noisy mean is 16
    assert image[:, -28:].mean() > 250


@pytest.mark.parametrize("clean", [PHOTO, COLOR, grey_page()])
def test_a_clean_image_comes_back_nearly_unchanged(clean):
    assert np.abs(segcrf.denoise(clean).image.astype(float) - clean).mean() < 1.5


def test_noise_is_measured_on_white_paper_and_beside_padding():
    assert segcrf.denoise(gaussian(grey_page(), 10)).sigma == pytest.approx(10, rel=0.25)
    assert segcrf.denoise(np.pad(NOISY, 30)).sigma == pytest.approx(25, rel=0.15)


@pytest.mark.parametrize("clean", [PHOTO, COLOR, grey_page()])
@pytest.mark.parametrize("amount", [0.05, 0.4])
def test_salt_and_pepper_is_found_and_only_it_changes(clean, amount):
    noisy = impulses(clean, amount)
    result = segcrf.denoise(noisy)
    assert (result.noise, result.sigma) == ("salt-and-pepper", 0)
    assert result.amount == pytest.approx(amount, rel=0.3)
    ordinary = (noisy > 0) & (noisy < 255)
    assert (result.image[ordinary] == noisy[ordinary]).all()
    medians = (ndimage.median_filter(noisy, size, axes=(0, 1)) for size in (3, 5))
    assert psnr(result.image, clean) > max(psnr(median, clean) for median in medians) + 2


def test_both_noises_at_once_and_overrides():
    noisy = impulses(gaussian(PHOTO, 20), 0.1)
    result = segcrf.denoise(noisy)
    assert (result.sigma, result.amount) == pytest.approx((20, 0.1), rel=0.2)
    assert psnr(result.image, PHOTO) > 27
    assert segcrf.denoise(noisy, noise="gaussian").amount is None
    assert segcrf.denoise(noisy, noise="salt-and-pepper").sigma == 0
    given = segcrf.denoise(noisy, sigma=18, amount=0.2)
    assert (given.sigma, given.amount) == (18, 0.2)


def test_masked_pixels_influence_nothing_and_are_filled():
    mask = np.random.default_rng(0).random(PHOTO.shape) > 0.3
    mask[40:44] = False
    result = segcrf.denoise(NOISY, mask=mask)
    assert (result.image == segcrf.denoise(np.where(mask, NOISY, 255), mask=mask).image).all()
    assert (result.mask == mask).all()
    assert result.sigma == pytest.approx(25, rel=0.2)
    assert psnr(result.image[~mask], PHOTO[~mask]) > 22


def test_nan_is_filled_with_a_warning_however_wide_the_hole():
    image = 100 + np.random.default_rng(0).normal(0, 5, (90, 90)).astype(np.float32)
    image[15:75, 15:75] = np.nan
    with pytest.warns(segcrf.SegcrfWarning, match="3,600"):
        result = segcrf.denoise(image)
    assert np.abs(result.image - 100).max() < 10


@pytest.mark.parametrize("noisy", [NOISY, gaussian(COLOR, 9) / 7, impulses(PHOTO, 0.1) > 100])
def test_smoothness_zero_returns_the_input(noisy):
    result = segcrf.denoise(noisy, smoothness=0)
    assert (result.image == noisy).all()
    assert (result.before == noisy).all()


@pytest.mark.parametrize("prior", ["patches", "total-variation"])
def test_more_smoothness_leaves_less_variation(prior):
    images = (segcrf.denoise(NOISY, smoothness=s, prior=prior).image for s in (0.3, 1, 5, 1e6))
    variation = [np.abs(np.diff(image.astype(int))).sum() for image in images]
    assert variation[0] > variation[1] > variation[2] > variation[3]
    assert (variation[3] == 0) == (prior == "total-variation")


@pytest.mark.parametrize("shape", [(1, 1), (1, 2), (1, 50), (50, 1), (50,), (3, 3), (1, 1, 3)])
@pytest.mark.parametrize("keywords", [{}, {"noise": "gaussian"}, {"sigma": 2, "amount": 0.1}])
def test_tiny_and_constant_images(shape, keywords):
    assert (segcrf.denoise(np.full(shape, 7.5), **keywords).image == 7.5).all()
    noisy = gaussian(np.full(shape, 100), 10)
    image = segcrf.denoise(noisy, **keywords).image
    assert image.shape == shape
    assert np.abs(image - 100.0).max() <= np.abs(noisy - 100.0).max() + 5


def test_layout_changes_nothing_and_the_input_is_left_alone():
    noisy = NOISY.astype(">u2").T[::-1]
    noisy.flags.writeable = False
    result = segcrf.denoise(noisy)
    assert (result.image == segcrf.denoise(np.ascontiguousarray(noisy, "u2")).image).all()
    own = NOISY.copy()
    segcrf.denoise(own)
    assert own.flags.writeable
    assert (own == NOISY).all()
    with pytest.raises(dataclasses.FrozenInstanceError):
        result.sigma = 0


@pytest.mark.parametrize("solver", ["expansion", "swap", "icm", "bp", "trws"])
def test_other_solvers_share_the_energy(solver):
    noisy = gaussian(PHOTO[:16, :16] // 8 + 50, 3)
    exact = segcrf.denoise(noisy, sigma=3, solver="graphcut")
    result = segcrf.denoise(noisy, sigma=3, solver=solver, max_iter=20)
    assert result.solver == solver
    assert exact.energy * (1 - 1e-6) <= result.energy < result.before_energy
    if solver == "trws":
        assert result.lower_bound <= exact.energy * (1 + 1e-6)
    else:
        assert result.lower_bound is None


def test_other_solvers_get_at_most_256_levels():
    ramp = np.random.default_rng(0).random((24, 24))
    assert len(np.unique(segcrf.denoise(ramp, sigma=1e-4, solver="icm").image)) <= 256


def test_the_other_max_flow_and_a_time_limit():
    own, other = (segcrf.denoise(NOISY, maxflow=name).image for name in ("grid", "pymaxflow"))
    assert (own == other).all()
    assert segcrf.denoise(gaussian(COLOR, 9), time_limit=0).status == "time_limit"


def test_a_window_with_its_halo_restores_as_the_whole_does():
    noisy = impulses(gaussian(data.camera()[100:164, 100:400], 20), 0.05)
    whole = checked_scene(noisy, "auto", None, None)
    plan = pickle.loads(pickle.dumps(plan_denoise(DenoiseRequest(), [whole])))
    window = checked_scene(noisy[:, : 120 + plan.halo], "auto", None, None)
    part, all_of_it = (plan.solve(scene, SolverChoice()).pixels for scene in (window, whole))
    assert (part[:, :120] == all_of_it[:, :120]).all()


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"noise": "pink"}, "noise must be one of gaussian"),
        ({"prior": "wavelets"}, "prior must be one of patches"),
        ({"prior": "patches", "certify": True}, "needs no solver"),
        ({"gain": -1}, "gain must be"),
        ({"gain": 1, "sigma": 1}, "noise of photons"),
        ({"sigma": -1}, "sigma must be"),
        ({"amount": 5}, "amount is a share"),
        ({"smoothness": 1e300}, "at most 1e6"),
        ({"smoothness": np.nan}, "smoothness must be"),
        ({"noise": "flips", "sigma": 1}, "as amount"),
        ({"noise": "gaussian", "amount": 0.1}, "as sigma"),
        ({"noise": "flips"}, "at most 255 values"),
        ({"mask": np.ones((2, 2))}, "mask has shape"),
    ],
)
def test_errors(keywords, message):
    with pytest.raises(segcrf.InputError, match=message):
        segcrf.denoise(np.random.default_rng(0).random((20, 20)), **keywords)


def test_a_huge_image_is_refused_before_allocating():
    with pytest.raises(segcrf.InputError, match=r"GB of memory.*--tile"):
        segcrf.denoise(np.broadcast_to(np.float32(0), (10**6, 10**6)))


def test_fidelity():
    score = fidelity(NOISY, PHOTO)
    assert score.psnr == pytest.approx(psnr(NOISY, PHOTO))
    assert 0 < score.ssim < 0.7
    assert fidelity(COLOR, COLOR) == (np.inf, 1)
    assert fidelity([[0.0, 1.9]], [[0.1, 2.1]]) == (pytest.approx(22.04, abs=0.01), None)
    with pytest.raises(segcrf.InputError, match="reference has shape"):
        fidelity(NOISY, COLOR)
