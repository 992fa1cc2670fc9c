"""Telling one invocation of a graph from another, when all that a saver is given is a config.

Each commits from the position that it loaded, so that the second of two concurrent writers gets a
conflict even when both share a saver, and a `get_state` in between hides nothing.
"""

import threading
from collections import OrderedDict
from dataclasses import dataclass, field

from langchain_core.runnables import RunnableConfig

from agentvisor.langgraph.address import configurable
from agentvisor.storage.writer import Cursor
from agentvisor.threads.session import Session

_MAX_REMEMBERED = 20_000
_LATEST = object()


@dataclass(eq=False)
class Invocation:
    generation: str | None
    """None if the thread did not exist when it was loaded."""
    cursor: Cursor
    head: str | None = None
    """The checkpoint that it last loaded as the head, or saved."""
    namespaces: set[str] = field(default_factory=set)
    """Those that it has loaded. A subgraph that saves nothing never loads its own."""


def is_running_graph(config: RunnableConfig) -> bool:
    return _identity(config) is not None


def is_nested(config: RunnableConfig) -> bool:
    return "__pregel_task_id" in configurable(config)


def _identity(config: RunnableConfig) -> object | None:
    """A run's `RunControl`, which its subgraphs share. None for `update_state` and direct calls."""
    return getattr(configurable(config).get("__pregel_runtime"), "control", None)


class Invocations:
    def __init__(self) -> None:
        self._known: OrderedDict[tuple[str, object], Invocation] = OrderedDict()
        self._lock = threading.Lock()

    def begin(self, thread_id: str, config: RunnableConfig, invocation: Invocation) -> None:
        identity = _identity(config)
        with self._lock:
            for name in (None,) if identity is None else (identity, _LATEST):
                self._known[thread_id, name] = invocation
                self._known.move_to_end((thread_id, name))
            while len(self._known) > _MAX_REMEMBERED:
                self._known.popitem(last=False)

    def find(self, thread_id: str, config: RunnableConfig) -> Invocation | None:
        key = thread_id, _identity(config)
        with self._lock:
            if key not in self._known and is_nested(config):
                key = thread_id, _LATEST  # a subgraph that was given a control of its own
            if key in self._known:
                self._known.move_to_end(key)
            return self._known.get(key)

    def direct(self, thread_id: str, session: Session, cursor: Cursor | None) -> Invocation:
        """For a call that builds on nothing it has read: it commits wherever the log stands."""
        with self._lock:
            known = self._known.get((thread_id, None))
            # Calls that overlap share a cursor, or each would see the other as a rival.
            is_current = (
                known is not None
                and known.generation == session.generation
                and not known.cursor.failure
                and (known.cursor.position == session.log.position or not session.writer.is_idle())
            )
            if known is None or not is_current:
                known = Invocation(session.generation, cursor or Cursor(session.log.position))
                self._known[thread_id, None] = known
            return known
