"""What a running graph streams, as the wire protocol's events."""

from typing import Any, cast

from langchain_core.messages import BaseMessage, BaseMessageChunk, message_chunk_to_message
from langchain_core.runnables import RunnableConfig
from langgraph.constants import TAG_HIDDEN
from langgraph.types import StreamMode

from agentvisor.hosting.events import EventWriter
from agentvisor.langgraph.hosted import wire
from agentvisor.langgraph.hosted.source import Graph
from agentvisor.langgraph.saver.address import configurable
from agentvisor.model.display.jsonable import jsonable
from agentvisor.model.display.secrets import is_secret


class Narrator:
    """`carries_on` says that an earlier attempt of the run has told part of the story."""

    def __init__(self, events: EventWriter, *, subgraphs: bool, carries_on: bool) -> None:
        self._events = events
        self._subgraphs = subgraphs
        self._carries_on = carries_on
        self._messages: dict[str | None, BaseMessage] = {}

    async def run(self, graph: Graph, given: Any, config: RunnableConfig, **options: Any) -> None:
        asked = {mode.removesuffix("-tuple") for mode in self._events.modes} - {"events"}
        modes = cast(list[StreamMode], sorted(asked) or ["updates"])
        options |= {"stream_mode": modes, "subgraphs": self._subgraphs}
        if "events" not in self._events.modes:
            async for part in graph.astream(given, config, **options):
                self._tell(part)
            return
        root = None
        async for event in graph.astream_events(given, config, version="v2", **options):
            root = root or event["run_id"]
            if event["event"] == "on_chain_stream" and event["run_id"] == root:
                *where, mode, data = event["data"]["chunk"]
                self._tell((*where, mode, data))
                event["data"] = {"chunk": (*where, mode, _part(mode, data))}
            if TAG_HIDDEN not in event.get("tags", ()):
                self._events.emit("events", _shown(event))

    def _tell(self, part: tuple[Any, ...]) -> None:
        mode, data = part[-2:]
        where = "".join(f"|{step}" for step in part[0]) if self._subgraphs else ""
        name = mode + where
        if mode == "messages":
            self._tell_message(where, *data)
        if mode == "messages" or mode not in self._events.modes:
            return
        shown = _part(mode, data)
        match mode:
            case "values":
                self._events.emit_state(name, shown)
            case "updates" if self._carries_on and data.get("__metadata__", {}).get("cached"):
                pass  # the attempt that saved this task has told of it
            case "checkpoints":
                self._events.emit_state(name, shown, _checkpoint_id(data))
            case "debug" if data["type"] == "checkpoint":
                self._events.emit_state(name, shown, _checkpoint_id(data["payload"]))
            case _:
                self._events.emit(name, shown)

    def _tell_message(self, where: str, message: BaseMessage, metadata: dict[str, Any]) -> None:
        metadata = _without_secrets(metadata)
        if "messages-tuple" in self._events.modes:
            self._events.emit(f"messages{where}", jsonable([message, metadata]))
        if "messages" not in self._events.modes:
            return
        so_far = self._messages.get(message.id)
        if so_far is None:
            about = {message.id: {"metadata": metadata}}
            self._events.emit(f"messages/metadata{where}", jsonable(about))
        is_part = isinstance(message, BaseMessageChunk)
        if is_part and isinstance(so_far, BaseMessageChunk):
            message = so_far + message
        self._messages[message.id] = message
        name = "messages/partial" if is_part else "messages/complete"
        self._events.emit(name + where, [jsonable(message_chunk_to_message(message))])


def _part(mode: str, data: Any) -> Any:
    match mode:
        case "checkpoints":
            return _checkpoint(data)
        case "tasks":
            return _shown(data)
        case "debug" if data["type"] == "checkpoint":
            payload = data["payload"]
            places = {
                "checkpoint": wire.checkpoint(payload["config"]),
                "parent_checkpoint": wire.checkpoint(payload["parent_config"]),
            }
            return jsonable(data | {"payload": _checkpoint(payload | places)})
        case "debug":
            return jsonable(data | {"payload": _shown(data["payload"])})
        case "messages":
            return jsonable([data[0], _without_secrets(data[1])])
    return jsonable(data)


def _checkpoint(data: dict[str, Any]) -> Any:
    configs = {name: _config(data[name]) for name in ("config", "parent_config")}
    return _shown(data | configs)


def _config(config: RunnableConfig | None) -> dict[str, Any] | None:
    """Enough to address the checkpoint. The rest is the caller's own, and callbacks."""
    given = configurable(config)
    names = ("thread_id", "checkpoint_ns", "checkpoint_id", "checkpoint_map")
    return {"configurable": {n: given[n] for n in names if n in given}} if config else None


def _checkpoint_id(data: dict[str, Any]) -> str:
    return str(configurable(data["config"])["checkpoint_id"])


def _shown(data: Any) -> Any:
    metadata = data.get("metadata")
    return jsonable(data | {"metadata": _without_secrets(metadata)} if metadata else data)


def _without_secrets(metadata: dict[str, Any]) -> dict[str, Any]:
    """LangGraph copies a run's `configurable` into the metadata of what it streams."""
    return {name: value for name, value in metadata.items() if not is_secret(name, value)}
