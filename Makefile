# Each target sets up what it needs: system packages, a virtualenv in .venv, and a build in build/dev.

PYTHON ?= python3
# The virtualenv in which the benchmark runs. PyTorch and JAX are installed there unless it has them.
PEERS ?= build/peers
# Options for the benchmark, as in: make bench BENCH="--engines frit --rows exp"
BENCH ?=
# Options for the soak, as in: make soak SOAK="--minutes 60"
SOAK ?=
JOBS ?= $(shell nproc)

BUILD := build/dev
VENV := .venv/bin
# Each worker starts a thread for every core, and some tests take gigabytes.
PYTEST := $(VENV)/python -m pytest --numprocesses $(JOBS) --maxprocesses 4
CPP_FILES = $(shell find include src python tests examples bench -name '*.cpp' -o -name '*.h')

export PYTHONPATH := $(CURDIR)/$(BUILD)/python

.PHONY: demo test test-cuda test-torch test-peers test-cpus workloads bench scaling soak lint format clean build configure packages linters emulators
.NOTPARALLEL:

demo: build
	$(VENV)/python examples/attention.py

test: configure
	cmake --build $(BUILD) --parallel $(JOBS)
	ctest --test-dir $(BUILD) --parallel $(JOBS) --output-on-failure
	$(PYTEST)
	scripts/with-cuda-sim $(PYTEST) --device cuda --sample
	scripts/test_wheel.sh $(VENV)/python

test-cuda: build
	scripts/with-cuda-sim $(PYTEST) --device cuda

test-torch: build
	scripts/install_peers.sh $(VENV)/python $(PEERS) torch
	scripts/with-cuda-sim $(PEERS)/bin/python -m pytest tests/torch

test-peers: build
	scripts/install_peers.sh $(VENV)/python $(PEERS)
	$(VENV)/python -m pip --python $(PEERS)/bin/python install --quiet pytest
	$(PEERS)/bin/python -m pytest tests/peers

RUNNERS := $(addprefix $(BUILD)/tests/emulation/runner-,aarch64 x86_64)

test-cpus: configure $(RUNNERS)
	cmake --build $(BUILD) --parallel $(JOBS) --target other_cpus
	$(BUILD)/tests/emulation/other_cpus --gtest_brief=1

$(RUNNERS): $(BUILD)/tests/emulation/runner-%: tests/emulation/runner.cpp src/runtime/float_mode.cpp \
    tests/emulation/protocol.h | configure emulators
	$*-linux-gnu-g++ -std=c++20 -O1 -Wall -Wextra -Isrc $(filter %.cpp,$^) -o $@

workloads: build
	$(VENV)/python -m pytest tests/python/test_workloads.py --full-size

bench: build
	scripts/install_peers.sh $(VENV)/python $(PEERS)
	$(PEERS)/bin/python -m bench $(BENCH)

scaling: build
	$(VENV)/python -m bench.scaling

soak: build
	$(VENV)/python -m bench.soak $(SOAK)

lint: linters configure
	$(VENV)/ruff check
	$(VENV)/ruff format --check
	$(VENV)/mypy
	@echo clang-format && clang-format-19 --dry-run --Werror $(CPP_FILES)
	@echo clang-tidy && ls -S $(filter %.cpp,$(CPP_FILES)) | xargs -n 1 -P $(JOBS) clang-tidy-19 -p $(BUILD) --quiet

format: linters .venv/installed
	$(VENV)/ruff check --fix-only
	$(VENV)/ruff format
	@echo clang-format && clang-format-19 -i $(CPP_FILES)

clean:
	rm -rf build dist .venv .hypothesis .mypy_cache .pytest_cache .ruff_cache

# Builds the library and the Python package. After this, .venv/bin/python can import frit.
build: configure
	cmake --build $(BUILD) --parallel $(JOBS) --target python/all

configure: .venv/installed
	@cmake -S . -B $(BUILD) -G Ninja --log-level=WARNING -DFRIT_BUILD_TESTS=ON -DFRIT_BUILD_PYTHON=ON \
	  -DPython_EXECUTABLE="$(CURDIR)/$(VENV)/python"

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

emulators:
	@scripts/system_packages.sh $(PYTHON) emulate
