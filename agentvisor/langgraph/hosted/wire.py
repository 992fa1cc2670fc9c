"""LangGraph's objects as the wire protocol's JSON."""

from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.types import Interrupt, PregelTask, StateSnapshot

from agentvisor.langgraph.saver.address import configurable
from agentvisor.model.display.jsonable import jsonable


def state(snapshot: StateSnapshot) -> dict[str, Any]:
    """With no checkpoint yet, `metadata` and `checkpoint` are still objects, for `RemoteGraph`."""
    here = checkpoint(snapshot.config)
    parent = checkpoint(snapshot.parent_config)
    return {
        "values": jsonable(snapshot.values),
        "next": list(snapshot.next),
        "tasks": [task(pending) for pending in snapshot.tasks],
        "interrupts": [interrupt(question) for question in snapshot.interrupts],
        "metadata": jsonable(snapshot.metadata or {}),
        "created_at": snapshot.created_at,
        "checkpoint": here,
        "parent_checkpoint": parent,
        "checkpoint_id": here and here["checkpoint_id"],
        "parent_checkpoint_id": parent and parent["checkpoint_id"],
    }


def task(pending: PregelTask) -> dict[str, Any]:
    nested = pending.state
    return {
        "id": pending.id,
        "name": pending.name,
        "path": jsonable(pending.path),
        "error": jsonable(pending.error),
        "interrupts": [interrupt(question) for question in pending.interrupts],
        "checkpoint": None if isinstance(nested, StateSnapshot) else checkpoint(nested),
        "state": state(nested) if isinstance(nested, StateSnapshot) else None,
        "result": jsonable(pending.result),
    }


def interrupt(question: Interrupt[Any]) -> dict[str, Any]:
    return {"id": question.id, "value": jsonable(question.value)}


def checkpoint(config: RunnableConfig | None) -> dict[str, Any] | None:
    if not (given := configurable(config)):
        return None
    place = {
        "thread_id": given.get("thread_id"),
        "checkpoint_ns": given.get("checkpoint_ns", ""),
        "checkpoint_id": given.get("checkpoint_id"),
    }
    return (
        place | {"checkpoint_map": given["checkpoint_map"]}
        if given.get("checkpoint_map")
        else place
    )
