"""Finding, creating, copying and deleting the threads of a place, and collecting after them."""

import logging
import math
from collections import defaultdict
from contextlib import suppress
from itertools import islice

from agentvisor.model.clock import now
from agentvisor.model.errors import AgentVisorError, ConflictError, DamageError, NotFoundError
from agentvisor.model.pointer import Layout, Pointer
from agentvisor.model.settings import Settings
from agentvisor.model.threads import check_thread_id
from agentvisor.place.claim import claim_of
from agentvisor.place.sweeps import Reminder, due_reminders, remind, sweep
from agentvisor.place.thread import PlaceThread, Root, Stored, read_root
from agentvisor.storage import documents, keys
from agentvisor.storage.blobs import BlobStore, in_parallel
from agentvisor.storage.log import fold
from agentvisor.storage.log.ending import end_log
from agentvisor.storage.log.log import DeletedError, Log, TombstoneError
from agentvisor.storage.log.retain import Limits
from agentvisor.storage.log.segment import SEGMENTS

_COPYING_SECONDS = 86_400
"""A copy that has no pointer after this long was killed."""
_TIDY_SECONDS = 60
_REMINDERS_AT_ONCE = 32

logger = logging.getLogger(__name__)


class Place:
    def __init__(self, store: BlobStore, settings: Settings) -> None:
        self.store = store
        self.settings = settings
        self.limits = Limits.of_settings(settings)
        self._tidied_at = -math.inf

    def find(self, thread_id: str) -> PlaceThread | None:
        generations = self.store.under(keys.thread_prefix(check_thread_id(thread_id)))
        stored = read_root(generations)
        if stored is None and any(f"/{SEGMENTS}" in info.key for info in generations.list()):
            stored = read_root(generations)  # it may have been created between the two reads
            if stored is None:
                raise DamageError(f"{generations.url}{keys.POINTER} is missing")
        return self._thread(generations, stored)

    peek = find

    def get(self, thread_id: str) -> PlaceThread:
        if thread := self.find(thread_id):
            return thread
        raise NotFoundError(f"thread {thread_id!r} was not found")

    def get_or_create(self, thread_id: str) -> PlaceThread:
        while True:
            with suppress(ConflictError):
                return self.find(thread_id) or self._begin(thread_id, self._first_pointer())

    def create_from(self, log: Log, thread_id: str, pinned: bool | None = None) -> PlaceThread:
        """A new thread that holds what `log` shows. It appears whole, or not at all."""
        self.check_open()
        if self.find(thread_id):
            raise _taken(thread_id)
        first = self._first_pointer()
        store = self.store.under(keys.generation_prefix(thread_id, first.generation))
        remind(self.store, thread_id, first.generation, _COPYING_SECONDS)
        snapshot = log.read(lambda view: fold.fold_all(view, store, copying=True))
        snapshot.attempt = None
        layout = fold.store_layout(snapshot, store, Layout())
        return self._begin(thread_id, snapshot.pointer(first.evolve(layout=layout)), pinned)

    def delete(self, thread: PlaceThread) -> None:
        """Fence every writer and remove the content. It is safe to repeat after a kill."""
        pointer = thread.root.pointer
        remind(self.store, thread.id, pointer.generation, pointer.gc_grace + _TIDY_SECONDS)
        end_log(thread.open_log, thread.store, pointer.position)
        gone = Pointer(generation=pointer.generation, gc_grace=pointer.gc_grace)
        thread.pointers.change(lambda _: Root(thread_id=None, pointer=gone))
        stored = [info for info in thread.store.list() if info.size]
        thread.store.delete(info.key for info in stored if not info.key.startswith(SEGMENTS))
        # A late writer must find its number taken, until it is bound to look at the pointer.
        numbers = [info.key for info in stored if info.key.startswith(SEGMENTS)]
        in_parallel(thread.store, lambda key: thread.store.put(key, b""), numbers)

    def check_open(self) -> None:
        claim_of(self.store).check_open(self.store)

    def prefixes(self) -> list[str]:
        """Of every thread that has stored anything, whether or not its pointer can be read."""
        listed = (info.key.split("/")[1] for info in self.store.list(keys.THREADS))
        return [f"{keys.THREADS}{name}/" for name in dict.fromkeys(listed)]

    def at(self, prefix: str) -> PlaceThread | None:
        generations = self.store.under(prefix)
        return self._thread(generations, read_root(generations))

    def all_ids(self) -> list[str]:
        return [each.id for each in in_parallel(self.store, self.at, self.prefixes()) if each]

    def tidy(self) -> None:
        """A little collection now and then, which never fails its caller."""
        if now() - self._tidied_at >= min(self.settings.storage.gc_grace, _TIDY_SECONDS):
            self._tidied_at = now()
            try:
                self.collect(_REMINDERS_AT_ONCE)
            except AgentVisorError as error:
                logger.warning("collection in %s was put off: %s", self.store.url, error)

    def collect(self, limit: int | None = None) -> int:
        """Act on the reminders that are due. Returns the bytes that it freed."""
        by_life = defaultdict[tuple[str, str, bool], list[Reminder]](list)
        for reminder in islice(due_reminders(self.store), limit):
            by_life[reminder.thread, reminder.generation, reminder.first_segment > 0].append(
                reminder
            )
        freed = 0
        for reminders in by_life.values():
            try:
                swept = self._sweep(max(reminders, key=lambda each: each.first_segment))
            except DamageError as error:  # `verify` names it, and it must not hold up the others
                logger.warning("a damaged thread keeps its garbage: %s", error)
                swept = 0
            if swept is not None:
                freed += swept
                self.store.delete(each.key for each in reminders)
        return freed

    def _sweep(self, reminder: Reminder) -> int | None:
        prefix = f"{keys.THREADS}{reminder.thread}/"
        store = self.store.under(f"{prefix}{reminder.generation}/")
        stored, root = list(store.list()), read_root(self.store.under(prefix))
        if root is None and reminder.first_segment:
            raise DamageError(f"{self.store.url}{prefix}{keys.POINTER} is missing")
        thread = self._thread(self.store.under(prefix), root)
        if thread and thread.root.pointer.generation == reminder.generation:
            try:
                return sweep(thread, stored, reminder.first_segment)
            except TombstoneError:  # its deleter was killed
                self.delete(thread)
                return 0
            except DeletedError:
                return 0
        if reminder.first_segment:  # a fold's, and the numbers are held until the deletion's is due
            return 0
        store.delete(info.key for info in stored)
        return sum(info.size for info in stored)

    def _after_fold(self, thread: PlaceThread, pointer: Pointer) -> None:
        first_segment = pointer.layout.first_segment
        remind(self.store, thread.id, pointer.generation, pointer.gc_grace, first_segment)
        self.tidy()

    def _first_pointer(self) -> Pointer:
        return Pointer(generation=keys.new_generation(), gc_grace=self.settings.storage.gc_grace)

    def _begin(self, thread_id: str, pointer: Pointer, pinned: bool | None = None) -> PlaceThread:
        generations = self.store.under(keys.thread_prefix(thread_id))
        pinned = self.settings.temporal.pending_writes_enabled if pinned is None else pinned
        root = Root(thread_id=thread_id, pointer=pointer, pending_writes=pinned)
        new = Stored(root, documents.encode(root), now())
        if not generations.create(keys.POINTER, new.data):
            old = read_root(generations)
            is_free = old is not None and old.root.thread_id is None
            if not (old and is_free and generations.swap(keys.POINTER, old.data, new.data)):
                raise _taken(thread_id)
        return PlaceThread(generations, new, self.limits, self._after_fold)

    def _thread(self, generations: BlobStore, stored: Stored | None) -> PlaceThread | None:
        if stored is None or stored.root.thread_id is None:
            return None
        return PlaceThread(generations, stored, self.limits, self._after_fold)


def _taken(thread_id: str) -> ConflictError:
    return ConflictError(f"thread {thread_id!r} already exists")
