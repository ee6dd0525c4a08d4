import pytest

from segcrf import InputError
from segcrf.base import memory


@pytest.mark.parametrize(("content", "fits"), [("max\n", True), ("100000000\n", False)])
@pytest.mark.parametrize(
    ("groups", "file"),
    [
        ("0::/\n", "memory.max"),
        ("0::/jobs/7\n", "jobs/memory.max"),
        ("5:cpu:/\n4:memory:/docker/7\n", "memory/memory.limit_in_bytes"),
    ],
)
def test_a_containers_limit_counts(groups, file, content, fits, tmp_path, monkeypatch):
    (tmp_path / file).parent.mkdir(exist_ok=True)
    (tmp_path / file).write_text(content)
    (tmp_path / "own").write_text(groups)
    monkeypatch.setattr(memory, "_OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(memory, "_CGROUP_ROOT", tmp_path)
    assert (memory.memory_limit() > 2e8) == fits
    if not fits:
        with pytest.raises(InputError, match=r"a job needs about 0\.2 GB.* 0\.1 GB: use tiles"):
            memory.require_memory(2e8, "a job", "use tiles")
