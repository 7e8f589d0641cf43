# Every target sets up what it needs, starting from Python 3.11 or later and make.
PYTHON ?= python3
BIN := .venv/bin
TESTED_TOOLS := 23 22 19 14 11 10 20 headers assertions glibc-riscv64
# The files of `make quick`: the model, its readers, tracing, diffing and the first tables. Keep them under a minute.
QUICK := api builder classes compare copies cse dag_pastes dags diff display edit exercises files frequency implicit \
  lineage liveness magics paste_fragments phis printed reader shell tables trace verify

.PHONY: lab test quick front-end-test lint docs conformance sweep integration wheel-test bench targets labs pictures fuzz test-tools compilers debian-packages

lab: .venv/installed
	test -n "$$MIRLAB_LLVM" && $(BIN)/mirlab doctor >/dev/null || $(BIN)/mirlab install
	-$(BIN)/mirlab install assertions
	-$(BIN)/mirlab install compiler-rt
	$(BIN)/mirlab lab $(ARGS)

test: test-tools
	$(BIN)/pytest -n auto --dist loadfile $(ARGS)

quick: .venv/developing
	$(BIN)/mirlab install >/dev/null
	$(BIN)/mirlab install assertions >/dev/null
	$(BIN)/pytest -n auto --dist loadfile -m "not slow and not conformance and not sweep" $(QUICK:%=tests/test_%.py) $(ARGS)

front-end-test:
	node --test tests/front_end/*.test.mjs

lint: .venv/developing node_modules/.package-lock.json
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	npm run --silent lint

docs: .venv/developing
	NO_MKDOCS_2_WARNING=1 $(BIN)/mkdocs build

conformance: test-tools
	$(BIN)/pytest -n auto -m conformance $(ARGS)

sweep: test-tools
	$(BIN)/mirlab install glibc-s390x >/dev/null
	$(BIN)/pytest -n auto -m sweep $(ARGS)

integration: test-tools
	$(BIN)/pip install --quiet --editable '.[dev,integration]'
	$(BIN)/pytest tests/integration/test_*.py $(ARGS)

wheel-test:
	PYTHON=$(PYTHON) sh tests/installed.sh

bench: test-tools
	$(BIN)/python -m benchmarks.speed $(ARGS)

labs: .venv/developing
	$(BIN)/python -m course.build

pictures: test-tools
	$(BIN)/python -m tests.pictures

fuzz: .venv/developing
	$(BIN)/pip install --quiet atheris
	$(BIN)/python -m tests.fuzz -max_total_time=120 -timeout=10 -artifact_prefix=build/ $(ARGS)

# Needs a C++ compiler and LLVM's headers. See docs/how-to/use-my-own-llc.md.
targets: test-tools
	$(BIN)/python targets/generator/generate.py $(ARGS)
	$(BIN)/python targets/generator/pass_names.py

test-tools: compilers debian-packages
	command -v "$${MIRLAB_CHROMIUM:-chromium}" >/dev/null || $(BIN)/playwright install chromium
	$(BIN)/python -m compileall -q mirlab  # for the tests' many interpreters, should they not write bytecode

compilers: .venv/developing
	for tool in $(TESTED_TOOLS); do $(BIN)/mirlab install $$tool >/dev/null || exit; done
	$(BIN)/python -c "from tests.workloads import rustc; rustc()"

debian-packages:
	sh tests/setup.sh

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[run]'
	touch $@

.venv/developing: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@ .venv/installed

node_modules/.package-lock.json: package-lock.json
	npm ci
