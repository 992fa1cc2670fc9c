"""The index of open questions: an empty object for each question and each of its audiences.

An entry is written before its item and may outlast it, so a reader asks the thread.
"""

import hashlib
from collections.abc import Iterable
from datetime import datetime
from itertools import islice
from typing import NamedTuple, Self

from agentvisor.model.access.users import User
from agentvisor.model.approvals.agenda import Item
from agentvisor.model.approvals.policy import bare
from agentvisor.storage import keys
from agentvisor.storage.blobs import BlobStore, in_parallel

OPEN, RESERVED = "open", "reserved"
"""The audiences of every question that names no approvers, and of every one that does."""
WINDOW = 1000


class Entry(NamedTuple):
    """As text, entries sort by when their questions were asked."""

    asked_at: str
    question: str
    thread: str
    generation: str

    @classmethod
    def of(cls, item: Item, thread_id: str, generation: str) -> Self:
        thread = keys.thread_prefix(thread_id).split("/")[1]
        return cls(place_at(item.terms.asked_at), _digest(item.id)[:8], thread, generation)

    def __str__(self) -> str:
        return "-".join(self)

    @property
    def thread_prefix(self) -> str:
        return f"{keys.THREADS}{self.thread}/"

    @property
    def prefix(self) -> str:
        """That of the generation's objects."""
        return f"{self.thread_prefix}{self.generation}/"


def place_at(moment: datetime) -> str:
    return f"{int(moment.timestamp() * 1000):013}"


def of_owner(owner: str) -> str:
    return f"owner-{owner}"


def of_user(user: User) -> set[str]:
    return {_of_name(name) for name in user.aliases | user.memberships}


def audiences(item: Item, stages: int, owner: str | None) -> set[str]:
    if not (item.is_question and stages):
        return set()
    if names := item.policy.approvers_after(stages - 1):
        return {RESERVED, *map(_of_name, names)}
    return {OPEN, of_owner(owner)} if owner else {OPEN}


class Index:
    def __init__(self, store: BlobStore) -> None:
        self._store = store.under(keys.APPROVALS)

    def add(self, entry: Entry, to: Iterable[str]) -> None:
        in_parallel(self._store, lambda each: self._store.put(f"{each}/{entry}", b""), [*to])

    def remove(self, entry: Entry, of: Iterable[str]) -> None:
        if names := [f"{each}/{entry}" for each in of]:
            self._store.delete(names)

    def after(self, place: str, of: Iterable[str]) -> list[Entry]:
        """The first `WINDOW` entries of these audiences, from one listing of each."""

        def listed(audience: str) -> list[str]:
            found = self._store.list(f"{audience}/", f"{audience}/{place}", WINDOW)
            return [info.key.partition("/")[2] for info in islice(found, WINDOW)]

        names = {name for each in in_parallel(self._store, listed, [*of]) for name in each}
        return [Entry(*name.split("-")) for name in sorted(names)[:WINDOW]]


def _of_name(name: str) -> str:
    """A person and a group of one name share an audience. The reader tells them apart."""
    return _digest(bare(name))


def _digest(text: str) -> str:
    return hashlib.sha256(ascii(text).encode()).hexdigest()[:16]
