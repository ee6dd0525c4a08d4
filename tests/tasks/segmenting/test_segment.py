"""What `segment` finds, on made-up images whose truth is known and on the sample photos."""

from pathlib import Path

import numpy as np
import pytest
from scipy import ndimage

import segcrf
from segcrf.solvers.solve import GRID_SOLVERS

SAMPLES = Path(__file__).parents[3] / "sample_images"
COFFEE = segcrf.read_image(SAMPLES / "coffee.png")[::4, ::4]
STROKES = np.zeros(COFFEE.shape[:2], np.uint8)
STROKES[5:95, 5] = STROKES[5:95, 140] = 2
STROKES[20:85, 70] = STROKES[60, 30:110] = 1
BOX = (18, 3, 121, 98)
MODES = {
    "none": {},
    "classes": {"classes": 3},
    "box": {"box": BOX},
    "scribbles": {"scribbles": STROKES},
    "corrected": {"box": BOX, "scribbles": STROKES},
}
every_mode = pytest.mark.parametrize("hints", MODES.values(), ids=MODES)


def noisy(truth, sigma):
    return truth + np.random.default_rng(0).normal(0, sigma, truth.shape)


def stripes(shape, count):
    return np.indices(shape)[-1] * count // shape[-1]


def disc(shape, centre, radius):
    return sum((at - c) ** 2 for at, c in zip(np.indices(shape), centre, strict=True)) < radius**2


def iou(a, b):
    return (a & b).sum() / (a | b).sum()


def assert_consistent(result):
    indices = np.searchsorted(result.class_ids, result.labels)
    assert result.crf.energy(indices) == result.energy
    if (len(result.class_ids), result.solver) == (2, "graphcut"):
        assert (result.status, result.lower_bound) == ("optimal", pytest.approx(result.energy))


@pytest.mark.parametrize(("count", "sigma"), [(2, 0.6), (3, 0.1), (5, 0.4)])
@pytest.mark.parametrize("given", [False, True])
def test_flat_regions_are_found_dark_to_light(count, sigma, given):
    truth = stripes((80, 120), count) + 1
    result = segcrf.segment(noisy(truth, sigma), classes=count if given else None)
    assert result.class_ids == tuple(range(1, count + 1))
    assert np.mean(result.labels == truth) > 0.98
    assert result.energy <= result.before_energy


def test_a_noisy_volume_with_spacing():
    truth = 1 + disc((12, 40, 40), (6, 20, 20), 12)
    result = segcrf.segment(noisy(truth, 0.7), channel_axis=None, spacing=(3, 1, 1))
    assert np.mean(result.labels == truth) > 0.97 > 0.85 > np.mean(result.before == truth)
    across, along = result.crf.weights[:2].max(axis=(1, 2, 3))
    assert across == pytest.approx(along / 3, rel=1e-3)


def test_a_box_in_a_volume_lists_x_first():
    truth = disc((16, 30, 40), (8, 12, 28), 6)
    result = segcrf.segment(noisy(truth, 0.2), box=(20, 4, 1, 36, 20, 15), channel_axis=None)
    assert iou(result.labels == 1, truth) > 0.95


def test_many_bands():
    truth = stripes((40, 60), 3)
    spectra = np.arange(3)[:, np.newaxis] + np.random.default_rng(0).random((3, 30))
    result = segcrf.segment(noisy(spectra[truth], 1.0), channel_axis=-1)
    assert np.mean(result.labels == truth + 1) > 0.99


def test_textures_of_one_mean_color_are_told_apart():
    ramp = np.linspace(60, 160, 100)[:, np.newaxis, np.newaxis] * [1, 0.6, 0.3]
    rough = stripes((100, 120), 2) == 1
    grain = np.random.default_rng(0).choice([-1, 1], (100, 120, 1)) * [0, 0, 40]
    labels = segcrf.segment(ramp + grain * rough[..., np.newaxis], classes=2).labels
    assert iou(labels == labels[50, 100], rough) > 0.95


def test_a_cell_on_its_background():
    labels = segcrf.segment(segcrf.read_image(SAMPLES / "cell.png")[::2, ::2]).labels
    assert iou(labels == 2, disc(labels.shape, (187, 214), 31)) > 0.85


@pytest.mark.parametrize("size", [64, 700])
@pytest.mark.parametrize("way", ["none", "box", "scribbles"])
def test_lines_one_pixel_wide_survive(size, way):
    line = np.eye(size, dtype=bool)
    line[size // 3] = True
    line[:8] = line[-8:] = line[:, :8] = line[:, -8:] = False
    marks = np.zeros(line.shape, int)
    marks[size // 3, 10:20], marks[3, 3:30] = 1, 2
    hints = {
        "none": {},
        "box": {"box": (6, 6, size - 6, size - 6)},
        "scribbles": {"scribbles": marks},
    }
    result = segcrf.segment(noisy(1.0 - line, 0.1), **hints[way])
    assert iou(result.labels == 1, line) > 0.98
    assert_consistent(result)


def test_thin_text_survives():
    text = segcrf.read_image(SAMPLES / "text.png")
    labels = segcrf.segment(text).labels
    assert np.mean(labels[text < 80] == 1) > 0.95
    assert np.mean(labels[text > 130] == 2) > 0.99


def test_a_box_and_scribbles_agree_on_the_cup():
    boxed = segcrf.segment(COFFEE, box=BOX).labels
    assert iou(boxed == 1, segcrf.segment(COFFEE, scribbles=STROKES).labels == 1) > 0.75
    assert boxed[3:98, 18:121].sum() == boxed.sum() > 5000


def test_scribbles_tell_apart_objects_of_one_color():
    left, right = disc((60, 100), (30, 25), 15), disc((60, 100), (30, 75), 15)
    marks = np.zeros(left.shape, int)
    marks[30, 25], marks[30, 75], marks[3, 5:95] = 3, 6, 9
    result = segcrf.segment(noisy(left | right, 0.1), scribbles=marks)
    assert result.class_ids == (3, 6, 9)
    assert np.mean(result.labels == np.select([left, right], [3, 6], 9)) > 0.99


def test_scribble_ids_have_no_bearing_on_the_result():
    swapped = segcrf.segment(COFFEE, scribbles=np.uint8([0, 2, 1])[STROKES]).labels
    assert np.mean(swapped == 3 - segcrf.segment(COFFEE, scribbles=STROKES).labels) > 0.999


def test_a_stroke_removes_part_of_a_box_result():
    left, right = disc((60, 100), (30, 30), 15), disc((60, 100), (30, 70), 15)
    image, marks = noisy(left | right, 0.05), np.zeros(left.shape, int)
    assert iou(segcrf.segment(image, box=(10, 10, 90, 50)).labels == 1, left | right) > 0.95
    marks[25:35, 70] = 2
    labels = segcrf.segment(image, box=(10, 10, 90, 50), scribbles=marks).labels
    assert labels[left].mean() > 0.95
    assert labels[right].mean() < 0.1


def test_an_object_stroke_widens_the_box():
    truth, marks = disc((60, 80), (30, 40), 20), np.zeros((60, 80), int)
    marks[30, 50:58] = 1
    labels = segcrf.segment(noisy(truth, 0.1), box=(15, 5, 45, 55), scribbles=marks).labels
    assert iou(labels == 1, truth) > 0.97


@every_mode
def test_every_solver_gets_the_same_energy_to_solve(hints):
    small = {key: value[::2, ::2] if key == "scribbles" else value for key, value in hints.items()}
    if "box" in small:
        small["box"] = np.divide(BOX, 2)
    results = [segcrf.segment(COFFEE[::2, ::2], solver=name, **small) for name in GRID_SOLVERS]
    for name, result in zip(GRID_SOLVERS, results, strict=True):
        assert result.solver == name
        assert np.array_equal(result.crf.unary, results[0].crf.unary)
        assert result.energy <= result.before_energy
        assert_consistent(result)


@every_mode
@pytest.mark.filterwarnings("ignore:smoothing erased")
def test_no_smoothing_gives_each_pixel_its_best_label(hints):
    result = segcrf.segment(COFFEE, smoothness=0, **hints)
    assert result.smoothness == 0
    assert np.array_equal(result.labels, result.before)
    assert np.array_equal(result.before, segcrf.segment(COFFEE, **hints).before)
    assert np.array_equal(result.labels, np.take(result.class_ids, result.crf.unary.argmin(-1)))


@every_mode
def test_grey_labels_ignore_scale_shift_dtype_and_strides(hints):
    grey = COFFEE[..., 1]
    expected = segcrf.segment(grey, **hints).labels
    for same in (
        grey / 255,
        (grey * 257.0).astype(">u2"),
        np.asfortranarray(grey.astype("i2") - 999),
    ):
        assert np.array_equal(segcrf.segment(same, **hints).labels, expected)


@every_mode
def test_masked_pixels_influence_nothing(hints):
    mask = ~disc(COFFEE.shape[:2], (55, 70), 12)
    result = segcrf.segment(COFFEE, mask=mask, **hints)
    with pytest.warns(segcrf.SegcrfWarning, match="NaN"):
        holed = segcrf.segment(np.where(mask[..., np.newaxis], COFFEE, np.nan), **hints)
    assert np.array_equal(holed.labels, result.labels)
    assert np.array_equal(result.mask, mask)
    assert not result.labels[~mask].any()
    assert_consistent(result)


def test_the_number_of_threads_changes_nothing(monkeypatch):
    image, outcomes = COFFEE.repeat(3, 0).repeat(3, 1), []
    for threads in "1", "3":
        monkeypatch.setenv("SEGCRF_THREADS", threads)
        outcomes.append(segcrf.segment(image, box=np.multiply(BOX, 3)))
    assert np.array_equal(outcomes[0].labels, outcomes[1].labels)
    assert outcomes[0].energy == outcomes[1].energy


@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (7,), (20, 20), (20, 20, 3)])
def test_a_constant_image_has_one_class(shape):
    result = segcrf.segment(np.full(shape, 7), classes=3)
    assert result.class_ids == (1,)
    assert (result.labels == 1).all()


def test_more_classes_than_colors():
    truth = stripes((10, 30), 3)
    assert np.array_equal(segcrf.segment(truth, classes=8).labels, truth + 1)


@pytest.mark.parametrize("box", [(0, 0, 80, 60), (-20, -5, 500, 500), (19.5, 9.5, 60.5, 50.5)])
def test_boxes_of_the_whole_image_beyond_it_or_of_floats(box):
    truth = disc((60, 80), (30, 40), 18)
    assert iou(segcrf.segment(noisy(truth, 0.2), box=box).labels == 1, truth) > 0.97


@pytest.mark.parametrize("sigma", [0, 1])
def test_a_box_with_no_object_warns(sigma):
    with pytest.warns(segcrf.SegcrfWarning, match="no distinct object"):
        segcrf.segment(noisy(np.zeros((80, 80, 3)), sigma), box=(20, 20, 60, 60))


@pytest.mark.parametrize("scribbled", [False, True])
def test_an_erased_class_warns(scribbled):
    truth, marks = disc((40, 40), (20, 20), 5), np.zeros((40, 40), int)
    marks[2], marks[20, 20] = 1, 2
    with pytest.warns(segcrf.SegcrfWarning, match="erased class 2"):
        segcrf.segment(noisy(truth, 0.1), smoothness=1e4, scribbles=marks if scribbled else None)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"box": (50, 10, 20, 40)}, "reversed: the order is left, top, right, bottom"),
        ({"box": (10, 10, 10, 40)}, "empty"),
        ({"box": (200, 10, 300, 40)}, "outside the image, whose size is 150×100"),
        ({"box": (1, 2, 3)}, "4 numbers"),
        ({"box": BOX, "classes": 2}, "classes can't be used with box"),
        ({"box": BOX, "scribbles": STROKES * 3}, "1 for object or 2 for background"),
        ({"box": (10, 10, 12, 12), "mask": STROKES}, "only masked pixels"),
        ({"scribbles": STROKES == 1}, "only class 1"),
        ({"scribbles": STROKES * 0}, "no pixel"),
        ({"scribbles": STROKES[1:]}, r"\(99, 150\).*\(100, 150\)"),
        ({"scribbles": -STROKES.astype(int)}, "ids from 1"),
        ({"classes": 0}, "classes"),
        ({"classes": 1000}, "at most 256"),
        ({"smoothness": -1}, "smoothness"),
        ({"model": "cells.npz"}, "Model.load"),
        ({"solver": "icm", "maxflow": "grid"}, "maxflow"),
    ],
)
def test_bad_arguments_are_explained(arguments, message):
    with pytest.raises(segcrf.InputError, match=message):
        segcrf.segment(COFFEE, **arguments)


def test_an_image_too_large_for_memory_is_refused():
    with pytest.raises(segcrf.InputError, match=r"GB.*--tile"):
        segcrf.segment(np.broadcast_to(np.float32(0), (10**6, 10**6)))


@pytest.mark.parametrize("share", [0.05, 0.5])
def test_noisy_cells_finer_than_the_working_size_are_found(share):
    rng = np.random.default_rng(0)
    hills = ndimage.gaussian_filter(rng.normal(size=(800, 800)), 3)
    cells = hills > np.quantile(hills, 1 - share)
    result = segcrf.segment(3.5 * cells + rng.normal(size=cells.shape))
    assert result.class_ids == (1, 2)
    assert np.mean((result.labels == 2) != cells) < share / 10
