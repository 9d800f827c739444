PYTHON ?= python3
# Every compile process imports the compiler, and would otherwise translate its source again.
unexport PYTHONDONTWRITEBYTECODE
VENV := .venv
BIN := $(VENV)/bin

.PHONY: build test test-slow azurite other-numba actionlint foreign-python windows-python libraries test-libraries test-packs test-foreign test-windows test-windows-commands test-macos test-lowest test-newest gpu-folder test-gpu fuzz lint bench dataset report nightly clean

build: $(VENV)/runtime  ## Build the example library and call it
	$(BIN)/kernelyard build configs/example.toml
	PYTHONPATH=build/kernels $(BIN)/python configs/call_example.py

test: $(VENV)/dev  ## Run the tests
	$(BIN)/pytest -q -n auto

FOREIGN_TESTS := tests/test_foreign.py
WINDOWS_TESTS := $(wildcard tests/test_windows*.py)
MACOS_TESTS := $(wildcard tests/test_macos*.py)

test-slow: azurite other-numba actionlint foreign-python libraries $(VENV)/dev  ## Run the tests that take minutes
	$(BIN)/pytest -q -n auto --dist loadfile -m slow $(addprefix --ignore=,$(FOREIGN_TESTS) $(WINDOWS_TESTS) $(MACOS_TESTS))

azurite: .cache/azurite/ready  ## Install Microsoft's emulator of Azure's storage, for the slow tests

other-numba: .cache/other-numba/ready  ## Install the oldest Numba that packs support, for the slow tests

actionlint: .cache/actionlint/ready  ## Install the checker of GitHub's workflows, for the slow tests

foreign-python: .cache/foreign/ready  ## Fetch Python and NumPy for the other architecture, for the slow tests

windows-python: .cache/windows/ready  ## Fetch wine, and a Windows Python with kernelyard's dependencies

libraries: .cache/libraries/ready  ## Fetch four libraries that are written for Numba, and what their tests need

test-libraries: libraries  ## Adopt and ship all four, and run their own tests without Numba. The slow tests take two.
	ALL_LIBRARIES=1 $(BIN)/pytest -q -n auto -m slow tests/test_libraries.py

test-packs: .cache/pytensor/ready  ## Test packs of an application of python-graphblas, and of PyTensor
	.cache/pytensor/bin/python -m pytest -q tests/pack_libraries.py

# The next five targets repeat a sample of other tests. SAMPLE=N takes one in N of the quick ones, and SAMPLE=all takes
# every one, with the slow ones. For the first three, TESTS="..." gives pytest's arguments instead. The environment
# carries both.
test-foreign: foreign-python  ## Cross-build for the other architecture, and test that under qemu-user
	$(BIN)/pytest -q -rsP -m slow $(FOREIGN_TESTS)

test-windows: windows-python  ## Cross-build for Windows, and test that and the tool itself under wine
	$(BIN)/pytest -q -rsP -m slow $(WINDOWS_TESTS)

test-macos: foreign-python  ## Cross-build for both kinds of Mac, check the files, and run their code through a test loader
	$(BIN)/pytest -q -rsP -m slow $(MACOS_TESTS)

test-lowest: $(VENV)/dev  ## Build, call and verify with the oldest Python and packages that pyproject.toml allows
	tests/check-environment lowest

test-newest: $(VENV)/dev  ## The same with conda-forge's newest Python, and the newest packages
	tests/check-environment newest

test-windows-commands: windows-python  ## Run every command, and a pack, under wine
	$(BIN)/pytest -q tests/windows_commands.py

gpu-folder: $(VENV)/dev  ## Write build/gpu, from which test-gpu and bench run with only a CUDA driver and NumPy
	$(BIN)/python -m benchmarks.gpu

test-gpu: gpu-folder  ## Compare every CUDA kernel in configs/ with its Python original on a real GPU
	$(MAKE) --no-print-directory -C build/gpu test-gpu PYTHON="$(abspath $(BIN))/python"

FUZZ_EXAMPLES ?= 10000
fuzz: $(VENV)/dev  ## Compare new random programs with CPython and Numba, FUZZ_EXAMPLES of each kind
	FUZZ_EXAMPLES=$(FUZZ_EXAMPLES) $(BIN)/pytest -q -n auto -m slow tests/tasks/lowerings/numba/test_generated.py \
		tests/tasks/semantics/test_generated*.py

lint: $(VENV)/dev build/view  ## Run ruff on everything, and mypy and import-linter on the source
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy -p kernelyard
	$(BIN)/lint-imports --cache-dir build/import-linter

bench: $(if $(filter-out gpu,$(or $(ONLY),all)),libraries $(VENV)/bench,$(VENV)/dev)  ## Run the benchmarks; ONLY="loops arrays" picks some
	$(BIN)/python -m benchmarks $(ONLY)

DATASET ?= configs/example.toml
REPEAT ?= 5
dataset: $(VENV)/runtime  ## Measure DATASET's compile and run times, REPEAT times each
	$(BIN)/kernelyard measure $(DATASET) --repeat $(REPEAT)

report: $(VENV)/runtime  ## Report the last run, also as a page, a trace and CSV in build/reports
	$(BIN)/kernelyard report --html build/reports/report.html --trace build/reports/trace.json \
		--csv build/reports/timings.csv

# A night with a failure needs its reports most, so every step runs, and the last failure is the status.
# The first night without a failure is accepted, so that the later ones have something to be compared with.
NIGHTLY ?= $(wildcard configs/nightly*.toml)
FAIL_OVER ?= 20
nightly: $(VENV)/dev  ## Build the nightly matrix on a cluster, measure, report, and compare with the accepted night
	PATH="$(abspath $(BIN)):$$PATH"; status=0; \
	configs/on_loopback_cluster.sh kernelyard build $(NIGHTLY) || status=$$?; \
	kernelyard report --command build --html build/reports/nightly.html || status=$$?; \
	$(MAKE) --no-print-directory dataset || status=$$?; \
	$(MAKE) --no-print-directory report || status=$$?; \
	kernelyard accept --command build --if-first || status=$$?; \
	kernelyard accept --command measure --if-first || status=$$?; \
	kernelyard compare accepted latest --command build --first-ok || status=$$?; \
	kernelyard compare accepted latest --command measure --first-ok \
		$(if $(FAIL_OVER),--fail-over $(FAIL_OVER)) || status=$$?; \
	exit $$status

docs/reference/functions.md: $(VENV)/runtime $(shell find tasks/lowerings -name '*.py')  ## List the supported functions again
	$(BIN)/python docs/list_functions.py > $@.new && mv $@.new $@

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

$(VENV)/bench: $(VENV)/dev
	$(BIN)/python -m pip install --quiet --editable '.[bench]'
	touch $@

# It holds only Numba and what that needs, and finds everything else in the main environment.
.cache/other-numba/ready: pyproject.toml | $(VENV)/dev
	$(BIN)/python -m venv --clear $(@D)
	$(@D)/bin/python -m pip install --quiet 'numba==0.61.*'
	echo "import site; site.addsitedir('$$(echo $(abspath $(VENV))/lib/python*/site-packages)')" \
		> "$$(echo $(@D)/lib/python*/site-packages)/main.pth"
	touch $@

# PyTensor holds Numba back, so it has an environment like that one.
.cache/pytensor/ready: | $(VENV)/dev
	$(BIN)/python -m venv --clear $(@D)
	$(@D)/bin/python -m pip install --quiet pytensor==3.0.7
	echo "import site; site.addsitedir('$$(echo $(abspath $(VENV))/lib/python*/site-packages)')" \
		> "$$(echo $(@D)/lib/python*/site-packages)/main.pth"
	touch $@

# The maintainer's environment sees the main one and the user's, which has no Numba.
LIBRARIES := antropy==0.2.3 resampy==0.4.3 numbagg==0.10.0 quantecon==0.11.4
.cache/libraries/ready: tests/libraries.txt | $(VENV)/dev
	rm -rf $(@D)
	$(BIN)/uv venv --quiet --python $(BIN)/python $(@D)/user
	$(BIN)/uv pip install --quiet --python $(@D)/user/bin/python --requirements $<
	$(BIN)/uv venv --quiet --python $(BIN)/python $(@D)/maintainer
	for folder in $(abspath $(VENV) $(@D)/user); do \
		echo "import site; site.addsitedir('$$(echo $$folder/lib/python*/site-packages)')"; \
	done > "$$(echo $(@D)/maintainer/lib/python*/site-packages)/others.pth"
	$(BIN)/python -m pip download --quiet --no-deps --no-binary antropy,resampy,numbagg,quantecon \
		--dest $(@D) $(LIBRARIES)
	touch $@

.cache/azurite/ready:
	mkdir -p $(@D)
	npm install --prefix $(@D) --loglevel error --ignore-scripts --no-audit --no-fund azurite@3.35.0
	touch $@

.cache/actionlint/ready:
	rm -rf $(@D)
	micromamba create --quiet --yes --prefix $(abspath $(@D)) --override-channels --channel conda-forge actionlint
	touch $@

.cache/foreign/ready: | $(VENV)/dev
	tests/support/fetch-foreign-python $(@D) $(BIN)/python

.cache/windows/ready: tests/support/fetch-windows-python pyproject.toml | $(VENV)/dev
	$< $(@D) $(BIN)

# mypy cannot follow setuptools' package-dir, so it reads the two folders through links.
build/view:
	mkdir -p $@/kernelyard
	ln -s ../../../pipeline ../../../tasks $@/kernelyard/
