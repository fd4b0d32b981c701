PYTHON ?= python3
BIN := .venv/bin
PIP = $(BIN)/pip install --quiet --constraint constraints.txt $$($(PYTHON) -m tui_hpt.torch_builds)
GPU_VENV := $(if $(WHEELS),.venv-offline,.venv)
TEST_TOOLS := hypothesis pytest pytest-asyncio pytest-timeout pytest-xdist

.PHONY: run test lint check slow-check release-check slurm-check examples-check docs bench gpu-check wheels

run: .venv/.run
	$(BIN)/hpt-tui

test: .venv/.dev
	$(BIN)/pytest -q -n 2 -m 'not (gpu or slow or release or slurm)'

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

check: lint test

slow-check: .venv/.dev
	$(BIN)/pytest -q -n 2 -m slow

release-check: .venv/.dev
	$(BIN)/pytest -q -n 2 -m release

slurm-check: .venv/.dev
	$(BIN)/pytest -q -m slurm tests/test_slurm.py

examples-check: .venv-examples/.dev
	.venv-examples/bin/pytest -q -n 2 tests/examples

docs: .venv/.dev
	$(BIN)/python docs/make_reference.py
	$(BIN)/python docs/make_screenshots.py

bench: .venv/.dev
	$(PIP) --editable '.[bench]'
	$(BIN)/python -m benchmarks $(ARGS)

gpu-check: $(GPU_VENV)/.dev
	$(GPU_VENV)/bin/python -m pytest -q -n auto --maxprocesses 8 tests/gpu
	$(GPU_VENV)/bin/python -m benchmarks.gpu $(ARGS)

wheels: | $(BIN)/pip
	$(BIN)/pip download --quiet --constraint constraints.txt --dest wheels . hatchling editables $(TEST_TOOLS)

# It sees all that $(PYTHON) has, the server's own torch above all, and takes the rest from the folder.
.venv-offline/.dev: pyproject.toml
	$(PYTHON) -m venv --without-pip $(@D)
	$(PYTHON) -c 'import site; print(*site.getsitepackages(), sep="\n")' > "$$(echo $(@D)/lib/*/site-packages)/outer.pth"
	$(@D)/bin/python -m pip install --quiet --no-index --find-links $(WHEELS) --editable . $(TEST_TOOLS)
	touch $@

# The examples' libraries stay out of .venv, so that the other tests show that nothing needs them.
.venv-examples/.dev: BIN := .venv-examples/bin
.venv-examples/.dev: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(@D)
	$(PIP) --editable '.[examples]' $(TEST_TOOLS)
	touch $@

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.run: pyproject.toml constraints.txt | $(BIN)/pip
	$(PIP) --editable .
	touch $@

.venv/.dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(PIP) --editable '.[dev]'
	touch $@ .venv/.run
