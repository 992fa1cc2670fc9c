"""The base install, which has none of the optional frameworks."""

import json
import re
import subprocess
import sys

import pytest

from agentvisor.guest.agent.loading import load_agent
from agentvisor.model.errors import InvalidError
from agentvisor.project.config import Project

PACKAGES = {"strands": "strands", "adk": "google.adk", "crewai": "crewai"}
PACKAGES |= {"pydantic-ai": "pydantic_ai", "openai-agents": "agents"}


@pytest.fixture(params=PACKAGES)
def extra(request, monkeypatch):
    monkeypatch.setitem(sys.modules, PACKAGES[request.param], None)  # even if it is installed
    return request.param


def test_an_adapter_names_its_extra(extra):
    script = f"import sys; sys.modules[{PACKAGES[extra]!r}] = None"
    script += f"; import agentvisor.{extra.replace('-', '_')}"
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert re.search(rf"ConfigError: .*pip install '\.\[{extra}\]'", result.stderr)


def test_an_agent_that_lacks_its_framework_names_the_extra(extra, tmp_path, monkeypatch):
    (tmp_path / f"needs_{extra}.py").write_text(f"import {PACKAGES[extra]}")
    config = tmp_path / "langgraph.json"
    config.write_text(json.dumps({"graphs": {"agent": f"./needs_{extra}.py:agent"}}))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))

    with pytest.raises(InvalidError, match=rf"'\.\[{extra}\]'"):
        load_agent(Project.load(config), "agent")
