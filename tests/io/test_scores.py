import numpy as np
import pytest
import tifffile
from PIL import Image

from segcrf import InputError, write_labels
from segcrf.io.scores import read_matrix, read_scores

SCORES = np.random.default_rng(0).dirichlet(np.ones(4), (6, 9)).astype(np.float32)


def test_arrays_keep_their_axes(tmp_path):
    batch = np.moveaxis(SCORES, -1, 0)[np.newaxis].astype(np.float16)
    np.savez_compressed(tmp_path / "a.npz", softmax=batch, names=["a", "b", "c", "d"])
    scores = read_scores(tmp_path / "a.npz")
    np.testing.assert_array_equal(scores.samples, batch, strict=True)
    assert scores.channel_axis == -1


def test_an_archive_of_several_maps_is_refused_with_their_names(tmp_path):
    np.savez(tmp_path / "a.npz", first=SCORES, second=SCORES)
    with pytest.raises(InputError, match="first, second"):
        read_scores(tmp_path / "a.npz")


@pytest.mark.parametrize(("planar", "axis"), [("contig", 2), ("separate", 0)])
def test_the_bands_of_a_tiff_are_classes_even_if_one_is_marked_as_alpha(tmp_path, planar, axis):
    stored = np.moveaxis(SCORES, -1, axis)
    tifffile.imwrite(tmp_path / "a.tif", stored, photometric="rgb", planarconfig=planar)
    scores = read_scores(tmp_path / "a.tif")
    np.testing.assert_array_equal(scores.samples, stored)
    assert scores.channel_axis == axis


@pytest.mark.parametrize("mode", ["L", "LA", "RGB", "RGBA", "P"])
def test_a_grey_map_is_one_channel_however_it_was_saved(tmp_path, mode):
    grey = np.arange(0, 216, 4, np.uint8).reshape(6, 9)
    picture = Image.fromarray(grey)
    (picture.quantize(54) if mode == "P" else picture.convert(mode)).save(tmp_path / "a.png")
    np.testing.assert_array_equal(read_scores(tmp_path / "a.png").samples, grey)


def test_a_color_palette_is_never_taken_for_probabilities(tmp_path):
    write_labels(tmp_path / "a.png", [[0, 200]], colors={200: (1, 2, 3)})
    with pytest.raises(InputError, match='kind="labels"'):
        read_scores(tmp_path / "a.png")
    scores = read_scores(tmp_path / "a.png", are_labels=True)
    assert (scores.samples.tolist(), scores.placement.legend.colors[200]) == ([[0, 200]], (1, 2, 3))


def test_tables_as_text_and_as_arrays(tmp_path):
    (tmp_path / "a.csv").write_text("0, 2\n2 0\n")
    np.save(tmp_path / "a.npy", [[0, 2], [2, 0]])
    for name in ("a.csv", "a.npy"):
        assert read_matrix(tmp_path / name).tolist() == [[0, 2], [2, 0]]
