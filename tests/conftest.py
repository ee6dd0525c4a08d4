"""Kernels check no bounds in use. Under test they all do, so that a stray index is an error."""

import os
from pathlib import Path

# Set NUMBA_BOUNDSCHECK=0 to test them as users run them.
os.environ.setdefault("NUMBA_BOUNDSCHECK", "1")
os.environ["NUMBA_CACHE_DIR"] = str(Path(__file__).parent.parent / ".numba_cache")
