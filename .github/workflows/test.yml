name: Tests

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  everything:
    name: Every suite, on Debian
    runs-on: ubuntu-24.04
    container:
      image: python:3.11-bookworm
      # Tests wait for orphaned processes to end, so something must reap them.
      options: --init
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
      - run: .ci/run

  host:
    name: The tool on ${{ matrix.runner }}
    strategy:
      fail-fast: false
      matrix:
        # llvmlite has no wheel for Intel Macs.
        runner: [ubuntu-24.04-arm, windows-2025, macos-15]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: python make.py build
      - name: Verify the example library
        run: .venv/${{ runner.os == 'Windows' && 'Scripts' || 'bin' }}/kernelyard verify configs/example.toml
      - run: python make.py test -rs
        env:
          # With this set, a test that needs qemu or the like fails. Without it, that test is skipped.
          CI: ""

  wheels:
    name: Cross-build wheels on Linux
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: python -m pip install --editable .
      - name: The example library
        run: kernelyard build configs/example.toml --wheel --target all-platforms
      - name: The kernels that test the runtime
        shell: python
        env:
          PYTHONPATH: tests
        run: |
          from pathlib import Path
          from kernelyard.pipeline.package.outputs import write_wheels
          from kernelyard.tasks.model.targets import TARGETS
          from support import handmade
          write_wheels(Path("build/kernels"), handmade.package("hand", *TARGETS.values()))
      - uses: actions/upload-artifact@v4
        with:
          name: wheels
          path: build/kernels/dist
          if-no-files-found: error

  installed:
    name: Those wheels on ${{ matrix.runner }}, Python ${{ matrix.python }}
    needs: wheels
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm, windows-2025, macos-15, macos-15-intel]
        python: ["3.11", "3.x"]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - uses: actions/download-artifact@v4
        with:
          name: wheels
          path: dist
      - run: python -m pip install numpy pytest
      - run: python -m pip install --no-index --find-links dist example hand
      - run: python configs/call_example.py
      - run: pytest -q tests/tasks/runtime/test_{arrays,calls,memory,plain_functions,routines,scalars}.py
        env:
          HANDMADE_PACKAGE: hand
