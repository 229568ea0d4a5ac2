# Needs only Python 3.11 or later, git and make. uv is installed into .tools unless it is on the PATH.
PYTHON ?= python3
UV := $(or $(shell command -v uv),.tools/bin/uv)
BIN := .venv/bin

.PHONY: run test test-fast lint demo bench bench-reproduction campaign install

run: install
	$(BIN)/diffproof serve $(ARGS)

test: install
	$(BIN)/pytest -n auto --maxprocesses 4 --dist loadfile $(ARGS)

test-fast: install
	$(BIN)/pytest -n auto --maxprocesses 4 --dist loadfile -m 'not slow' $(ARGS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

demo: install
	$(BIN)/python -m demo $(ARGS)

bench: install
	$(BIN)/python -m benchmarks.speed $(ARGS)

bench-reproduction: install
	$(BIN)/python -m benchmarks.reproduction $(ARGS)

campaign: install
	$(BIN)/python -m benchmarks.campaign $(ARGS)

install: .venv/.synced

.venv/.synced: pyproject.toml uv.lock | $(UV)
	$(UV) sync --locked
	touch $@

.tools/bin/uv:
	$(PYTHON) -m venv .tools
	.tools/bin/pip install --quiet uv
