"""`create_agent` and `deepagents`, through a crash, an approval and streaming."""

import pytest

from tests.api.streaming import data_of

MODES = ["values", "messages-tuple"]


@pytest.mark.parametrize("agent", ["clerk", "researcher"])
def test_a_real_agent_crashes_asks_and_finishes(client, thread_id, agent, tmp_path):
    def stream(**fields):
        return list(client.runs.stream(thread_id, agent, stream_mode=MODES, **fields))

    asked = stream(input={"messages": [{"role": "user", "content": str(tmp_path)}]})

    [run] = client.runs.list(thread_id)
    assert [attempt["kind"] for attempt in run["attempts"]] == ["crash", "paused"], run["error"]
    [question] = data_of(asked, "values")[-1]["__interrupt__"]
    assert [action["name"] for action in question["value"]["action_requests"]] == ["refund"]
    assert (tmp_path / "marks").read_text().split() == ["look_up", "check_stock"]

    done = stream(command={"resume": {"decisions": [{"type": "approve"}]}})

    assert (tmp_path / "marks").read_text().split() == ["look_up", "check_stock", "refund"]
    said = [part["content"] for part, _ in data_of(done, "messages") if part["type"] != "tool"]
    assert [word for word in said if word] == ["all ", "done ", "now "]
    values = client.threads.get_state(thread_id)["values"]
    assert [each["type"] for each in values["messages"]] == ["human", *["ai", "tool"] * 3, "ai"]
    assert values["messages"] == data_of(done, "values")[-1]["messages"]
    assert agent == "clerk" or "order 17" in str(values["files"]["/notes.txt"])
