"""The checkpointer's state and its commit path, shared by every clone that LangGraph makes."""

import asyncio
import os
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import nullcontext
from contextvars import copy_context
from functools import partial
from typing import Any, Protocol

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import (
    ChannelVersions,
    Checkpoint,
    CheckpointMetadata,
    CheckpointTuple,
)
from langgraph.checkpoint.serde.types import ERROR, INTERRUPT

from agentvisor.hosting import host as hosts
from agentvisor.hosting.session import Session, Sessions
from agentvisor.langgraph.private_api import ERROR_SOURCE, durability_of, is_in_task
from agentvisor.langgraph.saver import calls
from agentvisor.langgraph.saver.address import Address, scopes
from agentvisor.langgraph.saver.codec import Codec
from agentvisor.langgraph.saver.held import CALLER
from agentvisor.langgraph.saver.invocations import (
    Invocation,
    Invocations,
    is_running_graph,
)
from agentvisor.langgraph.saver.metadata import merge_metadata
from agentvisor.model.errors import ConflictError, NotFoundError
from agentvisor.storage.format.records import ROOT, Blob, Entry, Key, Write
from agentvisor.storage.log.changes import Change, DropCheckpoints, SaveCheckpoint, SaveWrites
from agentvisor.storage.log.view import View
from agentvisor.storage.log.writer import LINGER_SECONDS, Cursor

_START = "__start__"
_PATIENCE_SECONDS = 60
_DEFER_SECONDS = 0.1
_SMALL_STATE_BYTES = 2**20


class Migrations(Protocol):
    def name_today(self, namespace: str, node: str) -> str: ...

    def on_load(self, saved: CheckpointTuple) -> CheckpointTuple: ...

    def on_save(
        self, parent: Address, checkpoint: Checkpoint, new_versions: ChannelVersions
    ) -> tuple[Checkpoint, ChannelVersions]: ...


class Backend:
    def __init__(self, connect: Callable[[], Sessions]) -> None:
        self.on_deadline: Callable[[], None] = lambda: None
        """Called, in a hosted run, when the step just saved should be this invocation's last."""
        self.defers = False
        """Set for a hosted `StateGraph`, whose host commits what is left before it reports."""
        self.notes_on_pause: Callable[[str], list[Write[Blob]]] = lambda task_id: []
        """The host's own writes, which are committed together with a task's interrupt."""
        self.migrations: Migrations | None = None
        self._connect = connect
        self._pid = 0
        self._lock = threading.Lock()
        self._invocations = Invocations()
        self._starting: set[Future[Future[None]]] = set()
        # Not the event loop's executor, where a save could queue behind the graph's own nodes.
        self.executor = ThreadPoolExecutor(32, thread_name_prefix="agentvisor-saver")

    @property
    def sessions(self) -> Sessions:
        """Connects on first use, so that a module can build its graph wherever it is imported."""
        if hosts.current:
            return hosts.current
        with self._lock:
            if not self._pid:
                self._sessions, self._pid = self._connect(), os.getpid()
            self._refuse_fork()
            return self._sessions

    def close(self) -> None:
        if self._pid:
            self.sessions.close()

    def load(self, codec: Codec, config: RunnableConfig) -> CheckpointTuple | None:
        at = Address.of(config)
        outer = self._invocations.continued(at.thread_id, config)
        session = self.sessions.open(at.thread_id, refresh=outer is None)
        starts_run = outer is None and is_running_graph(config) and not is_in_task(config)
        call = None
        if starts_run and session and calls.current:
            call = session.log.read(partial(calls.current.begin, branches=bool(at.checkpoint_id)))
        reached = call.reached if call else None

        def read(view: View) -> tuple[int, Entry | None, CheckpointTuple | None]:
            if reached:
                entry = view.stored((ROOT, reached))
            else:
                entry = view.get(at.namespace, at.checkpoint_id)
            found = codec.decode(view, at.thread_id, entry) if entry else None
            return view.snapshot.position, entry, found

        position, entry, found = session.log.read(read) if session else (0, None, None)
        if found is None and starts_run and (wanted := reached or at.checkpoint_id):
            # LangGraph would start from empty state, and make that the head.
            raise no_such_checkpoint(at.thread_id, wanted)
        head = found.checkpoint["id"] if found else ""
        invocation = outer or Invocation(
            session.generation if session else None,
            self.sessions.cursor or Cursor(position),
            head=None if at.checkpoint_id else head,
            call=call,
            will_read_head=starts_run and bool(at.checkpoint_id),
        )
        invocation.namespaces.add(at.namespace)
        invocation.note_state(entry.values.values() if entry else ())
        invocation.delta_channels.update(_delta_channels(found.metadata) if found else ())
        if outer is None:
            self._invocations.begin(at.thread_id, config, invocation)
        found = found and self.migrated(found)
        return calls.as_reentered(found, config) if found and reached else found

    def migrated(self, saved: CheckpointTuple) -> CheckpointTuple:
        return self.migrations.on_load(saved) if self.migrations else saved

    def save(
        self,
        codec: Codec,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
        *,
        lends_thread: bool = False,
    ) -> Future[None]:
        at, merged = Address.of(config), merge_metadata(config, metadata)
        session, invocation = self._writing(at, config, creates=at.checkpoint_id is None)
        if self.migrations:
            checkpoint, new_versions = self.migrations.on_save(at, checkpoint, new_versions)
        if calls.current and invocation.call:
            merged = calls.current.stamp(invocation.call, merged)

        def encode(view: View) -> SaveCheckpoint:
            if not is_running_graph(config):
                _refuse_hidden_parent(view, at)
            limit = session.settings.storage.max_state_bytes
            return codec.encode_checkpoint(view, at, checkpoint, merged, new_versions, limit)

        session.writer.announce()
        try:
            change = session.log.read(encode)
            invocation.delta_channels.update(_delta_channels(merged))
            invocation.note_state(change.values.values())
            self._keep_pace(session, at, merged)
            invocation.head = checkpoint["id"]
            changes: list[Change] = [change, *invocation.held.release(change.checkpoint)]
            is_root = at.namespace == ROOT
            is_last = self.defers and is_root and not change.checkpoint.unfinished
            committing = session.writer.lending_thread() if lends_thread else nullcontext()
            with committing, invocation.submitting:
                # LangGraph does not wait for an input's checkpoint, and another save follows it
                # unless the graph has already stopped.
                is_followed = _is_input(config, checkpoint, merged) and not invocation.has_stopped
                defer = _DEFER_SECONDS if is_last or is_followed else 0
                return session.submit(
                    changes,
                    invocation.cursor,
                    defer=defer,
                    gather=not is_root and is_running_graph(config),
                    applies_input=is_root,
                )
        finally:
            session.writer.withdraw()

    def save_and_wait(self, codec: Codec, config: RunnableConfig, *arguments: Any) -> None:
        """A running graph saves from a thread of its pool, which is used if the state is small."""
        invocation = self._invocations.running(Address.of(config).thread_id, config)
        if invocation and is_running_graph(config) and invocation.state_bytes < _SMALL_STATE_BYTES:
            self.save(codec, config, *arguments, lends_thread=True).result()
        else:
            self.save_soon(codec, config, *arguments).result().result()

    def save_soon(self, *arguments: Any) -> Future[Future[None]]:
        """`save` on one of this saver's threads.

        That keeps it off an event loop. And malloc keeps a high-water mark for each thread, so
        the caller's many threads would each come to hold a few copies of the state.
        """
        self._refuse_fork()  # no thread would take the work
        saving = self.executor.submit(copy_context().run, partial(self.save, *arguments))
        self._starting.add(saving)
        saving.add_done_callback(self._starting.discard)
        return saving

    def await_saved(self, config: RunnableConfig, keys: Sequence[Key]) -> None:
        """Block until a running graph's checkpoints are durable, and raise if they cannot be."""
        wait(list(self._starting))
        session, invocation = self._writing(Address.of(config), config, creates=True)
        log, writer, cursor = session.log, session.writer, invocation.cursor
        missing = log.read(lambda view: [key for key in keys if not view.stored(key)])
        # On the event loop, a save that has not begun cannot begin while this call blocks.
        on_loop = asyncio._get_running_loop() is not None

        def is_over() -> bool:
            is_saved = all(log.snapshot.at_hand(key) for key in missing)
            return is_saved or cursor.failure is not None or (on_loop and writer.is_idle())

        writer.wait_until(is_over, _PATIENCE_SECONDS)
        if log.has_staged:
            session.submit([], cursor).result()
        if cursor.failure:
            raise cursor.failure

    def save_writes(
        self,
        codec: Codec,
        config: RunnableConfig,
        given: Sequence[tuple[str, Any]],
        task_id: str,
        path: str,
    ) -> Future[None] | None:
        at = Address.of(config)
        key = at.namespace, at.checkpoint_id or ""
        if hosts.current and isinstance(error := dict(given).get(ERROR), BaseException):
            hosts.current.note_error(error)
        writes = codec.encode_writes(given, task_id, path)
        if any(write.channel == INTERRUPT for write in writes):
            writes += self.notes_on_pause(task_id)
        session, invocation = self._writing(at, config, creates=True)
        if not session.pending_writes and is_running_graph(config):
            writes = invocation.held.sift(key, writes, session.log.snapshot.at_hand(key))
        if not writes or (invocation.call and invocation.call.is_over):
            return None
        is_output = any(write.index >= 0 for write in writes)
        if (attempt := _attempt()) and any(map(_is_work, writes)):
            attempt.pace.work_saved()
        with invocation.submitting:
            invocation.has_stopped |= not is_output
        # The next checkpoint usually follows at once, unless it is itself waiting for these.
        awaited = any(write.channel in invocation.delta_channels for write in writes)
        # An error handler is the only node that LangGraph starts on the strength of a write.
        may_wait = all(write.channel != ERROR_SOURCE for write in writes)
        linger = may_wait and is_output and not awaited and is_running_graph(config)
        defer = LINGER_SECONDS if is_output else _DEFER_SECONDS
        return session.submit(
            [SaveWrites(key, writes)],
            invocation.cursor,
            linger=linger,
            defer=defer if self.defers and may_wait and not linger else 0,
            party=key,  # a graph awaits these only as it exits, and then all of them
            applies_input=task_id == CALLER and at.namespace == ROOT,
        )

    def drop(self, thread_id: str, choose: Callable[[View], frozenset[Key]]) -> None:
        """Hide the chosen checkpoints, then fold so that their bytes can be collected."""
        if (session := self.sessions.open(thread_id, refresh=True)) is None:
            return
        position, keys = session.log.read(lambda view: (view.snapshot.position, choose(view)))
        if keys:
            cursor = self.sessions.cursor or Cursor(position)
            session.submit([DropCheckpoints(keys)], cursor).result()
            session.log.fold(full=True, may_be_dense=False)

    def has_loaded(self, config: RunnableConfig, namespace: str) -> bool:
        invocation = self._invocations.running(Address.of(config).thread_id, config)
        return invocation is not None and namespace in invocation.namespaces

    def _refuse_fork(self) -> None:
        if self._pid not in (0, os.getpid()):
            raise RuntimeError("a checkpointer that has been used cannot cross a fork")

    def _writing(
        self, at: Address, config: RunnableConfig, *, creates: bool
    ) -> tuple[Session, Invocation]:
        bound = self._invocations.bound(at, config)
        generation = bound.generation if bound else None
        if creates and generation is None:
            session: Session | None = self.sessions.create(at.thread_id)
        else:
            session = self.sessions.open(at.thread_id, refresh=False)
        if session is None or generation not in (None, session.generation):
            raise ConflictError(f"thread {at.thread_id!r} does not exist: it may have been deleted")
        if calls.current:  # an `update_state` may come before any call
            session.log.read(calls.current.recall)
        if bound and not is_running_graph(config) and not self.sessions.cursor:
            bound.cursor.failure = None  # a direct call may be tried again
        bound = bound or self._invocations.unbound(session, self.sessions.cursor)
        bound.generation = session.generation
        return session, bound

    def _keep_pace(self, session: Session, at: Address, metadata: dict[str, Any]) -> None:
        if (attempt := _attempt()) is None:
            return
        parent = session.log.snapshot.at_hand((at.namespace, at.checkpoint_id or ""))
        # Routing the input to the first node is a step to LangGraph, but it is no work.
        is_routing = parent is not None and _START in parent.values
        after_work = metadata.get("source") == "loop" and not is_routing
        if attempt.pace.boundary(scopes(at.namespace), after_work=after_work):
            self.on_deadline()


def no_such_checkpoint(thread_id: str, checkpoint_id: str) -> NotFoundError:
    return NotFoundError(
        f"thread {thread_id!r} has no checkpoint {checkpoint_id}: it is unknown, was pruned, or "
        "is past temporal.max_checkpoint_history"
    )


def _refuse_hidden_parent(view: View, at: Address) -> None:
    """Its bytes may linger until a fold, but the caller was shown no state to build on."""
    parent = at.checkpoint_id
    if parent and view.stored((at.namespace, parent)) and not view.get(at.namespace, parent):
        raise no_such_checkpoint(at.thread_id, parent)


def _is_input(config: RunnableConfig, checkpoint: Checkpoint, metadata: Mapping[str, Any]) -> bool:
    is_input = metadata.get("source") == "input" and _START in checkpoint["channel_values"]
    return is_input and is_running_graph(config) and durability_of(config) != "exit"


def _delta_channels(metadata: Mapping[str, Any]) -> Iterable[str]:
    return metadata.get("counters_since_delta_snapshot") or ()


def _is_work(write: Write[Blob]) -> bool:
    return write.index >= 0 and write.task != CALLER and not write.path.endswith(_START)


def _attempt() -> hosts.Attempt | None:
    return hosts.current.attempt if hosts.current else None
