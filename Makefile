PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin

.PHONY: setup demo test test-models lint upgrade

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

# yt-dlp and the certificates are left free, since old ones stop working.
upgrade:  ## install the newest release of each library, and write them to constraints.txt
	$(PYTHON) -m venv --clear .venv
	$(BIN)/python -m pip install --editable '.[dev]'
	$(BIN)/python -m pip freeze --exclude-editable --exclude yt-dlp --exclude yt-dlp-ejs --exclude certifi > constraints.txt

.venv/pyvenv.cfg: .python-version
	@$(PYTHON) --version || { echo "Earmark needs Python $$(cat $<). Install it, or name it: make PYTHON=..."; exit 1; }
	$(PYTHON) -m venv --clear .venv

.venv/installed: pyproject.toml constraints.txt .venv/pyvenv.cfg
	$(BIN)/python -m pip install --constraint constraints.txt --editable '.[dev]'
	touch $@
