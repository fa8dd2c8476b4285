PYTHON ?= python$(shell cat .python-version)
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

.venv/pyvenv.cfg: .python-version
	@$(PYTHON) --version || { echo "Earmark needs Python $$(cat $<). Install it, or name it: make PYTHON=..."; exit 1; }
	$(PYTHON) -m venv --clear .venv

.venv/installed: pyproject.toml .venv/pyvenv.cfg
	$(BIN)/python -m pip install --editable '.[dev]'
	touch $@
