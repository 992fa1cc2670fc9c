"""Collection with no schedule. A fold leaves a reminder, on which the place's next user acts.

A reminder is an empty object, named by when it is due. It says that by `gc_grace` before then, a
generation's published layout had passed every number below its `first_segment`.
"""

import re
import time
from collections.abc import Iterator
from itertools import takewhile
from typing import NamedTuple

from agentvisor.model.errors import DamageError
from agentvisor.model.pointer import Proposal
from agentvisor.place.thread import PlaceThread
from agentvisor.storage import keys
from agentvisor.storage.blobs import BlobInfo, BlobStore
from agentvisor.storage.log.segment import SEGMENTS, segment_number

_NAME = re.compile(r"(\d{13})-(\w+)-(\w+)-(\d+)")


class Reminder(NamedTuple):
    due_at: int
    """In milliseconds."""
    thread: str
    """The hash of its id."""
    generation: str
    first_segment: int

    @property
    def key(self) -> str:
        return (
            f"{keys.SWEEPS}{self.due_at:013}-{self.thread}-{self.generation}-{self.first_segment}"
        )


def remind(
    store: BlobStore, thread_id: str, generation: str, after: float, first_segment: int = 0
) -> None:
    thread = keys.thread_prefix(thread_id).split("/")[1]
    due_at = int((time.time() + after) * 1000) + 1
    store.put(Reminder(due_at, thread, generation, first_segment).key, b"")


def due_reminders(store: BlobStore) -> Iterator[Reminder]:
    found = (_NAME.fullmatch(info.key, len(keys.SWEEPS)) for info in store.list(keys.SWEEPS))
    names = (each.groups() for each in found if each)  # a user's folder may hold other files
    parsed = (Reminder(int(at), thread, life, int(first)) for at, thread, life, first in names)
    return takewhile(lambda reminder: reminder.due_at <= time.time() * 1000, parsed)


def sweep(thread: PlaceThread, stored: list[BlobInfo], below: int) -> int | None:
    """Free what the pointer no longer reaches, and return its bytes. None if a fold came between.

    `stored` was listed before the pointer was read. So a fold that wrote a listed pack is either
    published, or refused by the fence. A reader who misses a pack moves to the newer layout.
    """
    log = thread.open_log()
    if missing := log.snapshot.pack_keys().difference(info.key for info in stored):
        key = min(missing)
        if thread.store.get(key, range(1)) is None:  # the garbage may then be the only copy
            raise DamageError(f"{thread.store.url}{key} is missing")
    layout = log.layout
    fence = log.pointer.evolve(layout=layout.evolve(version=layout.version + 1))
    fenced = thread.pointers.propose(Proposal(pointer=fence, replaces=layout))
    if fenced is None or fenced.layout.name != layout.name:
        return None
    garbage = [
        info
        for info in stored
        if not log.reaches(info.key)
        and not (info.key.startswith(SEGMENTS) and segment_number(info.key) >= below)
    ]
    thread.store.delete(info.key for info in garbage)
    return sum(info.size for info in garbage)
