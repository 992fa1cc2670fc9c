"""Telling one invocation of a graph from another, when all that a saver is given is a config.

Each commits from the position that it loaded, so that the second of two concurrent writers gets a
conflict even when both share a saver, and a `get_state` in between hides nothing.
"""

import threading
from collections.abc import Iterable
from contextvars import ContextVar
from dataclasses import dataclass, field

from cachetools import LRUCache
from langchain_core.runnables import RunnableConfig

from agentvisor.hosting.session import Session
from agentvisor.langgraph.private_api import control_of, is_in_task, task_of
from agentvisor.langgraph.saver.address import Address
from agentvisor.langgraph.saver.calls import GraphCall
from agentvisor.langgraph.saver.held import HeldWrites
from agentvisor.storage.format.records import Blob, Value
from agentvisor.storage.log.writer import Cursor
from agentvisor.storage.sizes import size_of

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
    state_bytes: int = 0
    """Of the largest checkpoint that it has loaded or saved."""
    has_stopped: bool = False
    """A task has asked a question or failed, so no further checkpoint may come."""
    submitting: threading.Lock = field(default_factory=threading.Lock)

    def note_state(self, values: Iterable[Blob | Value]) -> None:
        self.state_bytes = max(self.state_bytes, sum(map(size_of, values)))


_last_read: ContextVar[dict[tuple[object, str], Invocation]] = ContextVar("agentvisor_last_read")


def expect_read() -> None:
    """Give the calling thread or task a place of its own for the read that follows.

    `update_state` has no run to be known by, but it reads and saves in one context.
    """
    _last_read.set({})


def is_running_graph(config: RunnableConfig) -> bool:
    return control_of(config) is not None


def _outer_thread_id(config: RunnableConfig) -> str | None:
    """The thread of the node that called this graph. It may have named another for the call."""
    node = task_of(config)
    return str(node.thread_id) if node and node.thread_id is not None else None


class Invocations:
    def __init__(self) -> None:
        # Bounded, since a saver is never told that a run has ended. Even a read needs the lock.
        self._known: LRUCache[tuple[str, object], Invocation] = LRUCache(_MAX_REMEMBERED)
        self._lock = threading.Lock()

    def begin(self, thread_id: str, config: RunnableConfig, invocation: Invocation) -> None:
        if (control := control_of(config)) is None:
            _last_read.get({})[self, thread_id] = invocation
        else:
            with self._lock:
                self._known[thread_id, control] = self._known[thread_id, _LATEST] = invocation

    def running(self, thread_id: str, config: RunnableConfig) -> Invocation | None:
        with self._lock:
            found = self._known.get((thread_id, control_of(config)))
            if not found and is_in_task(config) and _outer_thread_id(config) in (None, thread_id):
                return self._known.get((thread_id, _LATEST))  # a subgraph with its own control
            return found

    def continued(self, thread_id: str, config: RunnableConfig) -> Invocation | None:
        """Whose read this is, unless it begins an invocation."""
        found = self.running(thread_id, config)
        if found and found.will_read_head:
            found.will_read_head = False
            return found
        return found if is_in_task(config) else None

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
            self._known[key] = made = Invocation(session.generation, cursor)
            return made
