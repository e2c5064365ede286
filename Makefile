PYTHON ?= $(shell python3.11 -c 'print("python3.11")' 2>/dev/null || echo python3)
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --no-compile --constraint constraints.txt
UV := $(BIN)/uv pip install --quiet --python $(BIN)/python --constraint constraints.txt
# uv takes a tenth of pip's time. It does not read pip's settings, so behind a mirror pip does it.
INSTALL = $(UV) --editable $(1) || $(PIP) --editable $(1)
# Two workers that each spin OpenMP threads take twice as long. And tests start many processes,
# each of which would compile every library again where the environment forbids bytecode.
PYTEST := OMP_NUM_THREADS=1 PYTHONDONTWRITEBYTECODE= $(BIN)/pytest --numprocesses 2

.PHONY: install demo ui test test-slow lint

install: .venv/installed

demo: .venv/installed
	$(BIN)/fairsieve demo

ui: .venv/installed
	$(BIN)/fairsieve ui

test: .venv/installed-dev
	$(PYTEST) -m "not slow" --dist loadfile

test-slow: .venv/installed-dev
	$(PYTEST) -m slow

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

$(BIN)/uv:
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(PIP) uv

.venv/installed: pyproject.toml constraints.txt src/fairsieve/version.py | $(BIN)/uv
	$(call INSTALL,.)
	touch $@

.venv/installed-dev: pyproject.toml constraints.txt src/fairsieve/version.py | $(BIN)/uv
	$(call INSTALL,".[dev]")
	touch $@ .venv/installed
