"""Time the command as a whole process, beside a script that does its job with grabCut."""

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from common import print_table, timed

ROUNDS = 7
COFFEE = str(Path(__file__).parent.parent / "sample_images" / "coffee.png")
GRABCUT_SCRIPT = """
import sys, cv2, numpy as np
image = cv2.imread(sys.argv[1])
mask = np.zeros(image.shape[:2], np.uint8)
cv2.grabCut(image, mask, (70, 10, 420, 380), None, None, 5, cv2.GC_INIT_WITH_RECT)
cv2.imwrite(sys.argv[2], 255 * (mask & 1))
"""


def seconds(arguments: list[str], **environment: str) -> float:
    run = partial(subprocess.run, env=os.environ | environment, check=True, capture_output=True)
    return timed(partial(run, [sys.executable, *arguments]))[1]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        segment = ["-m", "segcrf", "segment", COFFEE, "--out", folder]
        boxed = [*segment, "--box", "70,10,490,390"]
        commands = {
            "`segcrf --help`": ["-m", "segcrf", "--help"],
            "`segcrf segment coffee.png --box 70,10,490,390`": boxed,
            "A script of `cv2.grabCut`": ["-c", GRABCUT_SCRIPT, COFFEE, f"{folder}/mask.png"],
            "`segcrf segment coffee.png`": segment,
        }
        # In turn, so that a busy moment slows them all.
        rounds = [[seconds(command) for command in commands.values()] for _ in range(ROUNDS)]
        times = dict(zip(commands, np.min(rounds, axis=0), strict=True))
        times["The box the first time, compiling"] = seconds(boxed, NUMBA_CACHE_DIR=folder)
    print_table(
        ["Whole process", "Seconds"], ([name, f"{time:.2f}"] for name, time in times.items())
    )
