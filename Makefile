PYTHON ?= python3
PYTHON_3_13 ?= $(or $(wildcard $(shell pyenv prefix 3.13 2>/dev/null)/bin/python3.13),3.13)
BIN := .venv/bin
UV := $(BIN)/uv
TOOLS ?= .tools
export TABLEWATCH_TOOLS := $(abspath $(TOOLS))

# Cloud clients look for metadata servers and send telemetry unless told not to.
export AWS_EC2_METADATA_DISABLED := true
export NO_GCE_CHECK := true
export SNOWFLAKE_DISABLE_PLATFORM_DETECTION := true
export SAM_CLI_TELEMETRY := 0
export DO_NOT_TRACK := 1

# uv installs no bytecode unless asked, and compiling on every start triples import times.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-slow test-install test-faults test-verdicts test-pipelines test-stack \
  test-warehouses test-on-bigquery test-on-the-rest standins stack-tools postgres-server \
  lint format schemas pins

tools = $(1:%=$(TOOLS)/%/installed)

demo: .venv/installed
	$(BIN)/tablewatch demo

MAIN_TESTS := $(BIN)/pytest -q $(addprefix --ignore tests/,engines faults install pipelines stack verdicts)

# Tests often wait for a server or the disk, so there is one more process than there are cores.
test: .venv/dev
	$(MAIN_TESTS) -m "not slow" -n $$(($$(getconf _NPROCESSORS_ONLN) + 1)) --dist worksteal

# Each file goes to one process, since its tests share expensive fixtures.
test-slow: .venv/dev $(call tools,dbt soda)
	$(MAIN_TESTS) -m slow -n auto --dist loadfile

test-install: .venv/dev
	$(BIN)/pytest -q tests/install

test-faults: .venv/dev
	$(BIN)/pytest -q tests/faults

test-verdicts: .venv/dev
	$(BIN)/pytest -q tests/verdicts

# The frames' libraries stay out of .venv, which shows that tablewatch does not need them.
test-pipelines: $(call tools,pipelines)
	PYTHONPATH=$(abspath shared) $(TOOLS)/pipelines/bin/pytest -q tests/pipelines

test-stack: .venv/dev stack-tools
	$(BIN)/pytest -q tests/stack

test-warehouses: .venv/dev standins
	$(MAKE) -j2 --output-sync test-on-bigquery test-on-the-rest

# The BigQuery stand-in takes about as long as the others together.
test-on-bigquery:
	$(BIN)/pytest -q tests/engines -k bigquery

test-on-the-rest:
	$(BIN)/pytest -q tests/engines -k "not bigquery"

stack-tools: $(call tools,sam ministack awslambdaric)

standins: postgres-server $(call tools,fakesnow local-bigquery pysail zetasql)

postgres-server:
	@command -v initdb >/dev/null || ls /usr/lib/postgresql/*/bin/initdb >/dev/null 2>&1 \
	  || { [ "$$(id -u)" = 0 ] && apt-get update -qq && apt-get install -qqy postgresql; } \
	  || { echo "Install the PostgreSQL server: initdb was not found." >&2; exit 1; }

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

format: .venv/dev
	$(BIN)/ruff check --fix-only -q .
	$(BIN)/ruff format -q .

schemas: .venv/installed
	for kind in suite watch settings; do $(BIN)/tablewatch schema $$kind > schemas/$$kind.json || exit; done

$(UV):
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q --disable-pip-version-check uv

.venv/installed: pyproject.toml requirements/dev.txt | $(UV)
	$(UV) pip install -q --python $(BIN)/python --compile-bytecode -c requirements/dev.txt -e .
	$(BIN)/python -m compileall -q shared
	touch $@

.venv/dev: .venv/installed
	$(UV) pip install -q --python $(BIN)/python -r requirements/dev.txt
	touch $@

# Each tool pins other versions than tablewatch does, so each has its own venv.
TOOL_NAMES := $(basename $(notdir $(wildcard requirements/*.in)))
ON_3_13 := awslambdaric local-bigquery ministack sam
# Without this, installing dbt builds a parser that downloads from outside the registry.
WHEELS := --only-binary dbt-core-experimental-parser

$(call tools,$(TOOL_NAMES)): $(TOOLS)/%/installed: requirements/%.txt | $(UV)
	cmp -s $< $@ || { \
	  $(UV) venv -q --clear --python $(if $(filter $*,$(ON_3_13)),$(PYTHON_3_13),$(BIN)/python) $(@D) \
	  && $(UV) pip install -q --compile-bytecode $(WHEELS) --python $(@D)/bin/python -r $<; }
	cp $< $@

pin = $(UV) pip compile -q --universal --no-header --no-annotate $(WHEELS) \
  --python-version $(if $(filter $(1),$(ON_3_13)),3.13,3.11) -o requirements/$(1).txt

pins: $(UV)
	$(call pin,dev) pyproject.toml --all-extras --group dev
	$(foreach tool,$(TOOL_NAMES),$(call pin,$(tool)) requirements/$(tool).in \
	  $(if $(filter pipelines,$(tool)),pyproject.toml) &&) true
