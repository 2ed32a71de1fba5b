PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint bench setup setup-tests

demo: setup
	@$(BIN)/aks-cutover demo

test: setup-tests lint
	$(BIN)/pytest -n 2 --dist worksteal

lint: setup-tests
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: setup-tests
	$(BIN)/python -m benchmarks

setup:
	@$(PYTHON) tools/bootstrap.py

setup-tests:
	@$(PYTHON) tools/bootstrap.py --tests
