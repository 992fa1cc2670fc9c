"""A question that a deploy has changed, in the frameworks that let it be seen."""

import json
import shutil
from pathlib import Path

import pytest

from tests.adapters.agent_driver import PROJECT, AgentDriver, stack_for
from tests.adapters.frameworks import kept_in


@pytest.mark.parametrize(("framework", "agent"), [("strands", "agent"), ("crewai", "Desk")])
def test_an_answer_does_not_reach_a_question_that_has_changed(tmp_path, framework, agent):
    project = tmp_path / "project"
    project.mkdir()
    shutil.copy(PROJECT / "world.py", project)
    source = Path(shutil.copy(Path(__file__).parent / f"projects/{framework}/agents.py", project))
    (project / "langgraph.json").write_text(json.dumps({"graphs": {"a": f"./agents.py:{agent}"}}))
    stack = stack_for(tmp_path, project)
    stack.extra_env |= kept_in(tmp_path)
    with stack:
        driver = AgentDriver(stack, "a")
        driver.order("refund")
        source.write_text(source.read_text().replace('"pay?"', '"close?"'))
        run = driver.wake("/approve", {"approved": True})

        assert "no longer asks" in run["error"]["message"]
        assert list(run["answered"]["used"].values()) == [False]
        assert "close?" in json.dumps(driver.open_questions())
        assert "pay" not in driver.steps()
        assert driver.wake("/approve", {"approved": True})["status"] == "success"
        assert driver.steps().count("pay") == 1
