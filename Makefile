# Needs only Python 3.11+ and make. Every target installs what it needs into .venv.

IS_RECENT := import sys; sys.exit(sys.version_info < (3, 11))
PYTHON ?= $(shell for python in python3 python3.14 python3.13 python3.12 python3.11; do \
	$$python -c '$(IS_RECENT)' 2>/dev/null && echo $$python && break; done)

VENV := .venv
BIN := $(VENV)/bin
TOOLS := .tools
JS := tests/api/clients/js
CONSOLE := agentvisor/api/console
FRAMEWORKS := $(TOOLS)/frameworks
INSTALL := $(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python \
	--constraints requirements.txt --build-constraints requirements.txt

# Tests start hundreds of interpreters, each of which would compile the package again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: help demo console test test-slow test-console test-js test-frameworks test-deploy test-manual test-postgres test-peer image sweep chaos simulate bench lint format lock

help:
	@sed -n 's/^\([a-z-]*\):.*## /make \1	/p' Makefile

demo: $(VENV)/.runtime ## Kill an agent, restart the stack, approve, and audit the result
	$(BIN)/agentvisor demo

test: $(VENV)/.dev ## Test what needs only Python, less the slow tests, or a part: make test ARGS=tests/api
	$(BIN)/pytest --numprocesses 2 --dist loadscope -m 'not slow' $(ARGS)

test-slow: $(VENV)/.dev ## Run the tests that restart whole stacks, wait out timeouts, fuzz, or try every fault
	$(BIN)/pytest --numprocesses 2 --dist loadfile -m slow $(ARGS)

test-js: $(VENV)/.dev $(JS)/node_modules/.package-lock.json ## Drive the stack with the JavaScript client; needs Node 20+
	$(BIN)/pytest $(JS) $(ARGS)

test-frameworks: $(FRAMEWORKS)/.installed ## Host agents of Strands, Google ADK and CrewAI
	$(FRAMEWORKS)/bin/pytest --numprocesses 2 --dist loadfile tests/adapters/frameworks $(ARGS)

sweep: $(VENV)/.dev ## Kill the agent and the supervisor before and after every commit
	SWEEP=full $(BIN)/pytest tests/guest/test_sweep.py tests/adapters/replayed/test_sweep.py -s $(ARGS)

test-deploy: $(VENV)/.dev $(TOOLS)/sam/.installed $(TOOLS)/ministack/.installed ## Build, deploy to a stand-in for AWS, and use the stack
	$(BIN)/pytest tests/deploy/deployed $(ARGS)

test-manual: $(VENV)/.dev ## Run the manual's snippets, which need bash and curl, and check its links
	$(BIN)/pytest tests/manual $(ARGS)

console: node_modules/.package-lock.json ## Format the console's sources, and build them; needs Node 20+
	npx prettier --log-level warn --write $(CONSOLE) '!$(CONSOLE)/built'
	node $(CONSOLE)/build.js $(CONSOLE)/built

test-console: $(VENV)/.dev $(FRAMEWORKS)/.installed node_modules/.package-lock.json ## Drive the console in headless Chromium, on PATH or named by CHROMIUM
	$(BIN)/pytest tests/api/console $(ARGS)

test-postgres: $(VENV)/.dev ## Import from a real Postgres server, on PATH or fetched from conda-forge
	$(BIN)/pytest tests/maintenance/postgres $(ARGS)

test-peer: $(VENV)/.dev $(TOOLS)/peer/.installed ## Make the same calls here and to LangGraph's own server, and compare
	$(BIN)/pytest tests/peer $(ARGS)

image: $(VENV)/.runtime ## Prepare AGENT_DIR as a container image, in build/image
	$(BIN)/python -m infra image build/image

chaos: $(VENV)/.dev ## Strike 50 threads with 1,000 faults, and check every promise
	$(BIN)/pytest tests/chaos/fencing_off.py -s
	$(BIN)/python -m tests.chaos $(ARGS)

simulate: $(VENV)/.dev ## Make 100,000 faults on a simulated clock, and check every promise
	$(BIN)/python -m tests.simulation $(ARGS)

bench: $(VENV)/.bench $(TOOLS)/peer/.installed ## Run the benchmarks, or some of them: make bench ARGS="chat --quick"
	$(BIN)/python -m benchmarks $(ARGS)

lint: $(VENV)/.dev ## Check style, types, and that imports go one way
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python -m tests.import_circles agentvisor benchmarks functions infra

format: $(VENV)/.dev ## Mend what ruff can
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format

lock: | $(BIN)/uv ## Pin pyproject.toml in requirements.txt; ARGS=--upgrade moves existing pins
	$(BIN)/uv pip compile pyproject.toml --group dev --group bench --universal --python-version 3.11 \
		--quiet --no-annotate --custom-compile-command 'make lock' --output-file requirements.txt $(ARGS)
	$(BIN)/uv pip compile pyproject.toml --extra adk --extra crewai --extra strands --group frameworks \
		--universal --python-version 3.11 --quiet --no-annotate --custom-compile-command 'make lock' \
		--output-file tests/adapters/frameworks/requirements.txt $(ARGS)
	$(BIN)/uv pip compile --group peer --universal --python-version 3.11 --quiet --no-annotate \
		--custom-compile-command 'make lock' --output-file tests/peer/requirements.txt $(ARGS)

$(BIN)/uv:
	$(if $(PYTHON),,$(error Python 3.11 or later was not found; name it with PYTHON=))
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint requirements.txt uv

$(VENV)/.runtime: pyproject.toml requirements.txt | $(BIN)/uv
	$(INSTALL) --editable .
	@touch $@

$(VENV)/.dev: $(VENV)/.runtime
	$(INSTALL) --group dev
	@touch $@

$(VENV)/.bench: $(VENV)/.dev
	$(INSTALL) --group bench
	@touch $@

node_modules/.package-lock.json: package-lock.json
$(JS)/node_modules/.package-lock.json: $(JS)/package-lock.json
node_modules/.package-lock.json $(JS)/node_modules/.package-lock.json:
	cd $(<D) && npm ci --ignore-scripts --no-audit --no-fund --no-update-notifier

# The frameworks' pins stay out of .venv. Compiling all
# 160 packages takes longer than the tests, so one import compiles what is used.
$(FRAMEWORKS)/.installed: tests/adapters/frameworks/requirements.txt | $(BIN)/uv
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(@D)
	$(BIN)/uv pip install --quiet --python $(@D)/bin/python --requirements $< \
		--build-constraints requirements.txt --editable .
	$(@D)/bin/python -m tests.adapters.frameworks.warm_up $(abspath $(@D))
	@touch $@

$(TOOLS)/peer/.installed: tests/peer/requirements.txt | $(BIN)/uv
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(@D)
	$(BIN)/uv pip install --quiet --python $(@D)/bin/python --requirements $<
	@touch $@

# These two pin libraries that we use too, so each has an environment of its own. ministack runs
# functions on its own interpreter, which must therefore be Lambda's.
$(TOOLS)/sam/.installed: TOOL_PYTHON = $(BIN)/python
$(TOOLS)/ministack/.installed: TOOL_PYTHON = "$$($(BIN)/python -m infra.interpreter)"
$(TOOLS)/%/.installed: tests/deploy/%.txt | $(VENV)/.runtime
	$(BIN)/uv venv --quiet --clear --python $(TOOL_PYTHON) $(@D)
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(@D)/bin/python --requirements $<
	@touch $@
