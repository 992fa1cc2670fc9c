"""Sessions for a writer in a user's own process. Commits go straight to the log."""

import threading
from collections import OrderedDict
from weakref import WeakValueDictionary, finalize

from agentvisor.hosting import marks
from agentvisor.hosting.session import Session
from agentvisor.storage.log.log import DeletedError, Log, TombstoneError
from agentvisor.storage.log.writer import Cursor
from agentvisor.temporal.services import Services
from agentvisor.threads.directory import Threads
from agentvisor.threads.thread import Thread

_MAX_OPEN = 64


class _OutsideSession(Session):
    def __init__(self, thread: Thread, log: Log) -> None:
        settings, pinned = thread.services.settings, thread.summary.pending_writes
        super().__init__(thread.id, log, settings, pending_writes=pinned)
        self._pointers = thread.pointers

    def close(self) -> None:
        self.writer.flush()
        self._pointers.flush()


class OutsideSessions:
    """Keeps the most recent threads open, and any other for as long as it is in use.

    Two sessions on one thread would take each other for rivals, so there is never a second.
    """

    cursor: Cursor | None = None

    def __init__(self, services: Services) -> None:
        self._threads = Threads(services)
        self._open: WeakValueDictionary[str, _OutsideSession] = WeakValueDictionary()
        self._recent: OrderedDict[str, _OutsideSession] = OrderedDict()
        self._lock = threading.Lock()
        finalize(self, _close_all, self._recent)  # which also runs when Python exits

    def open(self, thread_id: str, *, refresh: bool) -> Session | None:
        if known := self._open.get(thread_id):
            try:
                if refresh:
                    known.log.refresh()
                    self._end_abandoned(known)
                return self._keep(known)
            except DeletedError:
                self._forget(thread_id)
        thread = self._threads.find(thread_id)
        return self._admit(thread) if thread else None

    def create(self, thread_id: str) -> Session:
        session = self._keep(known) if (known := self._open.get(thread_id)) else None
        while session is None:
            session = self._admit(self._threads.get_or_create(thread_id))
        return session

    def thread_ids(self) -> list[str]:
        listed = self._threads.all_ids()
        with self._lock:  # the list lags, and may lack what this process has just made
            return list(dict.fromkeys([*reversed(self._recent), *listed]))

    def copy(self, source_id: str, target_id: str) -> None:
        if source := self._threads.find(source_id):
            self._threads.copy(source, target_id)

    def delete(self, thread_id: str) -> None:
        self._forget(thread_id)
        if thread := self._threads.find(thread_id):
            self._threads.delete(thread)

    def close(self) -> None:
        _close_all(self._recent)

    def _end_abandoned(self, session: _OutsideSession) -> None:
        mark = session.log.snapshot.attempt
        if mark and mark.is_open and (thread := self._threads.find(session.thread_id)):
            marks.end_abandoned(session.log, thread.summary.settled_attempts)

    def _admit(self, thread: Thread) -> Session | None:
        try:
            log = thread.open_log(prefetch=True)
        except TombstoneError:
            self._threads.finish_deleting(thread)
            return None
        except DeletedError:
            return None
        return self._keep(_OutsideSession(thread, log))

    def _keep(self, session: _OutsideSession) -> Session:
        thread_id = session.thread_id
        with self._lock:
            session = self._recent[thread_id] = self._open.setdefault(thread_id, session)
            self._recent.move_to_end(thread_id)
            evicted = self._recent.popitem(last=False)[1] if len(self._recent) > _MAX_OPEN else None
        if evicted:
            evicted.close()
        return session

    def _forget(self, thread_id: str) -> None:
        with self._lock:
            self._open.pop(thread_id, None)
            self._recent.pop(thread_id, None)


def _close_all(sessions: OrderedDict[str, _OutsideSession]) -> None:
    for session in list(sessions.values()):
        session.close()
