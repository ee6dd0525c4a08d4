PYTHON ?= python3
# The oldest and the newest Python that segcrf supports: a version for uv to find, or a path.
OLDEST ?= 3.11
NEWEST ?= 3.15
TESTS ?= -n 2 --dist loadfile
UV = .venv-uv/bin/uv

.PHONY: demo test lint test-quick test-slow test-network test-napari test-versions test-oldest test-newest clean

demo: .venv-demo/installed
	.venv-demo/bin/segcrf segment sample_images/coffee.png

# Side by side, since mypy alone would leave a core idle.
test: .venv/installed
	$(MAKE) --no-print-directory --jobs 2 lint test-quick

lint: .venv/installed
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy

test-quick: .venv/installed
	.venv/bin/pytest -n 2 --dist loadfile -m "not slow"

test-slow: .venv/installed
	.venv/bin/pytest -n 2 --dist loadfile -m slow

test-network: .venv-network/installed
	SEGCRF_REQUIRE_NETWORK=1 .venv-network/bin/pytest -m network

test-napari: .venv-napari/installed
	SEGCRF_REQUIRE_NAPARI=1 xvfb-run --auto-servernum .venv-napari/bin/pytest tests/napari

test-versions: test-oldest test-newest

test-oldest: INTERPRETER = $(OLDEST)
test-oldest: RESOLUTION = lowest-direct
test-newest: INTERPRETER = $(NEWEST)
test-newest: RESOLUTION = highest

# Wheels only: an install that needed a compiler would fail here.
test-oldest test-newest: test-%: $(UV)
	$(UV) venv --quiet --clear --python $(INTERPRETER) .venv-$*
	$(UV) pip install --quiet --python .venv-$* --resolution $(RESOLUTION) --only-binary :all: \
		--requirements pyproject.toml --extra test
	.venv-$*/bin/python -m pytest $(TESTS)

$(UV):
	$(PYTHON) -m venv .venv-uv
	.venv-uv/bin/pip install --quiet uv

.venv-demo/installed: pyproject.toml
	$(PYTHON) -m venv .venv-demo
	.venv-demo/bin/pip install --quiet --editable .
	touch $@

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	.venv/bin/pip install --quiet --editable ".[dev]"
	touch $@

.venv-network/installed: pyproject.toml
	$(PYTHON) -m venv .venv-network
	.venv-network/bin/pip install --quiet --editable ".[network,dev]" torch==2.13.0
	touch $@

.venv-napari/installed: pyproject.toml
	$(PYTHON) -m venv .venv-napari
	.venv-napari/bin/pip install --quiet --editable ".[napari]" PyQt6 pytest
	touch $@

clean:
	rm -rf .venv .venv-* segcrf-out build *.egg-info
