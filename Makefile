PYTHON ?= python3
BIN := .venv/bin
# Modules are compiled as they are first imported, which takes minutes less than compiling all that is installed.
PIP := $(BIN)/pip install --quiet --no-compile --constraint constraints.txt
# The full package brings a copy of the client, which would not follow edits.
EDITABLE_CLIENT := $(PIP) --no-deps --editable client
unexport PYTHONDONTWRITEBYTECODE

.PHONY: install run test test-integrations lint benchmark-env

install: .venv/installed

.venv/installed: pyproject.toml client/pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(PIP) --editable '.[dev]'
	$(EDITABLE_CLIENT)
	touch $@

run: install
	$(BIN)/nextpoint serve

test: install
	$(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

test-integrations: install
	$(PIP) --editable '.[integrations]'
	$(EDITABLE_CLIENT)
	$(BIN)/pytest tests/integrations

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark-env: install
	$(PIP) --editable '.[benchmarks]'
	$(PIP) --no-deps HEBO
	$(EDITABLE_CLIENT)
