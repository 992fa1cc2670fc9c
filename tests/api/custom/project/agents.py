from typing import Any, TypedDict

from langgraph.graph import StateGraph
from langgraph.types import interrupt
from langgraph_sdk import get_client


class State(TypedDict, total=False):
    said: Any


async def introduce(_: State, config):
    given = config["configurable"]
    said = {name: value for name, value in given.items() if name.startswith("x-")}
    made = await get_client().threads.create()
    return {"said": said | {"user": given["langgraph_auth_user"], "made": made["metadata"]}}


def graph_of(node):
    return StateGraph(State).add_node("only", node).set_entry_point("only").compile()


ask = graph_of(lambda _: {"said": interrupt("ok?")})
whoami = graph_of(introduce)
