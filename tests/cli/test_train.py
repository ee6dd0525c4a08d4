import numpy as np
import tifffile

import segcrf


def test_a_model_is_trained_on_folders_paired_by_name(command, photo, square):
    for name, rows in {"a": np.s_[:], "b": np.s_[4:]}.items():
        segcrf.write_image(f"images/{name}.tif", photo[rows])
        segcrf.write_labels(f"truth/{name}_gt.png", 5 + 4 * square[rows])
    assert "2 classes (5, 9) from 2 images" in command("train images truth --model m/x.npz").out
    command("segment a.png --model m/x.npz")
    assert np.mean(segcrf.read_labels("segcrf-out/a.labels.png") == 5 + 4 * square) > 0.98


def test_a_bad_pair_stops_training_before_anything_is_written(command, photo, square, tmp_path):
    segcrf.write_labels("truth.png", square[:9])
    (line,) = command("train a.png truth.png --model m.npz", status=1).complaints
    assert "32×9" in line
    assert "overwrite" in command("train a.png truth.png --model a.png", status=2).err
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.png", "truth.png"]


def test_no_data_in_labels_is_unlabelled_and_hides_nothing(command, photo, square, tmp_path):
    strokes = np.zeros(square.shape, np.uint8)
    strokes[12, 12:20], strokes[2, 2:30] = 2, 1
    tifffile.imwrite("voids.tif", strokes, extratags=[("GDAL_NODATA", "s", 0, "0")])
    tifffile.imwrite("zeros.tif", strokes)
    assert "2 classes (1, 2)" in command("train a.png voids.tif --model voids.npz").out
    command("train a.png zeros.tif --ignore 0 --model zeros.npz")
    assert (tmp_path / "voids.npz").read_bytes() == (tmp_path / "zeros.npz").read_bytes()
