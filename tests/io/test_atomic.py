import errno

import pytest

from segcrf.io.outputs.atomic import replacing, write_text


def test_a_failed_write_leaves_the_old_file_and_no_draft(tmp_path):
    write_text(tmp_path / "a.txt", "old")
    with pytest.raises(OSError, match=r"a\.txt"), replacing(tmp_path / "a.txt") as draft:
        draft.write_text("ne")
        raise OSError(errno.ENOSPC, "No space left on device")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"a.txt": "old"}


def test_a_name_of_the_greatest_length_can_be_written(tmp_path):
    write_text(tmp_path / ("a" * 251 + ".txt"), "é")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == ["é".encode()]
