# Each target sets up what it needs: system packages, a virtualenv in .venv, and a build in build/dev.

PYTHON ?= python3
# The virtualenv in which the benchmark runs. PyTorch and JAX are installed there unless it has them.
PEERS ?= build/peers
# The virtualenv with MindSpore, which has wheels only up to Python 3.12.
MINDSPORE ?= build/mindspore
# Options for the benchmark, as in: make bench BENCH="--engines frit --rows exp"
BENCH ?=
# Options for the soak, as in: make soak SOAK="--minutes 60"
SOAK ?=
# Options for scripts/opinfo.py, as in: make test-opinfo OPINFO="--samples 100 'index_.*'"
OPINFO ?=
# The versions of CPython for `make test-pythons`: by default the oldest and the newest that pyproject.toml admits.
VERSIONS ?= 3.11 3.15
# How long `make fuzz-parsers` gives each reader.
FUZZ_SECONDS ?= 600
JOBS ?= $(shell nproc)

BUILD := build/dev
VENV := .venv/bin
CONFIGURE := cmake -S . -G Ninja --log-level=WARNING -DFRIT_BUILD_TESTS=ON -DFRIT_BUILD_PYTHON=ON \
  -DPython_EXECUTABLE="$(CURDIR)/$(VENV)/python"
# Each worker starts a thread for every core, and some tests take gigabytes.
PYTEST := $(VENV)/python -m pytest --numprocesses $(JOBS) --maxprocesses 4
CPP_FILES = $(shell find include src python tests examples bench -name '*.cpp' -o -name '*.h')

export PYTHONPATH := $(CURDIR)/$(BUILD)/python

.PHONY: demo test test-cuda test-ascend test-torch test-opinfo test-conda test-pythons test-peers test-cpus workloads bench scaling soak sanitize fuzz-parsers
.PHONY: test-mindspore lint format clean build configure packages linters emulators clang configure-address configure-thread
.NOTPARALLEL:

demo: build
	$(VENV)/python examples/attention.py

test: configure
	cmake --build $(BUILD) --parallel $(JOBS)
	ctest --test-dir $(BUILD) --parallel $(JOBS) --output-on-failure
	$(PYTEST)
	scripts/with-cuda-sim $(PYTEST) --device cuda --sample
	scripts/with-ascend-sim --vendor $(PYTEST) --device ascend -m needs_ascend
	scripts/test_wheel.sh $(VENV)/python

test-cuda: build
	scripts/with-cuda-sim $(PYTEST) --device cuda

test-ascend: build
	scripts/with-ascend-sim $(PYTEST) --device ascend --sample

test-torch: build
	scripts/install_peers.sh $(VENV)/python $(PEERS) torch
	scripts/with-cuda-sim $(PEERS)/bin/python -m pytest tests/torch

test-mindspore: build
	scripts/install_peers.sh $(VENV)/python $(MINDSPORE) mindspore
	$(MINDSPORE)/bin/python -m pytest tests/mindspore

test-opinfo: build
	scripts/install_peers.sh $(VENV)/python $(PEERS) torch
	$(PEERS)/bin/python scripts/opinfo.py $(OPINFO)

test-conda: build
	scripts/test_conda.sh $(VENV)/python build/conda

# `make test` has covered the virtualenv's own version.
test-pythons: .venv/installed
	for version in $(filter-out $(shell $(PYTHON) -c 'import sysconfig; print(sysconfig.get_python_version())'),$(VERSIONS)); do \
	  scripts/test_python.sh $$version build/python$$version || exit; \
	done

test-peers: build
	scripts/install_peers.sh $(VENV)/python $(PEERS)
	$(PEERS)/bin/python -m pytest tests/peers

RUNNERS := $(addprefix $(BUILD)/tests/emulation/runner-,aarch64 x86_64)

test-cpus: configure $(RUNNERS)
	cmake --build $(BUILD) --parallel $(JOBS) --target other_cpus
	$(BUILD)/tests/emulation/other_cpus --gtest_brief=1

$(RUNNERS): $(BUILD)/tests/emulation/runner-%: tests/emulation/runner.cpp src/runtime/float_mode.cpp \
    tests/emulation/protocol.h | configure emulators
	$*-linux-gnu-g++ -std=c++20 -O1 -Wall -Wextra -Isrc $(filter %.cpp,$^) -o $@

# The simulator's fibers and the installed package are not built for a sanitizer.
sanitize: configure-address configure-thread
	for kind in address thread; do \
	  cmake --build build/$$kind --parallel $(JOBS) && \
	  ctest --test-dir build/$$kind --parallel $(JOBS) --output-on-failure -E 'simulated|without_blas|package' || exit; \
	done

fuzz-parsers: configure-address
	cmake --build build/address --parallel $(JOBS) --target fuzzer
	ls tests/fuzzers/inputs | xargs -n 1 -P $(JOBS) scripts/fuzz_parser.sh build/address $(FUZZ_SECONDS)

configure-address configure-thread: configure-%: clang
	@cmake -S . -B build/$* -G Ninja --log-level=WARNING -DFRIT_BUILD_TESTS=ON -DFRIT_SANITIZE=$* \
	  -DCMAKE_C_COMPILER=clang-19 -DCMAKE_CXX_COMPILER=clang++-19

workloads: build
	$(VENV)/python -m pytest tests/python/test_workloads.py --full-size

bench: build
	scripts/install_peers.sh $(VENV)/python $(PEERS)
	scripts/install_peers.sh $(VENV)/python $(MINDSPORE) mindspore || echo "The benchmark will leave out AKG."
	$(PEERS)/bin/python -m bench --mindspore $(MINDSPORE)/bin/python $(BENCH)

scaling: build
	$(VENV)/python -m bench.scaling

soak: build
	$(VENV)/python -m bench.soak $(SOAK)

# clang-tidy reads each file by itself, and so finds the missing includes that the build's larger units hide.
lint: linters .venv/installed
	@$(CONFIGURE) -B build/lint -DFRIT_UNITY=OFF
	$(VENV)/ruff check
	$(VENV)/ruff format --check
	$(VENV)/mypy
	PYTHONPATH=python $(VENV)/lint-imports --no-cache
	$(VENV)/python scripts/check_includes.py
	@echo clang-format && clang-format-19 --dry-run --Werror $(CPP_FILES)
	@echo clang-tidy && ls -S $(filter %.cpp,$(CPP_FILES)) | xargs -n 1 -P $(JOBS) clang-tidy-19 -p build/lint --quiet

format: linters .venv/installed
	$(VENV)/ruff check --fix-only
	$(VENV)/ruff format
	@echo clang-format && clang-format-19 -i $(CPP_FILES)

clean:
	rm -rf build dist .venv .hypothesis .mypy_cache .pytest_cache .ruff_cache

# Builds the library and the Python package. After this, .venv/bin/python can import frit.
build: configure
	cmake --build $(BUILD) --parallel $(JOBS) --target frit python/all

configure: .venv/installed
	@$(CONFIGURE) -B $(BUILD)

.venv/installed: pyproject.toml | packages
	$(PYTHON) -m venv .venv
	$(VENV)/python -m pip install --quiet 'pip>=25.1'
	$(VENV)/python -m pip install --quiet --group dev
	echo "$(PYTHONPATH)" > "$$($(VENV)/python -c 'import site; print(site.getsitepackages()[0])')/frit.pth"
	printf '#!/bin/sh\nexec "%s" -m frit "$$@"\n' "$(CURDIR)/$(VENV)/python" > $(VENV)/frit && chmod +x $(VENV)/frit
	touch $@

packages:
	@scripts/system_packages.sh $(PYTHON)

linters:
	@scripts/system_packages.sh $(PYTHON) lint

clang:
	@scripts/system_packages.sh $(PYTHON) sanitize

emulators:
	@scripts/system_packages.sh $(PYTHON) emulate
