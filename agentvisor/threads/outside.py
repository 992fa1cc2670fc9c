"""A stack's threads, as a writer in a user's own process holds them open."""

from agentvisor.hosting import marks
from agentvisor.hosting.kept_sessions import KeptSession, KeptSessions
from agentvisor.storage.log.log import DeletedError, TombstoneError
from agentvisor.temporal.services import Services
from agentvisor.threads.directory import Threads


class OutsideSessions(KeptSessions):
    def __init__(self, services: Services) -> None:
        super().__init__()
        self._threads = Threads(services)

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

    def _refresh(self, session: KeptSession) -> None:
        session.log.refresh()
        mark = session.log.snapshot.attempt
        if mark and mark.is_open and (thread := self._threads.find(session.thread_id)):
            marks.end_abandoned(session.log, thread.summary.settled_attempts)

    def _load(self, thread_id: str, *, creating: bool) -> KeptSession | None:
        threads = self._threads
        if (thread := (threads.get_or_create if creating else threads.find)(thread_id)) is None:
            return None
        try:
            log = thread.open_log(prefetch=True)
        except TombstoneError:
            threads.finish_deleting(thread)
            return None
        except DeletedError:
            return None
        settings, pinned = thread.services.settings, thread.summary.pending_writes
        return KeptSession(thread_id, log, settings, thread.pointers.flush, pending_writes=pinned)
