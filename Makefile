PYTHON ?= python3
BIN := .venv/bin
NEWEST_PYTHON := 3.13
INSTALL := $(BIN)/pip install --quiet --constraint constraints.txt --editable
# What `make constraints` never upgrades: the torch whose CPU build the tests run on, and a backport
# whose later releases pip refuses on our Pythons, which uv overlooks.
HELD := torch==2.13.0 backports.strenum==1.2.8
ON_EVERY_BACKEND := tests/contract tests/layers tests/training/test_step.py

.PHONY: demo demo-newest constraints test lint test-contract test-rest test-jax test-torch

demo: .venv/.installed
	$(BIN)/textclf demo

# What a user gets today: the newest dependencies that setup.cfg allows, on the newest Python.
# uv finds that Python on PATH, where PYENV_VERSION turns on pyenv's shim, or else downloads it.
demo-newest: .venv/.installed-for-tests
	folder=$$(mktemp -d) && trap 'rm -rf "$$folder"' EXIT && \
	PYENV_VERSION=$(NEWEST_PYTHON) $(BIN)/uv venv --python $(NEWEST_PYTHON) "$$folder/venv" && \
	$(BIN)/uv pip install --python "$$folder/venv" --refresh . && \
	cd "$$folder" && KERAS_BACKEND=tensorflow venv/bin/textclf demo

# Brings constraints.txt in line with setup.cfg. With UPGRADE=1 it also takes the newest versions.
# It installs only uv, since the old file may contradict the new setup.cfg.
constraints: | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt uv
	$(BIN)/uv pip compile setup.cfg --all-extras --output-file constraints.txt --quiet \
		--universal --python-version 3.11 --fork-strategy fewest \
		$(if $(UPGRADE),--upgrade) $(addprefix --upgrade-package=,$(HELD)) \
		--no-annotate --custom-compile-command 'make constraints'

test: lint
	$(MAKE) --no-print-directory --keep-going --output-sync -j2 test-rest test-contract test-jax test-torch

lint: .venv/.installed-for-tests
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test-contract: .venv/.installed-for-tests
	KERAS_BACKEND=tensorflow $(BIN)/pytest -q $(ON_EVERY_BACKEND)

test-rest: .venv/.installed-for-tests
	KERAS_BACKEND=tensorflow $(BIN)/pytest -q $(addprefix --ignore=,$(ON_EVERY_BACKEND))

# Beside another suite, PyTorch's second thread mostly spins, waiting for a core.
test-jax test-torch: test-%: .venv/.installed-for-tests
	OMP_NUM_THREADS=1 KERAS_BACKEND=$* $(BIN)/pytest -q $(ON_EVERY_BACKEND)

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.installed: setup.cfg constraints.txt | $(BIN)/pip
	$(INSTALL) .
	touch $@

.venv/.installed-for-tests: setup.cfg constraints.txt | $(BIN)/pip
	$(INSTALL) '.[bert,elmo,jax,onnx,torch,test]'
	touch $@ .venv/.installed
