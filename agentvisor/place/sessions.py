"""The threads of a place, as a checkpointer holds them open."""

from agentvisor.hosting.kept_sessions import KeptSession, KeptSessions
from agentvisor.place.directory import Place
from agentvisor.storage.log.log import DeletedError, TombstoneError


class PlaceSessions(KeptSessions):
    def __init__(self, place: Place) -> None:
        super().__init__()
        self._place = place

    def thread_ids(self) -> list[str]:
        return self._place.all_ids()

    def copy(self, source_id: str, target_id: str) -> None:
        if source := self._place.find(source_id):
            self._place.create_from(source.open_log(), target_id, source.root.pending_writes)

    def delete(self, thread_id: str) -> None:
        self._place.check_open()
        self._forget(thread_id)
        if thread := self._place.find(thread_id):
            self._place.delete(thread)

    def _load(self, thread_id: str, *, creating: bool) -> KeptSession | None:
        place = self._place
        place.tidy()
        thread = (place.get_or_create if creating else place.find)(thread_id)
        # An adopter closes the place and then lists it. So it sees this thread, or we see that.
        place.check_open()
        if thread is None:
            return None
        try:
            log = thread.open_log(prefetch=True)
        except TombstoneError:
            place.delete(thread)
            return None
        except DeletedError:
            return None
        pinned = thread.root.pending_writes
        return KeptSession(
            thread_id, log, place.settings, thread.pointers.flush, pending_writes=pinned
        )
