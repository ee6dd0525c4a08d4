"""The plugin, in a real window. `make test-napari` runs these under a virtual screen."""

import os
import time

import numpy as np
import pytest

import segcrf

if not os.environ.get("SEGCRF_REQUIRE_NAPARI"):
    pytest.skip("needs napari and a screen", allow_module_level=True)

import napari
from napari.utils.notifications import notification_manager
from qtpy.QtWidgets import QApplication

SCALE = (2.0, 1.0, 1.0)
Z, Y, X = np.indices((16, 40, 56))
BALLS = [np.linalg.norm([2 * (Z - 8), Y - 20, X - x], axis=0) < 9 for x in (14, 41)]
MARK = "Mark with strokes, clicks or a box"


def scan(seed=0):
    return np.random.default_rng(seed).normal(100 + 60 * (BALLS[0] | BALLS[1]), 12)


def dice(found, truth):
    return 2 * (found & truth).sum() / (found.sum() + truth.sum())


@pytest.fixture(scope="module")
def window():
    viewer = napari.Viewer()
    yield viewer
    viewer.close()


@pytest.fixture
def panel(window):
    window.add_image(scan(), name="scan", scale=SCALE, translate=(5, -3, 40))
    dock, panel = window.window.add_plugin_dock_widget("segcrf")
    notification_manager.records.clear()
    yield panel
    window.window.remove_dock_widget(dock)
    window.layers.clear()


def settle(panel):
    quiet_since = started = time.monotonic()
    while time.monotonic() - quiet_since < 0.3:
        QApplication.processEvents()
        time.sleep(0.01)
        quiet_since = time.monotonic() if panel.running else quiet_since
        assert time.monotonic() - started < 300
    return panel.viewer.layers


def press(panel, text):
    panel.buttons[text].native.click()
    return settle(panel)


def notices():
    return " ".join(str(each.message) for each in notification_manager.records)


def test_the_result_follows_strokes_on_two_axes_and_their_undoing(panel):
    strokes = press(panel, MARK)["scan strokes"]
    strokes.paint((8, 20, 14), 1)
    assert "scan labels" not in settle(panel) and not notices()
    panel.viewer.dims.order = (2, 0, 1)
    strokes.paint((8, 4, 14), 2)
    layers = settle(panel)
    fresh = segcrf.segment(scan(), scribbles=strokes.data, channel_axis=None, spacing=SCALE)
    assert (layers["scan labels"].data == (fresh.labels == 1)).all()
    assert (fresh.labels[BALLS[0]] == 1).mean() > 0.9
    assert np.allclose(layers["scan labels"].extent.world, layers["scan"].extent.world)
    assert layers.selection.active == strokes
    strokes.undo()
    assert not settle(panel)["scan labels"].data.any()


def test_a_click_finds_the_ball_under_it(panel):
    press(panel, MARK)["scan clicks on it"].add([8, 20, 41])
    assert dice(settle(panel)["scan labels"].data == 1, BALLS[1]) > 0.9


@pytest.mark.parametrize("slices", [(8,), (3, 13)])
def test_rectangles_make_a_box(panel, slices):
    box = press(panel, MARK)["scan box"]
    for z in slices:
        box.add_rectangles(np.array([[z, 10, 4], [z, 10, 24], [z, 30, 24], [z, 30, 4]]))
    assert dice(settle(panel)["scan labels"].data == 1, BALLS[0]) > 0.9
    assert ("as deep as wide" in notices()) == (len(slices) == 1)


def test_the_foreground_is_counted_into_features_in_the_layers_scale(panel):
    press(panel, "Find the foreground")
    features = press(panel, "Count objects")["scan objects"].features
    assert features["volume"].tolist() == pytest.approx([2 * BALLS[0].sum()] * 2, rel=0.2)


def test_strokes_train_a_model_for_another_layer(panel):
    strokes = press(panel, MARK)["scan strokes"]
    strokes.data = np.where((Z % 4 == 0) & (X < 28), 2 - BALLS[0], 0).astype(np.uint8)
    press(panel, "Train on the strokes")
    panel.image.value = panel.viewer.add_image(scan(1), name="other", scale=SCALE)
    labels = press(panel, "Apply the trained model")["other labels"].data
    assert dice(labels == 1, BALLS[0] | BALLS[1]) > 0.85


def test_denoising_adds_a_calmer_image(panel):
    ground = ~(BALLS[0] | BALLS[1])
    assert press(panel, "Denoise")["scan denoised"].data[ground].std() < 5


def test_errors_and_warnings_are_notifications(panel):
    press(panel, "Apply the trained model")
    assert "no model yet" in notices()
    press(panel, MARK)["scan clicks on it"].add([8, 20, 500])
    settle(panel)
    assert notices().count("lies outside the image") == 1
    panel.image.value = panel.viewer.add_image(np.zeros((40, 40)), name="blank")
    press(panel, "Find the foreground")
    assert notices().count("foreground is empty") == 1
