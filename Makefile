# Each target works in a fresh clone: it builds .venv first. Needs Python 3.11 or later.
PYTHON ?= python3
# Passed to `srfstudy reproduce`, as in: make reports ARGS="simulations --profile paper"
ARGS ?=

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
	$(BIN)/pip install --constraint constraints.txt --editable ".[torch,lab,cluster,peers,dev]"
	touch $@
