PYTHON ?= python3
BIN := .venv/bin

.PHONY: setup demo test test-models lint

setup: .venv/installed  ## install, and download the default models
	$(BIN)/earmark fetch

demo: setup
	$(BIN)/earmark demo

test-models: setup
	$(BIN)/earmark --home tests/fixtures/spoken fetch

test: test-models
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/installed: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Earmark needs Python 3.11 or later: make PYTHON=...")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --editable '.[dev]'
	touch $@
