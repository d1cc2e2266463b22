# Needs only make and Python 3.11 or newer. Everything is installed into $(VENV).
VENV ?= .venv
BIN := $(VENV)/$(if $(filter Windows_NT,$(OS)),Scripts,bin)
PYTHON ?= $(shell for python in python3 python3.14 python3.13 python3.12 python3.11 python; do \
	$$python -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && echo $$python && break; done)
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --editable
PYTEST := $(BIN)/python -m pytest --numprocesses auto --maxprocesses 4 --dist loadfile

.PHONY: help run demo test test-fast lint

help:
	@echo "make run         index your history and serve it"
	@echo "make demo        serve a sample history"
	@echo "make test        run all the tests"
	@echo "make test-fast   run those that need no server, browser or agent"
	@echo "make lint        run ruff and mypy"
	@echo "Pass options with ARGS, as in: make run ARGS='--port 8001'"

run: $(VENV)/.installed
	$(BIN)/memex serve $(ARGS)

demo: $(VENV)/.installed
	$(BIN)/memex demo $(ARGS)

test: $(VENV)/.installed-test
	$(PYTEST) $(ARGS)
	@echo "Any skipped test is listed above as SKIPPED, with what it needs (chromium, nginx, ollama, a model or an agent)."

test-fast: $(VENV)/.installed-test
	$(PYTEST) -m "not slow and not agents" $(ARGS)

lint: $(VENV)/.installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

$(VENV)/.created:
	@test -n "$(PYTHON)" || { echo "Memex needs Python 3.11 or newer. Name yours: make PYTHON=/path/to/python"; exit 1; }
	$(PYTHON) -m venv $(VENV)
	@touch $@

$(VENV)/.installed: $(VENV)/.created setup.py
	$(INSTALL) .
	@touch $@

$(VENV)/.installed-test: $(VENV)/.created setup.py
	$(INSTALL) ".[test,semantic]" || { echo "Going on without the semantic extra."; $(INSTALL) ".[test]"; }
	@touch $@ $(VENV)/.installed

$(VENV)/.installed-lint: $(VENV)/.created setup.py
	$(INSTALL) ".[lint,semantic]"
	@touch $@ $(VENV)/.installed
