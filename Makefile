PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: types

# mypy cannot follow the editable install's mapping, so it reads the same mapping from links.
types:
	mkdir -p build/types/opmatrix
	ln -sfn -t build/types/opmatrix ../../../backends ../../../harness ../../../reports
	cd build/types && mypy --config-file ../../pyproject.toml -p opmatrix
