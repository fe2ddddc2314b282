# Each target works in a fresh clone: it builds .venv first. Needs Python 3.11 or later.
PYTHON ?= python3
# Passed to `srfstudy reproduce`, as in: make reports ARGS="simulations --profile paper"
ARGS ?=
# On Linux, PyPI's torch brings gigabytes of CUDA. To do without:
#   make install TORCH_INDEX=https://download.pytorch.org/whl/cpu
TORCH_INDEX ?=

BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: reports test lint lab install

reports: $(INSTALLED)
	$(BIN)/srfstudy reproduce $(ARGS)

# Each of the two pytest workers gets one thread, or BLAS would oversubscribe the cores.
test: lint
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist worksteal

lint: $(INSTALLED)
	$(BIN)/ruff check . .ci
	$(BIN)/ruff format --check . .ci
	$(BIN)/mypy
	$(BIN)/lint-imports

lab: $(INSTALLED)
	$(BIN)/jupyter-lab notebooks

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(if $(TORCH_INDEX),$(BIN)/pip install --constraint constraints.txt --no-deps --index-url $(TORCH_INDEX) torch)
	$(BIN)/pip install --constraint constraints.txt --editable ".[torch,lab,cluster,peers,dev]"
	touch $@
