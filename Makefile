PYTHON ?= $(shell command -v python3.11 || command -v python3)
VENV ?= .venv
BIN := $(VENV)/bin
DEMO := build/demo
UV := build/uv/bin/uv
PYTEST := pytest -n auto --maxprocesses 4

.PHONY: demo check test test-slowest test-lowest test-oldest-sdks test-python3.14 test-frameworks
.PHONY: environments peers lint bench accuracy weights docs dashboard constraints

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

# The adapters' tests are all slow, and just collecting them would import every SDK.
check: lint
	$(BIN)/$(PYTEST) -m "not slow" --ignore tests/integrations

test: lint
	$(BIN)/$(PYTEST) -m "not slowest" --ignore tests/integrations

test-slowest: $(VENV)/.test
	$(BIN)/$(PYTEST) -m slowest

# What else shows that the store, the report and the servers work on old libraries.
ON_LOWEST := tests/store tests/promises/test_stores.py tests/payloads/test_tokens.py
ON_LOWEST += tests/dashboards tests/exporters tests/receiver

# Every dependency at the bound that pyproject.toml declares, with the oldest clients and LangGraph.
# Of the browser tests, only those that draw the charts depend on a library's version. ClickHouse's
# client is at its bound in `make test-slowest` already.
test-lowest: build/lowest/.done $(VENV)/.demo
	build/lowest/bin/$(PYTEST) tests/tracer tests/integrations $(ON_LOWEST) \
		--ignore-glob '*/test_claude_agent_*' --ignore-glob '*/test_openai_agents_*' \
		--ignore tests/dashboards/test_firefox.py \
		-k '(not (slowest and dashboards) or report_page) and (not clickhouse or test_copy)'

# The two SDKs that need more than those bounds, at their oldest, and openai 2.
test-oldest-sdks: build/oldest-sdks/.done
	build/oldest-sdks/bin/$(PYTEST) tests/tracer tests/integrations --ignore-glob '*/test_langgraph_*'

test-python3.14: build/python3.14/.done
	build/python3.14/bin/$(PYTEST) tests/tracer tests/integrations tests/failures

FRAMEWORKS := $(patsubst .ci/frameworks/%.txt,build/frameworks/%/.done,$(wildcard .ci/frameworks/*.txt))

# Each framework has an environment of its own, since their pins conflict. The tests of one file
# share a process of that framework, so they stay on one worker.
test-frameworks: $(FRAMEWORKS) $(VENV)/.test
	$(BIN)/$(PYTEST) --dist loadfile tests/frameworks

environments: $(VENV)/.test $(FRAMEWORKS) $(patsubst %,build/%/.done,lowest oldest-sdks)

$(UV):
	$(PYTHON) -m venv build/uv
	build/uv/bin/python -m pip install --quiet uv==0.13.15

build/lowest/.done build/oldest-sdks/.done: build/%/.done: .ci/%.txt pyproject.toml | $(UV)
	$(UV) venv --quiet --clear --python $(PYTHON) $(@D)
	$(UV) pip install --quiet --python $(@D) --requirements $< --editable .
	@touch $@

build/frameworks/%/.done: .ci/frameworks/%.txt pyproject.toml | $(UV)
	$(UV) venv --quiet --clear --python $(PYTHON) $(@D)
	$(UV) pip install --quiet --python $(@D) --requirements $< --editable .
	@touch $@

build/python3.14/.done: constraints.txt pyproject.toml | $(UV)
	rm -rf $(@D)
	micromamba create --quiet --yes --prefix $(CURDIR)/$(@D) --channel conda-forge python=3.14
	$(UV) pip install --quiet --python $(@D)/bin/python --constraints $< --editable ".[test]"
	@touch $@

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

# scikit-learn stays out of the environment, since nothing else needs it.
weights: $(VENV)/.test
	$(BIN)/python -m pip install --quiet --upgrade --target build/sklearn scikit-learn
	PYTHONPATH=build/sklearn $(BIN)/python benchmarks/accuracy/fit.py \
		benchmarks/accuracy/runs/fitted/* $(wildcard ../shared/prose/*.jsonl)

docs: $(VENV)/.demo
	$(BIN)/python docs/rule_pages.py

dashboard: $(VENV)/.test
	$(BIN)/python -B deploy/grafana/build.py

# Pins whatever the environment has now, and the lowest versions that pyproject.toml allows.
constraints: | $(UV)
	$(BIN)/pip list --format freeze --exclude handspan --exclude pip --exclude setuptools > constraints.txt
	for name in lowest oldest-sdks; do \
		$(UV) pip compile --quiet --upgrade --resolution lowest-direct --only-binary :all: \
			--python $(PYTHON) --no-header --no-annotate --output-file .ci/$$name.txt \
			pyproject.toml .ci/$$name.in || exit; \
	done

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.demo $(VENV)/.test: $(VENV)/.%: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[$*]"
	@touch $@
