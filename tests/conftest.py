"""Kernels check no bounds in use. Under test they all do, so that a stray index is an error."""

import os
from importlib.util import find_spec
from pathlib import Path

import pytest

# Set NUMBA_BOUNDSCHECK=0 to test them as users run them.
if os.environ.setdefault("NUMBA_BOUNDSCHECK", "1") == "1":
    os.environ["NUMBA_OPT"] = "1"  # compiles sooner, and checked loops run no slower
os.environ["NUMBA_CACHE_DIR"] = str(Path(__file__).parent.parent / ".numba_cache")

# `make test` has Firefox's driver, but the wheels-only runs of `make test-versions` don't.
collect_ignore = [] if find_spec("marionette_driver") else ["editor/test_firefox.py"]

TESTS = Path(__file__).parent
# Beside the browser's: whole jobs that fit many models, read many files or run on Dask.
SLOW = {
    "cli/test_annotations.py",
    "cli/test_meaning.py",
    "cli/test_train.py",
    "editor/test_applying.py",
    "editor/test_firefox.py",
    "tasks/training/test_quality.py",
    "tasks/training/test_train.py",
    "tiled/test_cluster.py",
    "tiled/test_labelling.py",
}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "browser" in item.fixturenames or item.path.relative_to(TESTS).as_posix() in SLOW:
            item.add_marker(pytest.mark.slow)


def pytest_runtest_setup(item):
    is_wanted = find_spec("transformers") or os.environ.get("SEGCRF_REQUIRE_NETWORK")
    if item.get_closest_marker("network") and not is_wanted:
        pytest.skip("the network extra is not installed")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    """Skip the tests that need PyMaxflow where it has no wheel."""
    try:
        return (yield)
    except ModuleNotFoundError as error:
        if "maxflow" not in str(error).lower() or find_spec("maxflow"):
            raise
        pytest.skip("PyMaxflow is not installed")
