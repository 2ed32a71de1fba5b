PYTHON ?= python3
# The tests start many Pythons, and each would compile every module anew.
unexport PYTHONDONTWRITEBYTECODE
BIN := .venv/bin

.PHONY: demo check test test-all lint docs nights bench package setup setup-tests

demo: setup
	@$(BIN)/aks-cutover demo

# Every check and plan, the pinned hashes, the docs, and one undisturbed run of each simulated path.
FAST := tests/activities/kit $(wildcard tests/activities/runbooks/[bep]*/test_*checks.py) tests/shared tests/test_docs.py \
  tests/aks_cutover/simulator tests/released/test_format_1.py tests/contract/test_contract.py
SLOW := fault_at or role_is or finishes or anywhere or twenty_thousand or capsule or rehearses_as or not_back

check: lint
	$(BIN)/pytest -q -n 2 --dist worksteal $(FAST) -k "not ($(SLOW))"

# More workers than CI has cores, since many tests wait on a real server.
test: setup-tests lint
	$(BIN)/pytest -n 4 --dist worksteal

test-all: setup-tests lint
	$(BIN)/pytest -n 4 --dist worksteal --thorough

lint: setup-tests
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: setup-tests
	$(BIN)/python -m tests.contract.tables

nights: setup-tests
	$(BIN)/python -m tests.nights

bench: setup-tests
	$(BIN)/python -m benchmarks

package:
	@$(PYTHON) tools/bootstrap.py --package
	@$(PYTHON) tools/package.py

setup:
	@$(PYTHON) tools/bootstrap.py

setup-tests:
	@$(PYTHON) tools/bootstrap.py --tests
