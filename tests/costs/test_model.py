from pathlib import Path

import numpy as np
import pytest

import segcrf
from segcrf.io.formats.archive import read_archive, write_archive

FORMAT_1 = Path(__file__).parents[1] / "fixtures" / "mixtures-1.npz"
COFFEE = segcrf.read_image(Path(__file__).parents[2] / "sample_images" / "coffee.png")[::4, ::4]


def test_a_saved_model_gives_the_same_labels(tmp_path):
    result = segcrf.segment(COFFEE, classes=3)
    result.model.save(tmp_path / "model")
    again = segcrf.segment(COFFEE, model=segcrf.Model.load(tmp_path / "model"))
    assert np.array_equal(again.labels, result.labels)
    assert (again.energy, again.smoothness) == (result.energy, result.smoothness)


def test_the_model_of_a_box_finds_the_object_elsewhere():
    result = segcrf.segment(COFFEE, box=(18, 3, 121, 98))
    mirrored = segcrf.segment(COFFEE[:, ::-1], model=result.model)
    assert np.mean(mirrored.labels[:, ::-1] == result.labels) > 0.85


@pytest.mark.parametrize("version", [1, 2])
def test_a_file_of_each_format_still_loads(version):
    """It holds the scribbled classes 3 (red) and 8 (blue)."""
    image = np.repeat(np.uint8([[[200, 40, 40], [40, 40, 200]]]), 6, axis=1)
    model = segcrf.Model.load(FORMAT_1.with_stem(f"mixtures-{version}"))
    assert segcrf.segment(image, model=model).labels.tolist() == [[3] * 6 + [8] * 6]


def test_other_channels_are_refused_and_other_units_adapted_to():
    model = segcrf.Model.load(FORMAT_1)
    with pytest.raises(segcrf.InputError, match="3 channels, but the image has 1"):
        segcrf.segment(COFFEE[..., 0], model=model)
    model = segcrf.segment(COFFEE, classes=3).model
    labels = segcrf.segment(COFFEE, model=model).labels
    for other in COFFEE / 255, COFFEE * np.uint16(257):
        assert np.mean(segcrf.segment(other, model=model).labels == labels) > 0.999


def test_a_newer_file_says_so(tmp_path):
    write_archive(tmp_path / "model", "model", 3, {})
    with pytest.raises(segcrf.InputError, match="newer version"):
        segcrf.Model.load(tmp_path / "model")


def test_a_truncated_file_is_refused(tmp_path):
    (tmp_path / "model").write_bytes(FORMAT_1.read_bytes()[:900])
    with pytest.raises(segcrf.InputError, match="damaged"):
        segcrf.Model.load(tmp_path / "model")


@pytest.mark.parametrize(
    "damage",
    [
        lambda a: None,
        lambda a: np.append(a, [4, 5]),
        lambda a: np.full(a.shape, np.nan),
        lambda a: np.array("x"),
    ],
    ids=["missing", "longer", "nan", "text"],
)
def test_damage_to_any_array_is_refused(tmp_path, damage):
    arrays = read_archive(FORMAT_1, "model", 1)
    for name in arrays:
        changed = {**arrays, name: damage(arrays[name])}
        write_archive(
            tmp_path / name, "model", 1, {k: a for k, a in changed.items() if a is not None}
        )
        with pytest.raises(segcrf.InputError, match="damaged"):
            segcrf.Model.load(tmp_path / name)


def test_a_view_of_one_thing_is_not_taken_for_another_exposure():
    model = segcrf.segment(COFFEE, classes=3).model
    views = [COFFEE[y : y + 20, x : x + 20] for y in (0, 40, 80) for x in range(0, 130, 40)]
    assert not [v for v in views if "adapt" in segcrf.segment(v, model=model).guesses]
    assert segcrf.segment(COFFEE // 2, model=model).guesses["adapt"]
