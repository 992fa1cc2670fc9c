"""Telling one invocation of a graph from another, when all that a saver is given is a config.

Each commits from the position that it loaded, so that the second of two concurrent writers gets a
conflict even when both share a saver, and a `get_state` in between hides nothing.
"""

import threading
from collections import OrderedDict
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from langchain_core.runnables import RunnableConfig

from agentvisor.hosting.session import Session
from agentvisor.langgraph.saver.address import Address, configurable
from agentvisor.langgraph.saver.calls import GraphCall
from agentvisor.langgraph.saver.held import HeldWrites
from agentvisor.storage.log.writer import Cursor

K = TypeVar("K")
V = TypeVar("V")

_MAX_REMEMBERED = 20_000
_LATEST, _UNBOUND = object(), object()


@dataclass(eq=False)
class Invocation:
    generation: str | None
    """None if the thread did not exist when it was loaded."""
    cursor: Cursor
    head: str | None = None
    """The checkpoint that it last loaded as the head, or saved. Empty if it found no head."""
    namespaces: set[str] = field(default_factory=set)
    """Those that it has loaded. A subgraph that saves nothing never loads its own."""
    call: GraphCall | None = None
    will_read_head: bool = False
    """A run that starts at a given checkpoint reads the head next, to see if it is branching."""
    held: HeldWrites = field(default_factory=HeldWrites)
    delta_channels: set[str] = field(default_factory=set)


_last_read: ContextVar[dict[tuple[object, str], Invocation]] = ContextVar("agentvisor_last_read")


def expect_read() -> None:
    """Give the calling thread or task a place of its own for the read that follows.

    `update_state` has no run to be known by, but it reads and saves in one context.
    """
    _last_read.set({})


def is_running_graph(config: RunnableConfig) -> bool:
    return _control(config) is not None


def is_nested(config: RunnableConfig) -> bool:
    return "__pregel_task_id" in configurable(config)


def _outer_thread_id(config: RunnableConfig) -> str | None:
    """The thread of the node that called this graph. It may have named another for the call."""
    node = getattr(configurable(config).get("__pregel_runtime"), "execution_info", None)
    return str(node.thread_id) if node and node.thread_id is not None else None


def _control(config: RunnableConfig) -> object | None:
    """A run's `RunControl`, which its subgraphs share. None for `update_state` and direct calls."""
    return getattr(configurable(config).get("__pregel_runtime"), "control", None)


class Recent(Generic[K, V]):
    """Forgets what was used longest ago, since a saver is never told that a run has ended."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._items: OrderedDict[K, V] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, key: K) -> V | None:
        with self._lock:
            if key in self._items:
                self._items.move_to_end(key)
            return self._items.get(key)

    def put(self, key: K, value: V) -> V:
        with self._lock:
            self._items[key] = value
            self._items.move_to_end(key)
            if len(self._items) > self._size:
                self._items.popitem(last=False)
            return value


class Invocations:
    def __init__(self) -> None:
        self._known: Recent[tuple[str, object], Invocation] = Recent(_MAX_REMEMBERED)
        self._lock = threading.Lock()

    def begin(self, thread_id: str, config: RunnableConfig, invocation: Invocation) -> None:
        if (control := _control(config)) is None:
            _last_read.get({})[self, thread_id] = invocation
        else:
            self._known.put((thread_id, control), invocation)
            self._known.put((thread_id, _LATEST), invocation)

    def running(self, thread_id: str, config: RunnableConfig) -> Invocation | None:
        found = self._known.get((thread_id, _control(config)))
        if found is None and is_nested(config) and _outer_thread_id(config) in (None, thread_id):
            return self._known.get((thread_id, _LATEST))  # it was given a control of its own
        return found

    def continued(self, thread_id: str, config: RunnableConfig) -> Invocation | None:
        """Whose read this is, unless it begins an invocation."""
        found = self.running(thread_id, config)
        if found and found.will_read_head:
            found.will_read_head = False
            return found
        return found if is_nested(config) else None

    def bound(self, at: Address, config: RunnableConfig) -> Invocation | None:
        """Whose save this is. A direct call is held to its last read only if it builds on that."""
        if is_running_graph(config):
            return self.running(at.thread_id, config)
        read = _last_read.get({}).get((self, at.thread_id))
        if read and at.namespace in read.namespaces and read.head == (at.checkpoint_id or ""):
            return read
        return None

    def unbound(self, session: Session, cursor: Cursor | None) -> Invocation:
        """For a call that builds on nothing it has read: it commits wherever the log stands."""
        key = session.thread_id, _UNBOUND
        with self._lock:
            known = self._known.get(key)
            # Calls that overlap share a cursor, or each would see the other as a rival.
            if (
                known
                and known.generation == session.generation
                and not known.cursor.failure
                and (not session.writer.is_idle() or known.cursor.position == session.log.position)
            ):
                return known
            cursor = cursor or Cursor(session.log.position)
            return self._known.put(key, Invocation(session.generation, cursor))
