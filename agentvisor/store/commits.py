"""The commits of a namespace's log, and the version that a chain of them adds up to.

Commits form a Fenwick tree. Each repeats the changes since the commit whose number is its own with
the lowest set bit cleared. So the newest number alone tells a reader which few objects to fetch,
and reads stay short with no help from compaction.
"""

import math
import secrets
from collections.abc import Iterator, Mapping
from functools import cached_property

import msgspec

from agentvisor.storage.format import frames
from agentvisor.store.items import Record, size_of
from agentvisor.store.namespaces import Namespace

Changes = Mapping[str, Record | None]
"""None deletes the key."""

WHOLE_EVERY = 1024
"""Such a commit repeats everything, which caps a chain at 11."""

_KIND = b"AVN"
_ID_BYTES = 8
_REMEMBERED_IDS = 32


class Commit(msgspec.Struct, array_like=True, frozen=True):
    log: str
    number: int
    ids: tuple[bytes, ...]
    """A random id of its own, then those of the commits just before it."""
    parent: bytes | None
    """The id of the commit that it builds on. None if it is whole."""
    namespace: Namespace
    """Empty when no item is left, so that an erased log does not say whose it was."""
    lasts_until: float
    """When the namespace's last item expires."""
    due: int | None
    """The time of the earliest reminder that no sweep has answered."""
    changes: dict[str, Record | None]

    def encode(self) -> bytes:
        return frames.seal(_KIND, frames.compress(msgspec.msgpack.encode(self), 3))


def decode(data: bytes | None, log: str, number: int, name: str) -> Commit:
    body = frames.unseal(_KIND, data, name)
    with frames.decoding(name):
        commit = msgspec.msgpack.decode(frames.decompress(body, 2**31), type=Commit)
        if (commit.log, commit.number) != (log, number):
            raise ValueError("it belongs in another place")
        return commit


def parent_number(number: int) -> int:
    return number & (number - 1) if number % WHOLE_EVERY else 0


def chain_numbers(number: int) -> Iterator[int]:
    while number:
        yield number
        number = parent_number(number)


class Version:
    """A namespace as one commit left it. `chain` runs from that commit back to a whole one."""

    def __init__(self, *chain: Commit) -> None:
        self.chain = chain
        self.number = chain[0].number if chain else 0
        self.namespace = chain[0].namespace if chain else ()
        self.due = chain[0].due if chain else None

    @cached_property
    def records(self) -> dict[str, Record]:
        """Expired ones too, until a sweep removes them."""
        return _present(_merged(self.chain))

    @property
    def size(self) -> int:
        return sum(size_of(_present(commit.changes)) for commit in self.chain)

    def live(self, now: float) -> dict[str, Record]:
        return {key: record for key, record in self.records.items() if record.is_live(now)}

    def includes(self, commit: Commit) -> bool:
        """False may also mean that the commit is too far back to tell."""
        return any(commit.ids[0] in link.ids for link in self.chain)

    def followed_by(
        self, log: str, namespace: Namespace, changes: Changes, due: int | None, *, whole: bool
    ) -> "Version":
        number = self.number + 1
        records = _present({**self.records, **changes})
        base = 0 if whole or not records else parent_number(number)
        kept = [commit for commit in self.chain if commit.number <= base]
        repeated = _merged(self.chain[: len(self.chain) - len(kept)]) if kept else {}
        earlier_ids = self.chain[0].ids[: _REMEMBERED_IDS - 1] if self.chain else ()
        commit = Commit(
            log,
            number,
            ids=(secrets.token_bytes(_ID_BYTES), *earlier_ids),
            parent=kept[0].ids[0] if kept else None,
            namespace=namespace if records else (),
            lasts_until=max((r.expires_at or math.inf for r in records.values()), default=0.0),
            due=due,
            changes={**repeated, **changes} if kept else {**records},
        )
        return Version(commit, *kept)


def unreadable(log: str, number: int) -> Version:
    """Stands in for a damaged version, so that the next commit can replace it."""
    return Version(Commit(log, number, (), None, (), 0.0, None, {}))


def _merged(chain: tuple[Commit, ...]) -> dict[str, Record | None]:
    merged: dict[str, Record | None] = {}
    for commit in reversed(chain):
        merged |= commit.changes
    return merged


def _present(changes: Changes) -> dict[str, Record]:
    return {key: record for key, record in changes.items() if record is not None}
