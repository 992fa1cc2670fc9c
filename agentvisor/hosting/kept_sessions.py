"""Sessions for a writer in a user's own process. Commits go straight to the log."""

import threading
from abc import ABC, abstractmethod
from collections import OrderedDict
from collections.abc import Callable
from weakref import WeakValueDictionary, finalize

from agentvisor.hosting.session import Session
from agentvisor.model.settings import Settings
from agentvisor.storage.log.log import DeletedError, Log
from agentvisor.storage.log.writer import Cursor

_MAX_OPEN = 64


class KeptSession(Session):
    def __init__(
        self,
        thread_id: str,
        log: Log,
        settings: Settings,
        publish: Callable[[], None],
        *,
        pending_writes: bool,
    ) -> None:
        super().__init__(thread_id, log, settings, pending_writes=pending_writes)
        self._publish = publish

    def close(self) -> None:
        self.writer.flush()
        self._publish()


class KeptSessions(ABC):
    """Keeps the most recent threads open, and any other for as long as it is in use.

    Two sessions on one thread would take each other for rivals, so there is never a second.
    """

    cursor: Cursor | None = None

    def __init__(self) -> None:
        self._open: WeakValueDictionary[str, KeptSession] = WeakValueDictionary()
        self._recent: OrderedDict[str, KeptSession] = OrderedDict()
        self._lock = threading.Lock()
        finalize(self, _close_all, self._recent)  # which also runs when Python exits

    def open(self, thread_id: str, *, refresh: bool) -> Session | None:
        if known := self._open.get(thread_id):
            try:
                if refresh:
                    self._refresh(known)
                return self._keep(known)
            except DeletedError:
                self._forget(thread_id)
        session = self._load(thread_id, creating=False)
        return self._keep(session) if session else None

    def create(self, thread_id: str) -> Session:
        session = self._open.get(thread_id)
        while session is None:
            session = self._load(thread_id, creating=True)
        return self._keep(session)

    def close(self) -> None:
        _close_all(self._recent)

    @abstractmethod
    def _load(self, thread_id: str, *, creating: bool) -> KeptSession | None:
        """None if there is no such thread, or it is being deleted."""

    def _refresh(self, session: KeptSession) -> None:
        session.log.refresh()

    def _keep(self, session: KeptSession) -> Session:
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


def _close_all(sessions: OrderedDict[str, KeptSession]) -> None:
    for session in list(sessions.values()):
        session.close()
