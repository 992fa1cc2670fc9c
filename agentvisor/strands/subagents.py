"""Agents that are another's tools. One under `preserve_context=True` has a memory to keep.

Strands saves the interrupted turn of the others itself, in their caller's snapshot.
"""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from strands import Agent, Snapshot
from strands.types.session import decode_bytes_values, encode_bytes_values

from agentvisor.saves.turn import Turn


class Subagents:
    """`key` names their save. One that is the host's own lasts only for the turn."""

    def __init__(self, callers: Mapping[str, Any], key: str) -> None:
        self._agents = dict(_remembering(callers.items(), set()))
        self._key = key

    def restore(self, turn: Turn, *, is_new_prompt: bool = False) -> None:
        for name, snapshot in decode_bytes_values(turn.get(self._key) or {}).items():
            if is_new_prompt:  # which abandons whatever the last turn was waiting for
                del snapshot["data"]["interrupt_state"]
            if name in self._agents:
                self._agents[name].load_snapshot(Snapshot.from_dict(snapshot))

    def values(self) -> dict[str, Any]:
        taken = {n: a.take_snapshot(preset="session").to_dict() for n, a in self._agents.items()}
        return {self._key: encode_bytes_values(taken)} if taken else {}


def _remembering(callers: Iterable[tuple[str, Any]], seen: set[int]) -> Iterator[tuple[str, Agent]]:
    for path, caller in callers:
        if not isinstance(caller, Agent) or id(caller) in seen:
            continue
        seen.add(id(caller))
        for name, tool in caller.tool_registry.registry.items():
            if isinstance(called := getattr(tool, "agent", None), Agent):
                if getattr(tool, "_preserve_context", False) and called._session_manager is None:
                    yield f"{path}/{name}", called
                yield from _remembering([(f"{path}/{name}", called)], seen)
