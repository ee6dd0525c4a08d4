import os
import signal
import subprocess
import sys
import warnings
from pathlib import Path

import numba
import pytest

import segcrf
from segcrf.cli import terminal

ROOT = Path(__file__).parents[2]
ENVIRONMENT = os.environ | {"PYTHONPATH": str(ROOT)}
# The command, with a task that says when it starts and then never ends.
ENDLESS = """
import threading
import signal
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits it as ignored
from segcrf.cli.app import main
from segcrf.batch import outputs
outputs.result_sheet = lambda *_, **__: print("working", flush=True) or threading.Event().wait()
main()
"""


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("segment", "IMAGE"),
        ("segment a.png --colour", "--colour"),
        ("segment a.png --box 9,9,3,3", "left, top, right, bottom"),
        ("segment a.png --box 1,2,3", "four whole numbers"),
        ("segment a.png --classes 0", "--classes"),
        ("segment a.png --classes 2 --box 1,1,9,9", "--classes can't be used with --box"),
        ("segment a.png --split", "--split needs --objects"),
        ("segment a.png --box 1,1,5,9,9,5", "X0,Y0,Z0,X1,Y1,Z1"),
        ("segment a.png b.png --save-model m", "one image"),
        ("segment a.png --solver magic", "graphcut"),
        ("segment a.png --solver icm --maxflow grid", "maxflow"),
        ("segment a.png --smoothness nan", "finite"),
        ("segment a.png --spacing 1,0", "--spacing"),
        ("segment a.png --channel-axis last", "--channel-axis"),
        ("denoise a.png --noise flips --sigma 3", "sigma"),
        ("refine a.npy --gaussian-sigma 3", "--dense"),
        ("refine a.npy --dense --gaussian-sigma 0", "--gaussian-sigma must"),
        ("refine a.npy --solver alpha_expansion", "'alpha_expansion'"),
        ("refine a.npy --balance 2", "0 to 1"),
        ("refine a.npy --dense --solver bp", "--dense"),
        ("refine a.npy --channel-axis 0", "--class-axis"),
        ("train a.png b.png", "--model"),
    ],
)
def test_wrong_usage_gets_one_line_and_status_2(command, line, advice):
    (complaint,) = command(line, status=2).complaints
    assert advice in complaint
    assert not os.listdir()


def test_a_missing_or_damaged_companion_gets_one_line(command, photo):
    Path("m.npz").write_bytes(b"PK damaged")
    assert "damaged" in command("segment a.png --model m.npz", status=1).err
    assert command("segment a.png --mask gone", status=1).complaints == [
        "error: gone: no such file"
    ]


def test_no_command_shows_the_help(command):
    assert "segment" in command("", status=2).err
    assert command("--version").out == f"segcrf {segcrf.__version__}\n"


def test_compiling_is_announced_once(capsys):
    with terminal.announcing_compilation():
        assert [numba.njit(lambda: 1)(), numba.njit(lambda: 2)()] == [1, 2]
    assert capsys.readouterr().err.count("Compiling") == 1


@pytest.mark.parametrize("launcher", [["-m", "segcrf"], [ROOT / "cli.py"]])
def test_help_loads_no_heavy_library(launcher):
    arguments = [sys.executable, "-X", "importtime", *launcher, "segment", "--help"]
    done = subprocess.run(arguments, env=ENVIRONMENT, capture_output=True, text=True, check=True)
    assert "--scribbles" in done.stdout
    assert "numpy" not in done.stderr


def test_a_box_on_a_photo_loads_no_library_that_it_does_not_need(tmp_path):
    """Each would add 0.03 to 1 s to the command. Numba itself imports the top of SciPy."""
    box = [ROOT / "sample_images" / "coffee.png", "--box", "70,10,490,390", "--out", tmp_path]
    arguments = [sys.executable, "-X", "importtime", "-m", "segcrf", "segment", *box]
    subprocess.run(arguments, env=ENVIRONMENT, capture_output=True, check=True)  # it may compile
    done = subprocess.run(arguments, env=ENVIRONMENT, capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert {"numba", "cv2"} <= loaded
    heavy = {f"scipy.{part}" for part in ("linalg", "ndimage", "optimize", "sparse", "spatial")}
    heavy |= {"scipy.special", "skimage", "matplotlib", "tifffile", "nibabel", "dask", "zarr"}
    heavy |= {"torch", "transformers", "rich", "numba.np.arrayobj"}  # the last is for compiling
    assert loaded & heavy == set()


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such signals")
def test_ctrl_c_ends_a_running_job_with_one_line_and_no_output(photo):
    arguments = [sys.executable, "-c", ENDLESS, "segment", "a.png", "--classes", "1"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(arguments, env=ENVIRONMENT, **pipes) as process:
        try:
            assert process.stdout.readline() == "working\n"
            process.send_signal(signal.SIGINT)
            lines = process.communicate(timeout=60)[1].splitlines()
        finally:
            process.kill()
    assert process.returncode == 130
    assert [line for line in lines if not line.startswith("Compiling")] == ["error: interrupted"]
    assert os.listdir() == ["a.png"]


@pytest.mark.parametrize("category", [DeprecationWarning, FutureWarning])
def test_what_libraries_tell_programmers_is_not_printed(command, photo, monkeypatch, category):
    def denoise(*arguments, plain=segcrf.denoise, **keywords):
        warnings.warn("renamed", category, stacklevel=1)
        return plain(*arguments, **keywords)

    monkeypatch.setattr(segcrf, "denoise", denoise)
    assert not command("denoise a.png").complaints
