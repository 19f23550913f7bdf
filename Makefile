PYTHON ?= python3
FILE ?= examples/local.yml
BIN := .venv/bin

.PHONY: up down install test test-full lint unit lab lab-down
.NOTPARALLEL:

up: install
	$(BIN)/provision up $(FILE)
	$(BIN)/provision check -c $(FILE)

down: install
	$(BIN)/provision down $(FILE)

install: .venv/installed

test: lint
	$(BIN)/pytest -m 'not slow'

test-full: lint
	$(BIN)/pytest

unit: .venv/installed-dev
	$(BIN)/pytest tests/unit

lint: .venv/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	PATH="$(CURDIR)/$(BIN):$$PATH" ansible-lint --offline roles playbooks

lab:
	tests/lab/lab up

lab-down:
	tests/lab/lab down

$(BIN)/pip:
	$(PYTHON) .dev/make-venv.py .venv

.venv/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch .venv/installed $@
