import subprocess
import sys

PROBE = """
import importlib.util, sys
import agentvisor.checkpoint, agentvisor.thread_state, agentvisor.guest.agent.process
import agentvisor.api.handler, agentvisor.worker.handler, agentvisor.guest.handler
for name in "crewai", "google.adk", "strands":
    print(importlib.util.find_spec(name) is not None, name in sys.modules)
"""


def test_no_framework_is_imported_unasked_even_where_it_is_installed():
    output = subprocess.check_output([sys.executable, "-c", PROBE], text=True)
    assert output.splitlines() == ["True False"] * 3
