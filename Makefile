PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

# CuPy has a wheel for each CUDA release, so the driver is asked which one it can run.
CUDA := $(shell nvidia-smi 2>/dev/null | sed -n 's/.*CUDA Version: *\([0-9]*\).*/\1/p')
FRAMEWORKS ?= torch==2.13.0 $(if $(CUDA),'tensorflow[and-cuda]' 'jax[cuda$(CUDA)]' cupy-cuda$(CUDA)x,tensorflow jax)

.PHONY: run test oracle fixed-versions bench witnesses report
run: $(VENV)/.frameworks
	$(BIN)/conformance run --tier smoke --html conformance-report.html

# The tests start hundreds of processes, which cached bytecode spares compiling.
test: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	env -u PYTHONDONTWRITEBYTECODE $(BIN)/pytest -n 2 --dist worksteal

oracle: $(VENV)/.dev
	$(BIN)/python -m tests.oracle

fixed-versions: $(VENV)/.dev
	$(BIN)/python -m tests.releases

TARGET ?= torch:$(if $(CUDA),gpu,cpu)
bench: $(VENV)/.frameworks
	$(BIN)/python -m bench.speed $(TARGET)
	$(BIN)/python -m bench.workarounds $(TARGET)
	$(BIN)/python -m bench.commands

witnesses: $(VENV)/.dev
	$(BIN)/python -m tests.witnesses $(TARGET)

report: $(VENV)/.frameworks
	$(BIN)/conformance report reports/*.jsonl.gz --html reports/index.html

$(VENV)/.frameworks: pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable . $(FRAMEWORKS)
	touch $@

$(VENV)/.dev: $(VENV)/.frameworks
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@
