# `sam build` runs this in the template's folder: the root of tablewatch's own repository, or
# .stack in one that `tablewatch init` made.
PROJECT := $(if $(wildcard Makefile),.,..)
TABLEWATCH_CONFIG ?= config
PYTHON_3_13 ?= $(or $(wildcard $(shell pyenv prefix 3.13 2>/dev/null)/bin/python3.13),3.13)
TEMPLATE_THAT_SAM_READ := $(shell cksum < template.yaml)

BUILD = cd $(PROJECT) && .venv/bin/python -m tablewatch.repository.layers $(1) "$(ARTIFACTS_DIR)" \
  --config "$(TABLEWATCH_CONFIG)" --python "$(PYTHON_3_13)" --stack "$(CURDIR)"

.PHONY: installed

build-ConfigLayer: installed
	$(call BUILD,config)

build-CoreLayer: installed
	$(call BUILD,core)

build-DriversLayer: installed
	$(call BUILD,drivers) --env $(ENVIRONMENT)

installed:
	$(MAKE) -s -C $(PROJECT) .venv/installed
	@test "$$(cksum < template.yaml)" = "$(TEMPLATE_THAT_SAM_READ)" || { \
	  echo "error: the pinned tablewatch has another template, now in place; build again" >&2; \
	  exit 1; }
