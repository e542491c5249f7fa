PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := -m pip install --quiet --disable-pip-version-check

.PHONY: run run-kind test test-integration test-kind test-all lint install merge cache-key

# The conformance suites on the reference orchestrator. Options go in ARGS: make run ARGS="--with none"
run: $(VENV)/.run
	$(BIN)/killpoint run $(ARGS)

run-kind: $(VENV)/.kind
	$(BIN)/killpoint run --cluster kind $(ARGS)

# A real control plane, and no Go build. Most tests wait more than they compute.
test: $(VENV)/.dev
	$(BIN)/pytest --numprocesses 3 --dist loadfile -m "not (schedulers or spark or kind or long or slow)" $(ARGS)

# Builds the three schedulers the first time. spark-submit needs Java 17 or later on PATH.
test-integration: $(VENV)/.spark
	$(BIN)/pytest -m "(schedulers or spark or long) and not (kind or slow)" $(ARGS)

# Needs a Docker engine. tests/kind_support.py says how to run it with no network.
test-kind: $(VENV)/.dev
	$(BIN)/pytest -m "kind and not slow" $(ARGS)

test-all: $(VENV)/.spark
	$(BIN)/pytest $(ARGS)

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# The next three are for .github/.
install: $(VENV)/.kind

merge: $(VENV)/.run
	$(BIN)/killpoint report $(FROM) --out $(TO)

cache-key:
	@cat fixtures/programs/pins.toml fixtures/programs/*/go.* | sha256sum | cut -c1-16

$(VENV)/.run: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "killpoint needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python $(INSTALL) --editable .
	@# The reference starts hundreds of times a run, and Python may have been told not to cache bytecode.
	@$(BIN)/python -m compileall -q harness
	@touch $@

$(VENV)/.kind $(VENV)/.dev: $(VENV)/.%: $(VENV)/.run
	$(BIN)/python $(INSTALL) --editable ".[$*]"
	@touch $@

$(VENV)/.spark: $(VENV)/.dev
	$(BIN)/python $(INSTALL) pyspark==4.3.0
	@touch $@
