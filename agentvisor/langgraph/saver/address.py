"""From a LangGraph config to a place in a log, and back."""

import os
from typing import Any, NamedTuple

from langchain_core.runnables import RunnableConfig

from agentvisor.environment import THREAD_ID_VARIABLE
from agentvisor.model.errors import InvalidError
from agentvisor.model.threads import check_thread_id


class Address(NamedTuple):
    thread_id: str
    namespace: str = ""
    checkpoint_id: str | None = None

    @classmethod
    def of(cls, config: RunnableConfig) -> "Address":
        given = configurable(config)
        thread_id = given.get("thread_id")
        if thread_id is None and not (thread_id := os.environ.get(THREAD_ID_VARIABLE)):
            raise InvalidError(
                f"no thread id: give the config a thread_id, or set {THREAD_ID_VARIABLE}"
            )
        checkpoint_id = given.get("checkpoint_id")
        return cls(
            check_thread_id(str(thread_id)),
            given.get("checkpoint_ns") or "",
            str(checkpoint_id) if checkpoint_id else None,
        )

    def config(self) -> RunnableConfig:
        place = {"thread_id": self.thread_id, "checkpoint_ns": self.namespace}
        if self.checkpoint_id:
            place["checkpoint_id"] = self.checkpoint_id
        return {"configurable": place}


def configurable(config: RunnableConfig | None) -> dict[str, Any]:
    return (config or {}).get("configurable") or {}


def scopes(namespace: str) -> list[str]:
    """The root's namespace, and each one down to this."""
    parts = namespace.split("|") if namespace else []
    return ["|".join(parts[:depth]) for depth in range(len(parts) + 1)]
