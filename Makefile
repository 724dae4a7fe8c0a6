PYTHON ?= python3
BIN := .venv/bin
# For the tests: a browser, a DICOM validator, and what Qt and Slicer's views need.
DEBIAN_PACKAGES := chromium dicom3tools fonts-dejavu-core libegl1 libfontconfig1 libgl1 libosmesa6 \
	libxcb-cursor0 libxcb-icccm4 libxcb-keysyms1 libxcb-shape0 libxkbcommon-x11-0

.PHONY: demo gui test lint benchmark system-packages

demo: .venv/.engine
	$(BIN)/breast-dce demo -o demo

test: .venv/.dev system-packages
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile

gui: .venv/.dev system-packages
	$(BIN)/python Testing/host/gui.py

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: .venv/.dev
	$(BIN)/python benchmarks/suite.py $(if $(EXAM),"$(EXAM)") $(OPTIONS)

$(BIN)/python:
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --upgrade pip

.venv/.engine: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/.dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@ .venv/.engine

system-packages:
	@if dpkg -s $(DEBIAN_PACKAGES) >/dev/null 2>&1; then :; \
	elif [ "$$(id -u)" = 0 ] && command -v apt-get >/dev/null; then \
		apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -qq -y $(DEBIAN_PACKAGES) >/dev/null; \
	else echo "Some tests need these Debian packages, or their like: $(DEBIAN_PACKAGES)"; fi
