PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check

.PHONY: run run-kind test test-kind test-integration test-all lint

# The conformance suites on the reference orchestrator. Options go in ARGS: make run ARGS="--with none"
run: $(VENV)/.run
	$(BIN)/killpoint run $(ARGS)

# A real control plane, and no Go build. Most tests wait more than they compute.
test: $(VENV)/.dev
	$(BIN)/pytest --numprocesses 3 --dist loadfile -m "not schedulers and not spark and not slow" $(ARGS)

# Builds the three schedulers the first time. spark-submit needs Java 17 or later on PATH.
test-integration: $(VENV)/.spark
	$(BIN)/pytest -m "(schedulers or spark) and not slow" $(ARGS)

test-all: $(VENV)/.spark
	$(BIN)/pytest $(ARGS)

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

$(VENV)/.run: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "killpoint needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)
	$(INSTALL) --editable .
	@# The reference starts hundreds of times a run, and Python may have been told not to cache bytecode.
	@$(BIN)/python -m compileall -q harness
	@touch $@

$(VENV)/.dev: $(VENV)/.run
	$(INSTALL) --editable ".[dev]"
	@touch $@

$(VENV)/.spark: $(VENV)/.dev
	$(INSTALL) pyspark==4.3.0
	@touch $@
