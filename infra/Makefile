# `sam build` calls build-<resource> from a scratch copy of this folder, with ARTIFACTS_DIR set.
# PWD is still the folder where it was typed, which is what a relative AGENT_DIR means.

ROOT := $(shell cd "$$(dirname "$(MAKEFILE_LIST)")/.." && pwd)
BUILD = $(MAKE) --silent -C "$(ROOT)" .venv/.runtime && cd "$(PWD)" \
	&& PYTHONPATH="$(ROOT)" "$(ROOT)/.venv/bin/python" -P -m infra

build-RuntimeLayer:
	@$(BUILD) layer "$(ARTIFACTS_DIR)"

build-ApiFunction:
	@$(BUILD) api "$(ARTIFACTS_DIR)"

build-GuestFunction:
	@$(BUILD) guest "$(ARTIFACTS_DIR)"

build-%:
	@$(BUILD) entry "$(ARTIFACTS_DIR)"
