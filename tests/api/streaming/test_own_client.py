"""`get_client()` with no URL, inside an agent."""

import json

from agentvisor.local.wiring import API_FUNCTION
from agentvisor.model.access.users import User
from agentvisor.model.settings import FunctionSettings, variable_for
from agentvisor.temporal.invoker import Functions


def test_a_node_schedules_a_delayed_run_on_its_own_thread(client, thread_id):
    assert client.runs.wait(thread_id, "follows_up", input={"log": []})["log"] == ["scheduled"]

    later, _ = client.runs.list(thread_id)
    assert client.runs.join(thread_id, later["run_id"])["log"][:3] == ["scheduled", "later", "one"]


def test_a_node_waits_for_and_streams_several_runs_at_once(client):
    first, second, streamed = client.runs.wait(None, "delegates", input={"log": []})["log"]

    assert (first["log"], second["log"]) == ([0, "one", "two"], [1, "one", "two"])
    assert streamed == ["one", "two"]


def test_an_agent_sees_only_what_its_user_does(stack):
    endpoint = stack.env[variable_for("functions.endpoint")]
    functions = Functions(FunctionSettings(api=API_FUNCTION, endpoint=endpoint))

    def post(name, path, **body):
        user = User(identity=name, owner=name)
        return json.loads(
            functions.call_api(user, "POST", path, {}, json.dumps(body).encode()).body
        )

    anns = post("ann", "/threads")["thread_id"]

    assert post("ann", "/runs/wait", assistant_id="look_up", input=anns) == anns
    assert post("bob", "/runs/wait", assistant_id="look_up", input=anns) == "not found"
