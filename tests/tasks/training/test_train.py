from pathlib import Path

import numpy as np
import pytest

import segcrf
from segcrf import InputError, SegcrfWarning

FIXTURE = Path(__file__).parents[2] / "fixtures" / "softmax-1.npz"


def textures(seed, shape=(64, 64)):
    """Return an image whose halves have one mean and different grain, and its labels 3 and 7."""
    truth = np.where(np.indices(shape)[-1] < shape[-1] // 2, 3, 7)
    return 100 + 2 * truth**1.5 * np.random.default_rng(seed).normal(size=shape), truth


def accuracy(model, image, truth, **keywords):
    return np.mean(segcrf.segment(image, model=model, **keywords).labels == truth)


@pytest.fixture(scope="module")
def model():
    return segcrf.train(*zip(textures(0), textures(1, (48, 80)), strict=True))


def test_texture_is_learnt_and_found_in_a_turned_image(model):
    image, truth = textures(2)
    assert model.class_ids == (3, 7)
    assert accuracy(model, image.T, truth.T) > 0.97


def test_a_saved_model_gives_the_same_costs(model, tmp_path):
    model.save(tmp_path / "model.npz")
    loaded, image = segcrf.Model.load(tmp_path / "model.npz"), textures(2)[0]
    first, second = (segcrf.segment(image, model=m) for m in (model, loaded))
    assert first.energy == second.energy and np.array_equal(first.crf.unary, second.crf.unary)


def test_a_stroke_corrects_what_it_marks_and_no_more(model):
    image, truth = textures(2)
    image[8:28, 40:60] = np.random.default_rng(0).normal(170, 9, (20, 20))
    marks, first = np.zeros_like(truth), segcrf.segment(image, model=model).labels
    wanted = 10 - first[18, 50]
    marks[18, 45:55] = truth[8:28, 40:60] = wanted
    segmenter = segcrf.Segmenter(image, model=model)
    labels = segmenter.update(scribbles=marks).labels
    assert np.mean(labels[10:26, 42:58] == wanted) > 0.95 and np.mean(labels == truth) > 0.9
    assert np.array_equal(segmenter.update(scribbles=0 * marks).labels, first)
    with pytest.raises(InputError, match="class 1, but the model has only 3, 7"):
        segmenter.update(scribbles=marks.clip(0, 1))


@pytest.mark.parametrize("version", [1, 2])
def test_a_file_of_each_format_still_segments(version):
    model = segcrf.Model.load(FIXTURE.with_stem(f"softmax-{version}"))
    assert accuracy(model, *textures(2)) > 0.97


@pytest.mark.parametrize("name", ["hidden", "output", "span", "ndim"])
def test_a_damaged_file_is_refused(name, tmp_path):
    with np.load(FIXTURE) as file:
        arrays = dict(file)
    part = arrays[f"appearance_{name}"]
    arrays[f"appearance_{name}"] = part[:, 1:] if part.ndim == 2 else -part
    np.savez(tmp_path / "model.npz", **arrays)
    with pytest.raises(InputError, match="damaged"):
        segcrf.Model.load(tmp_path / "model.npz")


def test_a_model_of_pictures_sees_each_slice_of_a_volume_alone(model):
    slices = [textures(seed)[0] for seed in (2, 3)]
    volume = segcrf.segment(np.stack(slices), model=model, channel_axis=None, spacing=(1, 2, 2))
    for costs, image in zip(volume.crf.unary, slices, strict=True):
        assert np.array_equal(costs, segcrf.segment(image, model=model).crf.unary)


def test_a_volume_is_learnt_from_two_labelled_slices():
    axes = {"channel_axis": None, "spacing": (3, 1, 1)}
    image, truth = textures(0, (6, 32, 32))
    truth[1:-1] = 0
    model = segcrf.train(image, truth, ignore=0, **axes)
    assert accuracy(model, *textures(1, (5, 24, 40)), **axes) > 0.95
    with pytest.raises(InputError, match="trained on 3-D images"):
        segcrf.segment(image[0], model=model)


def test_smoothing_is_learnt_where_it_helps_and_not_where_it_hurts():
    rng = np.random.default_rng(0)
    specks = rng.integers(2, size=(2, 96, 96))
    assert segcrf.train(specks + rng.normal(0, 0.5, specks.shape), specks).smoothness <= 0.25
    halves = (np.indices((2, 192, 192))[2] > 96).astype(int)
    assert segcrf.train(halves + rng.normal(0, 12, halves.shape), halves).smoothness >= 1


def test_the_fill_round_strokes_is_no_class_and_they_keep_their_ids():
    rng = np.random.default_rng(0)
    truth = np.indices((60, 60))[1] // 20
    image = np.uint8(np.eye(3)[truth] * 100 + rng.integers(100, size=(60, 60, 3)))
    strokes = np.zeros((60, 60), np.uint8)
    strokes[5:55, 10], strokes[5:55, 30], strokes[30, 50] = 3, 6, 9
    assert accuracy(segcrf.train(image, strokes, ignore=0), image, 3 * truth + 3) > 0.9
    with pytest.warns(SegcrfWarning, match="0, which is taken for 'not labelled'"):
        assert accuracy(segcrf.train(image, strokes), image, 3 * truth + 3) > 0.9
    assert segcrf.train(image, np.ma.masked_equal(strokes, 0), smoothness=1).class_ids == (3, 6, 9)
    assert segcrf.train(image, strokes, ignore=[], smoothness=1).class_ids == (0, 3, 6, 9)


@pytest.mark.parametrize("margin", [0, 4], ids=["exact", "generous"])
def test_the_ground_round_rare_objects_is_a_class(margin):
    image, truth = np.random.default_rng(0).normal(size=(80, 80)), np.zeros((80, 80), int)
    for label, (row, shade) in enumerate([(20, 9), (60, -9)], 1):
        image[row, 20:60] += shade
        truth[row - margin : row + margin + 1, 20:60] = label
    assert segcrf.train(image, truth, smoothness=0).class_ids == (0, 1, 2)


def test_strokes_that_stay_clear_of_the_outline_still_find_it():
    rows, columns = np.indices((128, 128)) - 64
    truth = 1 + (np.hypot(rows, columns) < 30)
    image = truth + np.random.default_rng(0).normal(0, 0.05, truth.shape)
    strokes = np.zeros_like(truth)
    strokes[64, 50:78], strokes[10, 10:118] = 2, 1
    assert accuracy(segcrf.train(image, strokes, ignore=0), image, truth) > 0.995


def test_neither_masked_pixels_nor_threads_change_the_model(tmp_path, monkeypatch):
    image, truth = textures(0)
    mask = np.indices(image.shape)[0] > 9
    for threads, filler in ((1, 0), (3, 999)):
        monkeypatch.setenv("SEGCRF_THREADS", str(threads))
        images, labels = (
            [np.where(mask, image, filler), image],
            [np.where(mask, truth, filler), truth],
        )
        segcrf.train(images, labels, mask=[mask, None]).save(tmp_path / f"{threads}.npz")
    assert (tmp_path / "1.npz").read_bytes() == (tmp_path / "3.npz").read_bytes()


def test_two_pixels_are_enough():
    image = np.array([[0, 255]], np.uint8)
    assert accuracy(segcrf.train(image, [[5, 2]]), image, [[5, 2]]) == 1


GREY, LABELS = textures(0, (8, 10))


@pytest.mark.parametrize(
    ("images", "labels", "message"),
    [
        ([], [], "images is empty"),
        ("photos/", "labels/", "list of arrays"),
        ([GREY, GREY], [LABELS], "each of 2 images; got 1"),
        ([GREY, GREY], [LABELS, LABELS.T], r"images\[1\].*transposed"),
        ([GREY, np.dstack([GREY] * 3)], [LABELS] * 2, r"images\[1\] is 2-D with 3 channels"),
        ([GREY], [0 * LABELS], "at least two classes"),
        ([np.zeros((20, 20))], [np.arange(400).reshape(20, 20)], "400 values"),
    ],
)
def test_bad_examples_are_named(images, labels, message):
    with pytest.raises(InputError, match=message):
        segcrf.train(images, labels)


def test_images_in_different_units_are_refused():
    image = np.arange(256, dtype=np.uint8).reshape(16, 16)
    with pytest.raises(InputError, match=r"images\[1\] is uint16.*same units"):
        segcrf.train([image, image * np.uint16(257)], [image > 99] * 2)


def test_what_lies_between_walls_is_no_background():
    walls = (np.indices((40, 40)) % 10 == 5).any(axis=0)
    assert segcrf.train(walls, 1 + walls, smoothness=0).background is None
