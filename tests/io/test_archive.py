import zipfile

import numpy as np
import pytest

from segcrf import InputError
from segcrf.io.formats.archive import read_archive, write_archive

ARRAYS = {"weights": np.arange(12.0).reshape(3, 4), "names": np.array(["é", "b"])}


def test_an_archive_reads_back_and_is_plain_npz(tmp_path):
    write_archive(tmp_path / "a.model", "model", 1, ARRAYS)
    np.testing.assert_equal(read_archive(tmp_path / "a.model", "model", 2), ARRAYS)
    np.testing.assert_equal(np.load(tmp_path / "a.model")["weights"], ARRAYS["weights"])


def test_equal_arrays_give_equal_files_on_any_day(tmp_path):
    write_archive(tmp_path / "a.model", "model", 1, ARRAYS)
    with zipfile.ZipFile(tmp_path / "a.model") as archive:
        assert {entry.date_time[0] for entry in archive.infolist()} == {1980}


def test_errors_say_what_is_wrong_with_the_file(tmp_path):
    write_archive(tmp_path / "newer", "model", 2, ARRAYS)
    write_archive(tmp_path / "other", "tagger", 1, ARRAYS)
    np.savez(tmp_path / "plain.npz", **ARRAYS)
    np.savez(tmp_path / "pickle.npz", code=np.array([print], object))
    reasons = {
        "newer": "newer version",
        "other": "a tagger file",
        "plain.npz": "not a model",
        "pickle.npz": "never loaded",
    }
    for name, reason in reasons.items():
        with pytest.raises(InputError, match=reason):
            read_archive(tmp_path / name, "model", 1)


def test_damage_is_refused_or_harmless(tmp_path):
    path, rng, refused = tmp_path / "a.model", np.random.default_rng(0), 0
    write_archive(path, "model", 1, ARRAYS)
    whole = path.read_bytes()
    for _ in range(200):
        damaged = bytearray(whole)
        damaged[rng.integers(len(whole))] ^= 1 << rng.integers(8)
        path.write_bytes(damaged)
        try:
            for name, array in read_archive(path, "model", 1).items():
                np.testing.assert_equal(array, ARRAYS[name])
        except InputError:
            refused += 1
    assert refused > 50
