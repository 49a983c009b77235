PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
UV := $(BIN)/uv
INSTALL := $(UV) pip install --quiet --constraint constraints.txt
# uv compiles no bytecode. If Python may not keep any either, each import of Keras takes twice as long.
unexport PYTHONDONTWRITEBYTECODE
# The last Python that gensim has a build for.
GENSIM_PYTHON := 3.13
# `make constraints` never upgrades these. pip refuses the first's later releases on our Pythons.
# From 2.19, the second fails to connect if a timeout, such as HF_HUB_ETAG_TIMEOUT, is over 24 days.
HELD := backports.strenum==1.2.8 httpx2==2.18.5
ON_EVERY_BACKEND := tests/contract tests/layers tests/training/test_step.py
WITH_GENSIM := tests/pretrained/test_vectors.py tests/pretrained/test_embeddings.py tests/test_privacy.py

.PHONY: demo demo-newest constraints test lint test-contract test-rest test-jax test-torch test-gensim

demo: .venv/.installed
	$(BIN)/textclf demo

# What a user gets today: the newest dependencies that setup.cfg allows.
demo-newest: | $(UV)
	folder=$$(mktemp -d) && trap 'rm -rf "$$folder"' EXIT && \
	$(UV) venv --python $(BIN)/python "$$folder/venv" && \
	$(UV) pip install --python "$$folder/venv" --refresh . && \
	cd "$$folder" && KERAS_BACKEND=tensorflow venv/bin/textclf demo

# Brings constraints.txt in line with setup.cfg. With UPGRADE=1 it also takes the newest versions.
# h5py is left to TensorFlow, which asks for another release of it on each Python.
constraints: | $(UV)
	$(UV) pip compile setup.cfg --all-extras --output-file constraints.txt --quiet \
		--universal --python-version $(GENSIM_PYTHON) --fork-strategy fewest \
		$(if $(UPGRADE),--upgrade) $(addprefix --upgrade-package=,$(HELD)) --no-emit-package h5py \
		--no-annotate --custom-compile-command 'make constraints'

test: lint
	$(MAKE) --no-print-directory --keep-going --output-sync -j2 test-rest test-contract test-jax test-torch test-gensim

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

# uv finds that Python on PATH, where PYENV_VERSION turns on pyenv's shim, or else downloads it.
test-gensim: | $(UV)
	PYENV_VERSION=$(GENSIM_PYTHON) $(UV) venv --quiet --allow-existing --python $(GENSIM_PYTHON) .venv/gensim
	$(INSTALL) --python .venv/gensim --requirements setup.cfg hypothesis pytest
	KERAS_BACKEND=tensorflow .venv/gensim/bin/pytest -q -m gensim $(WITH_GENSIM)

$(UV):
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt uv

.venv/.installed: setup.cfg constraints.txt | $(UV)
	$(INSTALL) --python .venv --editable .
	touch $@

.venv/.installed-for-tests: setup.cfg constraints.txt | $(UV)
	$(INSTALL) --python .venv --editable '.[bert,elmo,jax,onnx,torch,test]'
	touch $@ .venv/.installed
