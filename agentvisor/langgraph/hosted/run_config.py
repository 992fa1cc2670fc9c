"""The config and context that a hosted graph is given, as LangGraph's own server gives them."""

import dataclasses
import inspect
import uuid
from collections.abc import Mapping
from typing import Any, cast

from langchain_core.runnables import RunnableConfig
from langgraph.version import __version__ as langgraph_version
from pydantic import BaseModel
from typing_extensions import is_typeddict

from agentvisor.hosting.host import Attempt
from agentvisor.model.access.users import AuthUser, User
from agentvisor.model.runs import RunSpec
from agentvisor.model.threads import assistant_id

_VERIFIED = ("langgraph_auth_", "langgraph_request_id")
"""Prefixes of the keys that a graph trusts, and so that a caller may not set."""
_INTERNAL = ("__", "checkpoint_")
"""Prefixes of the keys that steer LangGraph itself."""
_FOR_EXECUTION = "__is_for_execution__"
"""How a factory that takes only a config learns whether its graph will be run."""


def for_run(agent: str, thread_id: str, attempt: Attempt) -> RunnableConfig:
    spec, user = attempt.spec, attempt.user
    identity = {
        "thread_id": thread_id,
        "run_id": attempt.run_id,
        "graph_id": agent,
        "assistant_id": spec.assistant_id or assistant_id(agent),
    }
    context = spec.context if isinstance(spec.context, dict) else {}
    configurable = {
        "user_id": user.identity if user else "",
        **_without(context | _configurable(spec), _VERIFIED + _INTERNAL),
        **_user_keys(user),
        "langgraph_request_id": attempt.run_id,
        _FOR_EXECUTION: True,
        **identity,
    }
    metadata = {
        **_without((spec.config.get("metadata") or {}) | spec.metadata, _VERIFIED),
        "run_attempt": attempt.ordinal,
        "langgraph_version": langgraph_version,
        **identity,
    }
    config = spec.config | {"configurable": configurable, "metadata": metadata}
    # The top-level id names the trace, and is the one that `runtime.execution_info` shows.
    return cast(RunnableConfig, {"run_id": uuid.UUID(attempt.run_id)} | config)


def for_reading(agent: str, thread_id: str | None, user: User | None) -> RunnableConfig:
    """For a factory, when its graph is wanted for anything but a run."""
    thread = {"thread_id": thread_id} if thread_id else {}
    configurable = {"graph_id": agent, **thread, **_user_keys(user), _FOR_EXECUTION: False}
    return {"configurable": configurable, "metadata": {}}


def given_context(spec: RunSpec) -> Any:
    """`context` and `configurable` mirror each other, so that a graph may read either."""
    if not isinstance(spec.context, dict | None):
        return spec.context
    mirrored = _without(_configurable(spec), _INTERNAL)
    return _without(mirrored | (spec.context or {}), _VERIFIED)


def context_for(schema: Any, spec: RunSpec) -> Any:
    """What a node finds in `runtime.context`: defaults are filled, and unknown keys dropped."""
    given = given_context(spec)
    if not isinstance(given, dict):
        return given
    if (names := _field_names(schema)) is not None:
        given = {name: value for name, value in given.items() if name in names}
    if not _is_model(schema) and not dataclasses.is_dataclass(schema):
        return given or None
    try:
        return schema(**given)
    except (TypeError, ValueError):
        if given or spec.context is not None:
            raise
        return None  # the schema has required fields, and this run has no use for a context


def _field_names(schema: Any) -> set[str] | None:
    """None for a schema that deals with unknown keys itself."""
    if _is_model(schema):
        if schema.model_config.get("extra") != "forbid":
            return None
        return {*schema.model_fields, *inspect.signature(schema).parameters}
    if isinstance(schema, type) and dataclasses.is_dataclass(schema):
        return set(inspect.signature(schema).parameters)
    return set(schema.__annotations__) if is_typeddict(schema) else None


def _is_model(schema: Any) -> bool:
    return isinstance(schema, type) and issubclass(schema, BaseModel)


def _user_keys(user: User | None) -> dict[str, Any]:
    return {
        "langgraph_auth_user": AuthUser.of(user),
        "langgraph_auth_user_id": user.identity if user else "",
        "langgraph_auth_permissions": list(user.permissions) if user else [],
    }


def _configurable(spec: RunSpec) -> dict[str, Any]:
    return spec.config.get("configurable") or {}


def _without(given: Mapping[str, Any], prefixes: tuple[str, ...]) -> dict[str, Any]:
    return {name: value for name, value in given.items() if not name.startswith(prefixes)}
