PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --constraint requirements.lock
TORCH := $(shell grep '^torch==' requirements.lock)

.PHONY: demo serve test test-all lint lock

demo: .venv/installed
	$(BIN)/newsdesk demo --out demo

serve: .venv/installed
	test -f demo/articles.csv || $(MAKE) demo
	$(BIN)/newsdesk serve --rec demo/rec --keywords demo/keywords \
	    --articles demo/articles.csv --demo-site --demo-traffic \
	    --store sqlite:///demo/store.db

test: .venv/installed-dev
	$(BIN)/python -m pytest

test-all: test
	$(BIN)/python -m pytest -m slow

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# Records the versions in .venv, after you have changed them and the tests pass.
lock:
	$(BIN)/python -m pip freeze --exclude-editable | sed 's/+cpu$$//' > requirements.lock

# On Linux the default build of torch brings gigabytes of CUDA. Without a GPU, look for the CPU
# build: first wherever pip already looks, then at PyTorch's own index.
.venv/installed: pyproject.toml requirements.lock
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Newsdesk needs Python 3.11 or newer: make PYTHON=python3.11")'
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	@if [ "$$(uname)" = Linux ] && ! nvidia-smi >/dev/null 2>&1; then \
	    echo "Installing the CPU build of torch"; \
	    $(PIP) --no-deps $(TORCH)+cpu 2>/dev/null \
	    || $(PIP) --no-deps --retries 1 --index-url https://download.pytorch.org/whl/cpu $(TORCH) \
	    || echo "No CPU build could be had, so the default one will be installed"; \
	fi
	$(PIP) --editable .
	touch $@

.venv/installed-dev: .venv/installed
	$(PIP) --editable '.[dev]'
	touch $@
