"""Sessions for a writer in a user's own process. Commits go straight to the log."""

import threading
import weakref
from collections import OrderedDict
from typing import NamedTuple

from agentvisor.control.services import Services
from agentvisor.storage.log import DeletedError
from agentvisor.storage.writer import Cursor
from agentvisor.threads.directory import Threads
from agentvisor.threads.session import Session
from agentvisor.threads.thread import Thread

_MAX_OPEN = 64


class _Open(NamedTuple):
    thread: Thread
    session: Session

    def close(self) -> None:
        self.session.writer.flush()
        self.thread.pointers.flush()


class OutsideSessions:
    """Keeps the most recent threads open. A session is only a cache, so any may be let go."""

    cursor: Cursor | None = None

    def __init__(self, services: Services) -> None:
        self._threads = Threads(services)
        self._open: OrderedDict[str, _Open] = OrderedDict()
        self._lock = threading.Lock()
        weakref.finalize(self, _close_all, self._open)  # which also runs when Python exits

    def open(self, thread_id: str, *, refresh: bool) -> Session | None:
        with self._lock:
            if known := self._open.get(thread_id):
                self._open.move_to_end(thread_id)
        if known:
            try:
                if refresh:
                    known.session.log.refresh()
                return known.session
            except DeletedError:
                self._forget(thread_id)
        thread = self._threads.find(thread_id)
        return self._admit(thread) if thread else None

    def create(self, thread_id: str) -> Session:
        session = known.session if (known := self._open.get(thread_id)) else None
        while session is None:
            session = self._admit(self._threads.get_or_create(thread_id))
        return session

    def thread_ids(self) -> list[str]:
        listed = self._threads.services.workflows.thread_ids()
        with self._lock:  # the list lags, and may lack what this process has just made
            return list(dict.fromkeys([*reversed(self._open), *listed]))

    def copy(self, source_id: str, target_id: str) -> None:
        if source := self._threads.find(source_id):
            self._threads.copy(source, target_id)

    def delete(self, thread_id: str) -> None:
        self._forget(thread_id)
        if thread := self._threads.find(thread_id):
            self._threads.delete(thread)

    def close(self) -> None:
        _close_all(self._open)

    def _admit(self, thread: Thread) -> Session | None:
        try:
            log = thread.open_log(prefetch=True)
        except DeletedError:
            self._threads.finish_deleting(thread)
            return None
        settings = thread.services.settings
        session = Session(thread.id, log, settings, pending_writes=thread.summary.pending_writes)
        with self._lock:
            admitted = self._open.setdefault(thread.id, _Open(thread, session))
            evicted = self._open.popitem(last=False)[1] if len(self._open) > _MAX_OPEN else None
        if evicted:
            evicted.close()
        return admitted.session

    def _forget(self, thread_id: str) -> None:
        with self._lock:
            self._open.pop(thread_id, None)


def _close_all(sessions: OrderedDict[str, _Open]) -> None:
    for known in list(sessions.values()):
        known.close()
