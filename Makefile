PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin

.PHONY: build test test-slow lint bench clean

build: $(VENV)/runtime  ## Build the example library and call it
	$(BIN)/kernelyard build configs/example.toml
	PYTHONPATH=build/kernels $(BIN)/python configs/call_example.py

test: $(VENV)/dev  ## Run the tests
	$(BIN)/pytest -q -n auto

test-slow: $(VENV)/dev  ## Run the tests that take minutes
	$(BIN)/pytest -q -m slow

lint: $(VENV)/dev build/view  ## Run ruff on everything and mypy on the source
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy -p kernelyard

bench: $(VENV)/dev  ## Run the benchmarks; ONLY="loops arrays" picks some
	$(BIN)/python -m benchmarks $(ONLY)

clean:
	rm -rf build .kernelyard

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/runtime: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@ $(VENV)/runtime

# mypy cannot follow setuptools' package-dir, so it reads the two folders through links.
build/view:
	mkdir -p $@/kernelyard
	ln -s ../../../pipeline ../../../tasks $@/kernelyard/
