PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# One process a core, so each gets one thread.
PYTEST := OMP_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses=auto --maxprocesses=8

.PHONY: demo test test-slow test-extras docs lint install clean

demo: install
	$(BIN)/hexembed compare

test: install
	$(PYTEST) -m 'not slow'

test-slow: install
	$(PYTEST) -m slow

test-extras: install $(VENV)/.torch $(VENV)/.text $(VENV)/.test-tools
	HEXEMBED_NEEDS_EXTRAS=1 $(PYTEST) -m 'torch or text or onnx'

docs: $(VENV)/.docs
	$(BIN)/sphinx-build --quiet --fail-on-warning --fresh-env --conf-dir docs --doctree-dir build/doctrees . build/site
	@echo Open build/site/index.html

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

install: $(VENV)/.test

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "hexembed needs Python 3.11 or later: try make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)

# A stamp for each extra, so that pip runs again only when the dependencies change.
$(VENV)/.test $(VENV)/.dev $(VENV)/.docs $(VENV)/.torch $(VENV)/.text $(VENV)/.test-tools: $(VENV)/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[$*]'
	touch $@

clean:
	rm -rf $(VENV) build dist docs/gallery docs/reference *.egg-info
