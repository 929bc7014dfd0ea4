# Each target sets up what it needs in .venv, from the versions in constraints.txt.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: run demo test lint soak bench pin

run: .venv/.run
	$(BIN)/nextpick serve $(ARGS)

demo: .venv/.run
	$(BIN)/nextpick demo $(ARGS)

test: .venv/.dev
	$(BIN)/pytest --numprocesses 2 --dist loadfile $(ARGS)

lint: .venv/.dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

soak: .venv/.dev
	SOAK_ROUNDS=100 $(BIN)/pytest tests/faults/test_kills.py -k no_kill $(ARGS)

# make bench DATA=folder ARGS="als serving"
bench: .venv/.bench
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python -m benchmarks --data "$(DATA)" $(ARGS)

# After a change to the dependencies. Needs uv.
pin:
	uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate --all-extras \
		--group dev --group bench --output-file constraints.txt pyproject.toml

.venv/.created:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Nextpick needs Python 3.11 or later: make PYTHON=python3.12 ...")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet 'pip==26.3.1'
	touch $@

.venv/.run: .venv/.created pyproject.toml constraints.txt
	@echo "Installing into .venv; this takes a minute, once."
	$(INSTALL) --editable .
	touch $@

.venv/.dev: .venv/.created pyproject.toml constraints.txt
	$(INSTALL) --editable '.[gpu,postgres,s3,spark]' --group dev
	touch $@ .venv/.run

.venv/.bench: .venv/.dev
	$(INSTALL) --group bench
	touch $@
