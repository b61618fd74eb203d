# Needs only Python 3.11 or later. Options go in ARGS: make run ARGS="--port 9000"

PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check
PYTEST := $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal
COMPILE := $(BIN)/uv pip compile pyproject.toml --quiet --universal --python-version 3.11 --no-annotate \
	--custom-compile-command "make pins"

# Without bytecode, every process that the tests start compiles the project again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test test-all fuzz lint bench faults screenshot reasons pins

run: $(VENV)/.base
	@exec $(BIN)/notifyhub serve $(ARGS)

test: $(VENV)/.dev
	$(PYTEST) --quick $(ARGS)

test-all: $(VENV)/.dev
	$(PYTEST) $(ARGS)

fuzz: $(VENV)/.dev
	$(BIN)/pytest --quiet tests/api_schema/fuzz.py $(ARGS)

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/python manage.py makemigrations --check --dry-run --settings tests.settings
	$(BIN)/mypy

bench: $(VENV)/.dev
	$(BIN)/python -m benchmarks $(ARGS)

faults: $(VENV)/.dev
	$(BIN)/python -m faults $(ARGS)

screenshot: $(VENV)/.dev
	$(BIN)/python -m docs.screenshot

reasons: $(VENV)/.base
	$(BIN)/python -m docs.reasons

pins: | $(BIN)/python
	$(PIP) uv
	$(COMPILE) --output-file requirements/base.txt $(ARGS)
	$(COMPILE) --output-file requirements/dev.txt --extra dev --constraint requirements/base.txt $(ARGS)

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("notifyhub needs Python 3.11 or later. Name one: make PYTHON=python3.12 run")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.base $(VENV)/.dev: $(VENV)/.%: requirements/%.txt pyproject.toml | $(BIN)/python
	$(PIP) --requirement $<
	$(PIP) --no-deps --editable .
	@touch $@
