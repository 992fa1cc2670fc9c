"""Whoever may invoke the api function itself may act for a user. No HTTP request can."""

import json

from agentvisor.model.access.users import User
from agentvisor.model.settings import FunctionSettings, variable_for
from agentvisor.temporal.invoker import Functions


def test_a_direct_call_acts_as_its_user(stack):
    endpoint = stack.env[variable_for("functions.endpoint")]
    functions = Functions(FunctionSettings(api="agentvisor-api", endpoint=endpoint))
    ann, bob = User(identity="ann", owner="a"), User(identity="bob", owner="b")

    made = functions.call_api(ann, "POST", "/threads", {}, '{"metadata": {"é": 1}}'.encode())

    path = f"/threads/{json.loads(made.body)['thread_id']}"
    assert json.loads(functions.call_api(ann, "GET", path, {}, b"").body)["metadata"] == {"é": 1}
    assert functions.call_api(bob, "GET", path, {}, b"").status == 404
    assert functions.call_api(ann, "GET", f"{path}/runs?limit=x", {}, b"").status == 422
