PYTHON ?= $(shell command -v python3.11 || command -v python3)
VENV ?= .venv
BIN := $(VENV)/bin
DEMO := build/demo

.PHONY: demo test peers lint bench accuracy docs dashboard constraints

demo: export HANDSPAN_STORE := $(DEMO)/store
demo: $(VENV)/.demo
	@rm -rf $(DEMO)
	@echo "== The faulty program answers:"
	@$(BIN)/python examples/supervisor_faulty.py
	@echo; echo "== handspan check --label faulty"
	@$(BIN)/handspan check --label faulty; test $$? -eq 1
	@echo; echo "== The mended program answers:"
	@$(BIN)/python examples/supervisor_mended.py
	@echo; echo "== handspan check --label mended"
	@$(BIN)/handspan check --label mended --fail-on warning
	@echo; echo "== handspan report"
	@$(BIN)/handspan report -o $(DEMO)/report.html

test: lint
	$(BIN)/pytest -n auto --maxprocesses 4

# The programs that some tests talk to, and skip without. Needs micromamba and npm.
peers: build/jaeger/.done build/node/.done build/chdb/.done

build/jaeger/.done:
	rm -rf $(@D)
	micromamba create --quiet --yes --prefix $(CURDIR)/$(@D) --channel conda-forge jaeger-all-in-one=1.31
	@touch $@

build/node/.done: tests/node/package.json
	mkdir -p $(@D)
	cp $< $(@D)
	npm install --prefix $(@D) --ignore-scripts --no-audit --no-fund --no-package-lock
	@touch $@

build/chdb/.done:
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet chdb-core==26.11.1
	@touch $@

lint: $(VENV)/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

# Installs the peers under build/bench/. For a part of it: make bench ARGS="calls --quick"
bench: $(VENV)/.demo
	@$(BIN)/python -m benchmarks $(ARGS)

accuracy: $(VENV)/.test
	$(BIN)/python benchmarks/accuracy

docs: $(VENV)/.demo
	$(BIN)/python docs/rule_pages.py

dashboard: $(VENV)/.test
	$(BIN)/python -B deploy/grafana/build.py

# Pins whatever the environment has now.
constraints:
	$(BIN)/pip list --format freeze --exclude handspan --exclude pip --exclude setuptools > constraints.txt

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.demo $(VENV)/.test: $(VENV)/.%: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[$*]"
	@touch $@
