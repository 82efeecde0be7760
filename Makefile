PYTHON ?= python3
BIN := .venv/bin
PROFDB := $(BIN)/profdb --store build/demo
export AWS_EC2_METADATA_DISABLED := true
export NO_GCE_CHECK := true
# The tests start many processes, and each would compile the source again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test torch lint test-slow fuzz bench docs protos

demo: .venv/installed-core
	rm -rf build/demo
	$(PROFDB) ingest data_samples/history/* data_samples/formats/*
	$(PROFDB) report summary --run night-12 --run jax --run tensorflow --run 'synthetic-*'
	$(PROFDB) report op-tree --run jax --depth 2
	$(PROFDB) report stragglers
	@printf '\nTwelve nightly runs of one model. Did anything shift, and why?\n\n'
	$(PROFDB) trend --run 'night-*'
	$(PROFDB) changes --run 'night-*'
	$(PROFDB) diff night-08 night-09 --by layer --limit 5
	$(PROFDB) check night-09 --baseline 'night-0[1-8]' || test $$? = 1
	$(PROFDB) html -o build/demo.html

# The tests of `record` run where PyTorch is installed, which `make torch` does.
test: .venv/installed-dev
	$(BIN)/pytest -q -n auto --maxprocesses 8 --dist loadfile

torch: .venv/installed-dev
	$(BIN)/python -m pip install -q --disable-pip-version-check --no-compile torch==2.13.0

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

# Needs Java 17 or later for Spark, and micromamba, unless `weed`, `geckodriver` and `actionlint` are installed.
test-slow: torch .venv/installed-slow .tools/oldest .tools/newest
	command -v weed || test -x .tools/seaweedfs/bin/weed || micromamba create -y -p $(CURDIR)/.tools/seaweedfs -c conda-forge seaweedfs
	command -v geckodriver || test -x .tools/firefox/bin/geckodriver || micromamba create -y -p $(CURDIR)/.tools/firefox -c conda-forge firefox geckodriver
	command -v actionlint || test -x .tools/actionlint/bin/actionlint || micromamba create -y -p $(CURDIR)/.tools/actionlint -c conda-forge actionlint
	PATH="$(CURDIR)/.tools/seaweedfs/bin:$$PATH:$(CURDIR)/.tools/firefox/bin:$(CURDIR)/.tools/actionlint/bin" $(BIN)/pytest -q -m slow

fuzz: .venv/installed-dev
	FUZZ_ROUNDS=$${FUZZ_ROUNDS:-300} $(BIN)/pytest -q -n auto tests/readers/test_fuzz.py

bench: .venv/installed-dev .tools/peers/bin/xprof
	$(BIN)/python -m tests.benchmarks $(ONLY)

docs: .venv/installed-dev
	$(BIN)/python -m tests.reference

protos: .venv/installed-dev
	cd profdb/readers/shared/proto && $(CURDIR)/$(BIN)/python -m grpc_tools.protoc -I. -ocompiled.binpb $$(LC_ALL=C ls *.proto)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q --disable-pip-version-check -e '.$(if $(filter core,$*),,[$*])'
	touch $@

# The oldest versions that `record` works with. PyTorch comes from PyPI, since conda-forge's 2.1 has no profiler.
.tools/oldest:
	micromamba create -y -p $(CURDIR)/$@ -c conda-forge python=3.9 pip
	$@/bin/python -m pip install -q torch==2.1.2 'numpy<2' jax==0.4.30 jaxlib==0.4.30 || { rm -r $@; false; }

.tools/newest:
	micromamba create -y -p $(CURDIR)/$@ -c conda-forge python=3.13 pytorch-cpu numpy

.tools/peers/bin/xprof:
	$(PYTHON) -m venv .tools/peers
	.tools/peers/bin/pip install -q xprof HolisticTraceAnalysis 'pandas<3' setuptools
