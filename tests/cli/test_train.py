import numpy as np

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
