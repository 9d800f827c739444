PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin

.PHONY: build test test-slow other-numba lint bench clean

build: $(VENV)/runtime  ## Build the example library and call it
	$(BIN)/kernelyard build configs/example.toml
	PYTHONPATH=build/kernels $(BIN)/python configs/call_example.py

test: $(VENV)/dev  ## Run the tests
	$(BIN)/pytest -q -n auto

test-slow: other-numba $(VENV)/dev  ## Run the tests that take minutes
	$(BIN)/pytest -q -m slow

other-numba: .cache/other-numba/ready  ## Install the older supported Numba, for the slow tests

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

# It holds only Numba, and finds everything else in the main environment.
.cache/other-numba/ready: | $(VENV)/dev
	$(BIN)/python -m venv --clear $(@D)
	$(@D)/bin/python -m pip install --quiet 'numba==0.67.*'
	echo "import site; site.addsitedir('$$(echo $(abspath $(VENV))/lib/python*/site-packages)')" \
		> "$$(echo $(@D)/lib/python*/site-packages)/main.pth"
	touch $@

# mypy cannot follow setuptools' package-dir, so it reads the two folders through links.
build/view:
	mkdir -p $@/kernelyard
	ln -s ../../../pipeline ../../../tasks $@/kernelyard/
