PYTHON ?= python3
BIN := .venv/bin
INSTALL ?= $(BIN)/pip install

.PHONY: demo test quick lint install

# Exit code 3 means that the time ran out before the target was met. perfcamp has then said why.
demo: install
	@$(BIN)/perfcamp run demo || [ $$? -eq 3 ]
	@$(BIN)/perfcamp report demo.perfcamp

# The tests' processes fill the cores already, and further threads would only spin.
test quick: export OPENBLAS_NUM_THREADS := 1

test: .venv/has-test
	$(BIN)/python -m pytest --numprocesses 6 --dist worksteal

quick: .venv/has-test
	$(BIN)/python -m pytest --numprocesses 2 --dist worksteal -m "not slow"

lint: .venv/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install: .venv/has-perfcamp

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/has-perfcamp: pyproject.toml | $(BIN)/pip
	@echo "Installing perfcamp into .venv"
	$(BIN)/pip install --quiet --editable .
	@touch $@

.venv/has-%: pyproject.toml | $(BIN)/pip
	$(INSTALL) --quiet --editable '.[$*]'
	@touch $@
