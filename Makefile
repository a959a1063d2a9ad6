PYTHON ?= python3
BIN := .venv/bin

.PHONY: setup demo app test lint docs pins

setup: .venv/installed

.venv/installed: pyproject.toml requirements-dev.txt
	$(PYTHON) -c 'import sys; sys.exit(0 if sys.version_info >= (3, 11) else "tautrace needs Python 3.11 or newer")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint requirements-dev.txt uv
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python --requirement requirements-dev.txt --editable .
	$(BIN)/python -m compileall -q app models pipelines signals
	touch $@

demo: setup
	$(BIN)/tautrace demo

app: setup
	$(BIN)/tautrace app --store .tautrace-demo

# The workers fill the cores already, so BLAS threads would only spin.
test: setup
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --dist loadfile --no-loadscope-reorder

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/pyright
	$(BIN)/lint-imports --no-cache

docs: setup
	$(BIN)/python docs/generate.py

pins:
	$(BIN)/uv pip compile pyproject.toml --quiet --extra dev --universal --python-version 3.11 \
		--no-header --no-annotate --output-file requirements-dev.txt
