# The tests on real exams are skipped here, since those exams are not part of the project.
name: Tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    name: ${{ matrix.name }}
    runs-on: ubuntu-latest
    # The Makefile names Debian's packages, and installs them as root.
    container: python:${{ matrix.python }}-bookworm
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        include:
          - name: Python 3.11
            python: "3.11"
          - name: Python 3.12 with Slicer's versions
            python: "3.12"
            constraints: Testing/slicer-constraints.txt
    steps:
      - uses: actions/checkout@v4
      - name: Install torch without CUDA
        run: |
          make .venv/bin/python
          .venv/bin/python -m pip install torch torchvision --index-url https://download.pytorch.org/whl/cpu
      - name: Install the rest in Slicer's versions
        if: matrix.constraints
        # antspyx's pins exclude Slicer's numpy and scipy, so it is installed without them, as the module does.
        run: |
          .venv/bin/python -m pip install --constraint ${{ matrix.constraints }} --editable '.[test]' matplotlib pandas pyyaml requests webcolors
          .venv/bin/python -m pip install --no-deps 'antspyx>=0.6,<0.7'
          touch .venv/.engine .venv/.dev
      - name: Lint
        if: ${{ !matrix.constraints }}
        run: make lint
      - name: Test
        run: make test
