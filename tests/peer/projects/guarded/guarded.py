"""A project whose users see only their own things. A bearer token is its user's name."""

from langchain_core.runnables import RunnableConfig
from langgraph.graph import START, StateGraph
from langgraph.runtime import Runtime
from langgraph_sdk import Auth, get_client
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route
from typing_extensions import TypedDict

auth = Auth()
app = Starlette(routes=[Route("/hello", lambda request: JSONResponse({"hello": "world"}))])


@auth.authenticate
async def authenticate(authorization):
    if not authorization:
        raise Auth.exceptions.HTTPException(401, "who is it?")
    return {"identity": authorization.split()[1], "permissions": ["write"], "team": "fraud"}


@auth.on
async def own_things_only(ctx, value):
    owner = {"owner": ctx.user.identity}
    if ctx.action in ("create", "create_run"):
        value.setdefault("metadata", {}).update(owner)
    return owner


@auth.on.threads.delete
async def nobody_deletes(ctx, value):
    return False


@auth.on.store
async def own_namespace(ctx, value):
    value["namespace"] = (ctx.user.identity, *(value["namespace"] or ()))


class State(TypedDict, total=False):
    seen: dict


async def look(state, config: RunnableConfig, runtime: Runtime):
    given, user = config["configurable"], runtime.server_info.user
    made = await get_client().threads.create()
    names = ("langgraph_auth_user_id", "langgraph_auth_permissions", "user_id")
    seen = {
        "user": [user.identity, user.is_authenticated, user.display_name, user["team"]],
        "configurable": {name: given.get(name) for name in (*names, "x-team", "x-team-secret")},
        "made": made["metadata"],
    }
    return {"seen": seen}


whoami = StateGraph(State).add_node(look).add_edge(START, "look").compile()
