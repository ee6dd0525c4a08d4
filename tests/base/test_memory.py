import subprocess
import sys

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


@pytest.mark.skipif(sys.platform != "linux", reason="others don't enforce ulimit -v")
def test_the_command_refuses_too_little_address_space(tmp_path):
    def run(*arguments):
        command = ["sh", "-c", 'ulimit -v 800000; exec "$@"', "sh", sys.executable, "-m", "segcrf"]
        return subprocess.run([*command, *arguments], capture_output=True, text=True, timeout=60)

    refused = run("segment", "sample_images/text.png", "--out", tmp_path)
    assert refused.returncode == 1
    assert refused.stderr.startswith("error: ulimit -v allows 800000 kB")
    assert refused.stderr.count("\n") == 1
    assert run("segment", "--help").returncode == 0
