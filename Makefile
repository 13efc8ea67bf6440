PYTHON ?= python3
BIN := .venv/bin

.PHONY: install run test lint benchmark-env

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

run: install
	$(BIN)/nextpoint serve

test: install
	$(BIN)/pytest --numprocesses 2 --dist loadfile

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark-env: install
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[benchmarks]'
