"""Import what the tests' agents will, which leaves its bytecode behind."""

import os
import sys
from importlib import import_module

from tests.adapters.frameworks import QUIET, kept_in

os.environ.update(QUIET | kept_in(sys.argv[1]))
for name in ("strands", "adk", "crewai", "guest.agent.process", "api.routes.catalog"):
    import_module(f"agentvisor.{name}")
for name in ("google.adk.agents.llm_agent", "google.adk.flows.llm_flows.auto_flow"):
    import_module(name)
