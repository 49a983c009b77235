PYTHON ?= python3
BIN := .venv/bin
# PyPI's newest torch is a CUDA build of several GB; the tests need only this one.
TEST_PINS := torch==2.13.0
ON_EVERY_BACKEND := tests/contract tests/layers tests/training/test_step.py

.PHONY: demo test lint test-contract test-rest test-jax test-torch

demo: .venv/.installed
	$(BIN)/textclf demo

test: lint
	$(MAKE) --no-print-directory --keep-going --output-sync -j2 test-rest test-contract test-jax test-torch

lint: .venv/.installed-for-tests
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

test-contract: .venv/.installed-for-tests
	KERAS_BACKEND=tensorflow $(BIN)/pytest -q $(ON_EVERY_BACKEND)

test-rest: .venv/.installed-for-tests
	KERAS_BACKEND=tensorflow $(BIN)/pytest -q $(addprefix --ignore=,$(ON_EVERY_BACKEND))

test-jax test-torch: test-%: .venv/.installed-for-tests
	KERAS_BACKEND=$* $(BIN)/pytest -q $(ON_EVERY_BACKEND)

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.installed: setup.cfg | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/.installed-for-tests: setup.cfg | $(BIN)/pip
	$(BIN)/pip install --quiet $(TEST_PINS) --editable '.[bert,elmo,jax,torch,test]'
	touch $@ .venv/.installed
