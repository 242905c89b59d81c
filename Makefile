PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable
BENCHMARKS := trees families shapes scale reading reliance intervals coverage global_methods shap \
	explainers gradients interfaces load report

.PHONY: demo serve test check format bench openapi lock

demo: .venv/.run
	@$(BIN)/python examples/demo.py

serve: .venv/.run
	$(BIN)/hingeon serve

test: .venv/.dev
	$(BIN)/pytest --numprocesses 2 --dist loadfile

check: .venv/.dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python -m hingeon.service.openapi | diff -u openapi.yaml -

format: .venv/.dev
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format

bench: .venv/.bench
	@set -e; for name in $(BENCHMARKS); do echo; echo "## $$name"; $(BIN)/python -m benchmarks.$$name; done

openapi: .venv/.dev
	$(BIN)/python -m hingeon.service.openapi > openapi.yaml

lock: .venv/.dev
	$(BIN)/uv pip compile pyproject.toml --all-extras --universal --python-version 3.11 \
		--no-header --no-annotate --quiet --output-file constraints.txt

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.run: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing into .venv; the first time takes a minute or two."
	$(INSTALL) .
	@touch $@

.venv/.dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) '.[dev,neural]'
	@touch $@ .venv/.run

.venv/.bench: .venv/.dev
	$(INSTALL) '.[dev,neural,bench]'
	@touch $@
