"""All that AgentVisor uses of LangGraph without a public name.

A release of LangGraph may change any of it, so each name here has a test of what it relies on.
"""

from collections.abc import Container, Iterable, Mapping
from typing import Any, NamedTuple, Self, cast

from langchain_core.runnables import RunnableConfig
from langgraph._internal._config import ensure_config
from langgraph._internal._serde import build_serde_allowlist
from langgraph.checkpoint.base import BaseCheckpointSaver, CheckpointTuple
from langgraph.checkpoint.serde.jsonplus import _create_msgpack_ext_hook
from langgraph.checkpoint.serde.types import RESUME
from langgraph.checkpoint.serde.types import _Transcript as Transcript
from langgraph.checkpoint.serde.types import _TranscriptEntry as TranscriptEntry
from langgraph.checkpoint.serde.types import _TranscriptRef as TranscriptRef
from langgraph.checkpoint.serde.types import _TranscriptWrite as TranscriptWrite
from langgraph.pregel import Pregel
from langgraph.runtime import ExecutionInfo, RunControl, Runtime
from langgraph.store.base import BaseStore
from langgraph.types import StateSnapshot
from langgraph.types import _interrupt_id as interrupt_id
from langgraph_sdk.runtime import _ExecutionRuntime as ExecutionRuntime
from langgraph_sdk.runtime import _ReadRuntime as ReadRuntime

__all__ = [
    "ERROR_SOURCE",
    "PULLED",
    "PUSHED",
    "AskingTask",
    "ExecutionRuntime",
    "ReadRuntime",
    "Transcript",
    "TranscriptEntry",
    "TranscriptRef",
    "TranscriptWrite",
    "checkpointer_of",
    "compiled_allowlist",
    "control_of",
    "deciding_by",
    "durability_of",
    "interrupt_id",
    "is_in_task",
    "recursion_limit",
    "snapshot_of",
    "task_of",
    "types_named_by",
    "with_store",
]

ERROR_SOURCE = "__error_source_node__"
"""The channel that a failed task writes to when its node has an error handler."""
PULLED, PUSHED = "~__pregel_pull, ", "~__pregel_push, "
"""How a task's stored path begins: before its node's name, or the number of its `Send`."""


class AskingTask(NamedTuple):
    """The task that is calling `interrupt()`."""

    id: str
    namespace: str
    node: str
    answers: list[Any]
    """By position. It is the list that `interrupt()` reads."""
    execution: object
    """Differs each time that the task starts from its first line."""
    config: RunnableConfig

    @classmethod
    def of(cls, config: RunnableConfig) -> Self:
        scratchpad = _key(config, "__pregel_scratchpad")
        return cls(
            _key(config, "__pregel_task_id"),
            _key(config, "checkpoint_ns"),
            config.get("metadata", {}).get("langgraph_node", ""),
            scratchpad.resume,
            scratchpad.interrupt_counter,
            config,
        )

    def keep_answers(self, count: int) -> None:
        """Forget the rest, here and in what the task saves when it pauses."""
        del self.answers[count:]
        _key(self.config, "__pregel_send")([(RESUME, self.answers[:])])


async def snapshot_of(
    graph: Pregel[Any, Any, Any, Any], saver: BaseCheckpointSaver[Any], saved: CheckpointTuple
) -> StateSnapshot:
    """As `aget_state` gives it, but for a graph that need not own the saver or the namespace."""
    return await graph._aprepare_state_snapshot(saved.config, saved, saver=saver, live=True)


def is_in_task(config: RunnableConfig) -> bool:
    return _key(config, "__pregel_task_id") is not None


def with_store(config: RunnableConfig, store: BaseStore) -> RunnableConfig:
    """The config in which `get_store()` finds this store."""
    runtime: Runtime[None] = Runtime(store=store)
    return {**config, "configurable": {**config["configurable"], "__pregel_runtime": runtime}}


def task_of(config: RunnableConfig) -> ExecutionInfo | None:
    return getattr(_key(config, "__pregel_runtime"), "execution_info", None)


def control_of(config: RunnableConfig) -> RunControl | None:
    """A run's control, which its subgraphs share. None for `update_state` and direct calls."""
    return getattr(_key(config, "__pregel_runtime"), "control", None)


def checkpointer_of(config: RunnableConfig) -> object:
    return _key(config, "__pregel_checkpointer")


def durability_of(config: RunnableConfig) -> object:
    return _key(config, "__pregel_durability")


def recursion_limit(graph: Pregel[Any, Any, Any, Any], config: RunnableConfig) -> int:
    """The config's, or else the graph's own, or else LangGraph's default."""
    return config.get("recursion_limit", ensure_config(graph.config)["recursion_limit"])


def compiled_allowlist(graph: object) -> set[tuple[str, ...]]:
    """The classes that `compile` found in strict mode. `with_config` drops them."""
    return set(getattr(graph, "_serde_allowlist", None) or ())


def types_named_by(schemas: Iterable[Any], channels: Mapping[str, Any]) -> set[tuple[str, ...]]:
    return build_serde_allowlist(schemas=list(schemas), channels=dict(channels))


def deciding_by(allowed: Container[tuple[str, str]]) -> dict[str, Any]:
    """Arguments for a `JsonPlusSerializer` that asks `allowed` just before it rebuilds a class."""
    return {"__unpack_ext_hook__": _create_msgpack_ext_hook(cast(Any, allowed))}


def _key(config: RunnableConfig, name: str) -> Any:
    return (config.get("configurable") or {}).get(name)
