"""The base install, which has none of the optional frameworks."""

import importlib
import json
import sys

import pytest

from agentvisor.guest.agent.loading import load_agent
from agentvisor.model.errors import ConfigError, InvalidError
from agentvisor.project.config import Project

PACKAGES = {"strands": "strands", "adk": "google.adk", "crewai": "crewai"}


@pytest.fixture(params=PACKAGES)
def extra(request, monkeypatch):
    monkeypatch.setitem(sys.modules, PACKAGES[request.param], None)  # even if it is installed
    return request.param


def test_an_adapter_names_its_extra(extra):
    with pytest.raises(ConfigError, match=rf"pip install '\.\[{extra}\]'"):
        importlib.import_module(f"agentvisor.{extra}")


def test_an_agent_that_lacks_its_framework_names_the_extra(extra, tmp_path, monkeypatch):
    (tmp_path / f"needs_{extra}.py").write_text(f"import {PACKAGES[extra]}")
    config = tmp_path / "langgraph.json"
    config.write_text(json.dumps({"graphs": {"agent": f"./needs_{extra}.py:agent"}}))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))

    with pytest.raises(InvalidError, match=rf"'\.\[{extra}\]'"):
        load_agent(Project.load(config), "agent")
