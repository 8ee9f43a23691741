PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-kits lint install

demo: install
	$(BIN)/cxrforge demo

test: install
	$(BIN)/pytest --numprocesses 2 --dist worksteal

# The two kits pin packages that clash with ours, so they get an environment of their own.
test-kits:
	$(PYTHON) -m venv .venv-kits
	.venv-kits/bin/pip install --quiet --editable . pytest hypothesis lmms-eval
	.venv-kits/bin/pip install --quiet ms-vlmeval
	HF_HUB_OFFLINE=1 .venv-kits/bin/pytest tests/release/test_evaluation_kits.py

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

install: .venv/.installed

.venv/.installed: pyproject.toml
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@
