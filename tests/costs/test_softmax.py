import numpy as np
import pytest
from scipy import ndimage
from scipy.special import log_softmax

from segcrf.base.scene import Scene
from segcrf.costs.appearance import perceptron, softmax
from segcrf.costs.appearance.colors import fit_color_space
from segcrf.costs.appearance.perceptron import Perceptron, fit_perceptron
from segcrf.costs.appearance.softmax import Softmax
from segcrf.costs.appearance.texture import feature_count, features


def plain_scores(layers, inputs):
    hidden, output = (layer.astype(float) for layer in layers)
    units = np.maximum(hidden[:, :-1] @ inputs + hidden[:, -1:], 0)
    return output[:, :-1] @ units + output[:, -1:]


def random_perceptron(inputs, rng):
    return Perceptron(*(rng.normal(size=s).astype(np.float32) for s in ((5, inputs + 1), (3, 6))))


def stack(colors, mask=None, spacing=None):
    planes = colors.astype(np.float32)
    return np.array(list(features(planes, mask, spacing or (1,) * (colors.ndim - 1))))


def test_costs_match_plain_matrix_products():
    rng = np.random.default_rng(0)
    layers, inputs = random_perceptron(4, rng), rng.normal(size=(4, 2500)).astype(np.float32)
    scores = plain_scores(layers, inputs)
    assert layers.costs(inputs) == pytest.approx(scores.max(axis=0) - scores, abs=1e-4)


def test_the_gradient_matches_finite_differences():
    rng = np.random.default_rng(1)
    layers, inputs = random_perceptron(4, rng), rng.normal(size=(4, 20)).astype(np.float32)
    classes = rng.integers(3, size=20)

    def loss(layers):
        fit = -log_softmax(plain_scores(layers, inputs), axis=0)[classes, np.arange(20)].mean()
        return fit + perceptron._WEIGHT_DECAY / 2 * sum((w[:, :-1] ** 2).sum() for w in layers)

    for index, gradient in enumerate(layers.gradient(inputs, classes)):
        for entry in np.ndindex(gradient.shape):
            start, moved = ([layer.astype(float) for layer in layers] for _ in range(2))
            moved[index][entry] += 1e-7
            assert gradient[entry] == pytest.approx((loss(moved) - loss(start)) / 1e-7, abs=1e-4)


def test_the_hidden_layer_learns_what_no_plane_separates():
    rng = np.random.default_rng(2)
    points = rng.normal(size=(2000, 2))
    classes = (points.prod(axis=1) > 0).astype(int)
    inputs = (50 + 10 * points).astype(np.float32)
    guesses = fit_perceptron(inputs, classes, 2, 2, rng).costs(inputs.T).argmin(axis=0)
    assert np.mean(guesses == classes) > 0.95


def test_shape_features_give_the_eigenvalues_of_the_hessian():
    image = np.random.default_rng(3).random((20, 20))
    slopes = np.gradient(ndimage.gaussian_filter(image, 1, truncate=3))
    hessian = np.array([np.gradient(slope) for slope in slopes])[..., 10, 10]
    slope, mean, spread = stack(image[np.newaxis])[3:6, 10, 10]
    assert slope == pytest.approx(np.hypot(*slopes)[10, 10], rel=1e-4)
    assert [mean - spread, mean + spread] == pytest.approx(np.linalg.eigvalsh(hessian), rel=1e-3)


def test_features_turn_with_the_volume_and_its_spacing():
    colors = np.random.default_rng(4).random((2, 5, 12, 9))
    upright = stack(colors, spacing=(3, 1, 1))
    turned = stack(np.rot90(colors, axes=(1, 3)), spacing=(1, 1, 3))
    assert len(upright) == feature_count(2)
    np.testing.assert_allclose(turned, np.rot90(upright, axes=(1, 3)), atol=1e-5)


def test_masked_pixels_influence_no_feature():
    rng = np.random.default_rng(5)
    colors, mask = rng.random((1, 20, 20)), rng.random((20, 20)) < 0.7
    changed = stack(np.where(mask, colors, 9), mask)
    assert np.array_equal(stack(colors, mask)[:, mask], changed[:, mask])


@pytest.mark.parametrize(
    ("shape", "spacing"), [((300,), (1,)), ((130, 110), (1, 1.7)), ((30, 8, 90), (5, 1, 1))]
)
def test_any_window_with_its_halo_has_the_costs_of_the_whole(shape, spacing, monkeypatch):
    rng = np.random.default_rng(6)
    pixels, mask = rng.random((*shape, 1)), np.ones(shape, bool)
    mask[..., :3] = False
    space = fit_color_space(pixels.reshape(-1, 1))
    appearance = Softmax(space, random_perceptron(feature_count(1), rng), len(shape))
    whole = appearance.costs(Scene(pixels, mask, spacing))
    window = appearance.costs(Scene(pixels[..., 7:, :], None, spacing))
    assert np.array_equal(window[..., Softmax.halo :, :], whole[..., 7 + Softmax.halo :, :])
    monkeypatch.setitem(softmax.BLOCK_SIDE, len(shape), 17)
    assert np.array_equal(appearance.costs(Scene(pixels, mask, spacing)), whole)
