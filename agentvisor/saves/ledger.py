"""One namespace of one thread, as a hosted agent or a user's own process reads and writes it."""

import os
import threading
from collections.abc import Callable
from functools import cache, partial
from typing import TypeVar

from agentvisor.environment import THREAD_ID_VARIABLE
from agentvisor.hosting import host as hosts
from agentvisor.hosting.session import Session, Sessions
from agentvisor.model.errors import ConfigError, ConflictError
from agentvisor.saves.entries import Saved
from agentvisor.storage.log.changes import SaveCheckpoint
from agentvisor.storage.log.view import View
from agentvisor.storage.log.writer import Cursor

T = TypeVar("T")

writing = threading.RLock()
"""Held from reading a head until its child is committed, so that neither of two saves is lost."""


class Ledger:
    def __init__(self, namespace: str, thread_id: str | None = None) -> None:
        self._namespace = namespace
        self.thread_id = thread_id or _ambient_thread_id()

    def read(self, reader: Callable[[Saved], T], checkpoint_id: str | None = None) -> T | None:
        """None if there is no such thread. Reading does not create one."""
        session = _sessions().open(self.thread_id, refresh=True)
        if session is None:
            return None
        return session.log.read(lambda view: reader(Saved.at(view, self._namespace, checkpoint_id)))

    def write(self, draft: Callable[[Saved, int], SaveCheckpoint]) -> str:
        """Commit what `draft` makes of the head and the size limit, and return its id.

        If another writer got in first, `draft` is called again on what that one left.
        """
        sessions = _sessions()
        with writing:
            session = sessions.create(self.thread_id)
            while True:
                position, save = session.log.read(partial(self._draft, session, draft))
                try:
                    session.submit([save], sessions.cursor or Cursor(position)).result()
                    return save.checkpoint.id
                except ConflictError:
                    is_there = sessions.open(self.thread_id, refresh=True) is session
                    if sessions.cursor or not is_there or session.log.position == position:
                        raise

    def _draft(
        self, session: Session, draft: Callable[[Saved, int], SaveCheckpoint], view: View
    ) -> tuple[int, SaveCheckpoint]:
        limit = session.settings.storage.max_state_bytes
        return view.snapshot.position, draft(Saved.at(view, self._namespace), limit)


def _ambient_thread_id() -> str:
    if hosts.current:
        return hosts.current.session.thread_id
    if thread_id := os.environ.get(THREAD_ID_VARIABLE):
        return thread_id
    raise ConfigError(f"no thread is named: outside a hosted run, set {THREAD_ID_VARIABLE}")


def _sessions() -> Sessions:
    with writing:
        return hosts.current or _connect(os.getpid())


@cache
def _connect(pid: int) -> Sessions:
    if _connect.cache_info().currsize:
        raise RuntimeError("saves that have been used cannot cross a fork")
    # Imported here because an agent process must never load Temporal's client.
    from agentvisor.temporal.services import Services
    from agentvisor.threads.outside import OutsideSessions

    return OutsideSessions(Services())
