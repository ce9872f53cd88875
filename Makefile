PYTHON ?= python3
VENV ?= .venv
export VIRTUAL_ENV := $(abspath $(VENV))
export PATH := $(VIRTUAL_ENV)/bin:$(PATH)
INSTALL := $(VENV)/bin/python -m pip install --quiet --constraint constraints.txt

.PHONY: run test test-blaslt test-browser test-ck test-miopen test-outside test-planted test-repro test-slow lint types bench docs

# ARGS go to opmatrix or pytest, as in: make run ARGS="cases/conv --tier standard"
run: $(VENV)/.run
	opmatrix run $(ARGS)

test: $(VENV)/.dev
	pytest -n 2 -m 'not slow' $(ARGS)

# Sweeps over every op, planted fault, public report or shipped case.
test-slow: $(VENV)/.dev
	pytest -n 2 -m slow $(ARGS)

# Needs Debian on x86-64 and g++.
test-blaslt: $(VENV)/.dev
	tests/blaslt/run $(ARGS)

# Needs chromium and firefox-esr on the PATH.
test-browser: $(VENV)/.dev
	pytest tests/browser $(ARGS)

# Needs Debian on x86-64, g++ and clang-22.
test-ck: $(VENV)/.dev
	tests/ck/run $(ARGS)

# Needs Debian on x86-64. For a part: make test-miopen ARGS="-k 'not wide'"
test-miopen: $(VENV)/.run
	tests/miopen/run $(ARGS)

# JAX, onnxruntime and transformers, through small adapters.
test-outside: $(VENV)/.outside
	pytest -n 2 tests/outside $(ARGS)

# Faults planted in PyTorch's results, which its claims must not excuse.
test-planted: $(VENV)/.dev
	pytest -n 2 tests/planted $(ARGS)

# Scripts from `opmatrix repro` for PyTorch's recorded faults, and for tensors' methods.
test-repro: $(VENV)/.dev
	pytest -n 2 tests/repro $(ARGS)

lint: types
	cd build/types && PYTHONPATH=. lint-imports ../../pyproject.toml --no-cache --no-logo
	ruff check .
	ruff format --check .

# mypy and import-linter cannot follow the editable install's mapping, so they read the same mapping from links.
types: $(VENV)/.dev
	mkdir -p build/types/opmatrix
	ln -sfn -t build/types/opmatrix ../../../backends ../../../harness ../../../reports
	cd build/types && mypy --config-file ../../pyproject.toml -p opmatrix

bench: $(VENV)/.dev
	python bench/run.py $(ARGS)

docs: $(VENV)/.run
	python docs/write_ops.py

$(VENV)/.run: pyproject.toml constraints.txt
	test -e $(VENV)/bin/python || $(PYTHON) -m venv $(VENV)
	$(INSTALL) --editable .
	touch $@

$(VENV)/.dev: $(VENV)/.run
	$(INSTALL) --editable '.[dev,torch]'
	touch $@

$(VENV)/.outside: $(VENV)/.dev
	$(INSTALL) --editable '.[outside]'
	touch $@
