"""What `agentvisor/crewai/patches.py` assumes of CrewAI. `test_crewai.py` tests the effects."""

import inspect

import pytest

from tests.adapters.frameworks import kept_in

REPLACED = {
    "Task._execute_core": "def (self, agent, context, tools)",
    "Task._aexecute_core": "async def (self, agent, context, tools)",
    "Task._execute_task_async": "def (self, agent, context, tools, future)",
    "Agent.execute_task": "def (self, task, context, tools)",
    "Crew.kickoff": "def (self, inputs, ",
    "Crew.akickoff": "async def (self, inputs, ",
    "Flow.kickoff_async": "async def (self, ",
    "Flow._collapse_to_outcome": "def (self, feedback, outcomes, llm)",
}


@pytest.fixture
def crewai(tmp_path, monkeypatch):
    for name, value in kept_in(tmp_path).items():
        monkeypatch.setenv(name, value)
    import crewai

    return crewai


@pytest.mark.parametrize("name", REPLACED)
def test_a_replaced_method_takes_what_its_replacement_does(crewai, name):
    owner, method = name.split(".")
    found = getattr(getattr(crewai, owner), method)
    kind = "async def" if inspect.iscoroutinefunction(found) else "def"

    assert f"{kind} ({', '.join(inspect.signature(found).parameters)})".startswith(REPLACED[name])


def test_a_flow_calls_its_methods_through_their_table(crewai):
    from crewai.flow import listen, start

    from agentvisor.crewai.patches import wrap_flow_methods

    class Two(crewai.Flow):
        @start()
        def first(self):
            raise AssertionError("not skipped")

        @listen(first)
        def second(self):
            raise AssertionError("not skipped")

    flow = Two()
    wrap_flow_methods(flow, lambda name, method: lambda *_: f"replayed {name}")

    assert flow.kickoff() == "replayed second"
