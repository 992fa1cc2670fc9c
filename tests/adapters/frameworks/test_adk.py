import uuid

import pytest
from google.adk.errors import StaleSessionError
from google.adk.errors.already_exists_error import AlreadyExistsError
from google.adk.events import Event, EventActions
from google.adk.sessions.base_session_service import GetSessionConfig
from google.genai import types

from agentvisor import ThreadState
from agentvisor.adk import AgentVisorSessionService
from tests.adapters.agent_driver import AgentDriver
from tests.adapters.contract import Contract
from tests.api.client import kinds, refusal


class TestContract(Contract):
    agents = ("adk", "adk_app")


def test_a_refused_tool_does_not_run_and_a_branch_takes_the_session_back(stack):
    driver = AgentDriver(stack, "adk")
    driver.order("refund")
    [question], paused_at = driver.open_questions(), driver.read("/state")["checkpoint_id"]
    assert question["value"]["tool"] == "pay"
    refusal(driver.post("/approve", "perhaps"), 422)

    assert "rejected" in driver.approve(False)["output"]
    assert driver.steps() == ["research", "draft"]

    driver.wake("/resume", {"checkpoint_id": paused_at})
    values = driver.approve(True)
    assert "pay of refund" in values["output"]
    assert values["state"] == {"turns": 1}
    assert len({event["invocation_id"] for event in values["events"]}) == 1
    [name] = driver.read("/values", prefix="adk:events")
    assert driver.read(f"/values/{name}") == values["events"]


def test_a_long_running_tool_waits_for_its_result(stack):
    driver = AgentDriver(stack, "adk_waits")
    assert kinds(run := driver.order("steel")) == ["paused"], run

    assert driver.approve({"price": 7})["output"] == "{'price': 7}"
    assert driver.steps() == ["quote"]


def test_a_hand_off_waits_for_the_end_of_a_parallel_agent(stack):
    driver = AgentDriver(stack, "adk_parallel")
    driver.trap("draft", "late")

    assert kinds(run := driver.order("tea")) == ["handoff", "finished"], run

    assert sorted(driver.steps()) == ["draft", "pay", "slow"]


@pytest.fixture
def service(stack, monkeypatch):
    for name, value in stack.env.items():
        monkeypatch.setenv(name, value)
    return AgentVisorSessionService(ThreadState(uuid.uuid4().hex))


async def test_sessions_in_a_users_own_process(service):
    ann = {"app_name": "shop", "user_id": "ann/1"}
    assert await service.get_session(**ann, session_id="a") is None
    session = await service.create_session(**ann, session_id="a", state={"cart": 0})
    stale = await service.get_session(**ann, session_id="a")
    delta = {"cart": 1, "user:name": "Ann", "app:open": True, "temp:socket": object()}
    picture = types.Content(parts=[types.Part.from_bytes(data=b"\xff\0", mime_type="image/png")])

    await service.append_event(session, Event(author="x", actions=EventActions(state_delta=delta)))
    await service.append_event(session, Event(author="x", content=picture))
    await service.append_event(session, Event(author="x", partial=True))

    assert "temp:socket" in session.state
    loaded = await service.get_session(**ann, session_id="a")
    assert loaded.state == {"cart": 1, "user:name": "Ann", "app:open": True}
    assert loaded.events == session.events
    last = GetSessionConfig(num_recent_events=1)
    assert (await service.get_session(**ann, session_id="a", config=last)).events[
        0
    ].content == picture
    assert (await service.create_session(**ann)).state == {"user:name": "Ann", "app:open": True}
    assert (await service.create_session(app_name="shop", user_id="bo")).state == {"app:open": True}
    with pytest.raises(StaleSessionError):
        await service.append_event(stale, Event(author="x"))
    with pytest.raises(AlreadyExistsError):
        await service.create_session(**ann, session_id="a")

    await service.delete_session(**ann, session_id="a")
    assert len((await service.list_sessions(**ann)).sessions) == 1
    assert await service.get_user_state(**ann) == {"name": "Ann"}
