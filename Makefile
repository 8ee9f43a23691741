PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-kits lint install

demo: .venv/.installed-for-demo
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

$(BIN)/pip:
	$(PYTHON) -m venv .venv

# No PyTorch and no test tools, which are most of the full installation.
.venv/.installed-for-demo: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@ .venv/.installed-for-demo
