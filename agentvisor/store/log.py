"""One namespace's log. A commit is a create-only put of the next number, and a loser retries.

A sweep frees old numbers at once, so a slow writer's put can succeed on a number that was already
used. The newest commit is never deleted, so a writer looks again after its put: it has won only if
its commit is the newest, or an ancestor of the newest.
"""

import math
import random
import threading
import time
from collections.abc import Callable
from itertools import count, islice, takewhile
from typing import NamedTuple

from cachetools import LRUCache

from agentvisor.model.errors import DamageError, UnavailableError
from agentvisor.storage.blobs import BlobStore, in_parallel
from agentvisor.store import commits, keys
from agentvisor.store.commits import Changes, Commit, Version
from agentvisor.store.items import MAX_TOTAL_BYTES
from agentvisor.store.namespaces import Namespace

SWEEP_DELAY = 3600
"""Seconds from a write to the sweep that removes what it replaced."""

_PATIENCE = 120.0
_FIRST_PAUSE, _LONGEST_PAUSE = 0.01, 0.25
_OVERHEAD_BYTES = 400  # what Python spends on a record or a commit, beside its content


class Cache:
    """The versions that this process saw last. One is used only after a listing confirms it."""

    def __init__(self) -> None:
        self._versions: LRUCache[str, Version] = LRUCache(MAX_TOTAL_BYTES, _weight)
        self._lock = threading.Lock()
        self._turns = [threading.Lock() for _ in range(64)]

    def get(self, log: str) -> Version | None:
        with self._lock:
            return self._versions.get(log)

    def keep(self, log: str, version: Version) -> Version:
        with self._lock:
            try:
                self._versions[log] = version
            except ValueError:  # it is larger than the cache
                self._versions.pop(log, None)
        return version

    def turn(self, log: str) -> threading.Lock:
        """Writers in one process queue here, which is cheaper than racing in S3."""
        return self._turns[hash(log) % len(self._turns)]


def _weight(version: Version) -> int:
    parts = sum(1 + len(commit.ids) // 8 + len(commit.changes) for commit in version.chain)
    return version.size + (1 + parts) * _OVERHEAD_BYTES


class Written(NamedTuple):
    version: Version
    size: int


class _Head(NamedTuple):
    number: int
    is_alone: bool
    """As after a sweep, when the earlier commits that its number names are not worth asking for."""


class NamespaceLog:
    def __init__(self, blobs: BlobStore, cache: Cache, log: str, namespace: Namespace = ()) -> None:
        """A sweep knows only the log's id, and learns the namespace from its commits."""
        self.blobs = blobs
        self.id = log
        self.namespace = namespace
        self._cache = cache

    def newest_number(self) -> int:
        return self._head().number

    def read(self) -> Version:
        """A listing, and one round of gets for the commits that are not cached."""
        known = self._cache.get(self.id)
        head = self._head()
        if known and head.number <= known.number:
            if head.number < known.number:
                raise DamageError(f"{self._url(known.number)} is missing")
            return known
        while True:
            try:
                return self._cache.keep(self.id, self._load(head, known))
            except DamageError:  # or a sweep has removed a commit since the listing
                previous, head = head, self._head()
                if head.number <= previous.number and known is None:
                    raise
                head, known = max(head, previous), None

    def has_items(self, now: float) -> bool:
        """The newest commit alone can tell."""
        if not (number := self.newest_number()):
            return False
        data = self.blobs.get(keys.commit(self.id, number))
        return now < (self._decode(data, number) if data else self.read().chain[0]).lasts_until

    def write(self, plan: Callable[[Version], Changes], now: float) -> None:
        """Commit what `plan` makes of the latest version. After a lost race it is asked again."""
        with self._cache.turn(self.id):
            wait_to_retry = self._backoff()
            while True:
                version = self.read()
                if not (changes := plan(version)):
                    return
                due = min(now + SWEEP_DELAY, _first_expiry(changes))
                if self._append(version, changes, due, version.due, whole=False):
                    return
                wait_to_retry()

    def write_once(self, plan: Callable[[Version], Changes]) -> bool:
        """One request, on the version just read, for a change that no caller was promised.

        False if a rival won. It is not confirmed, so it is lost if a rival's commit and a whole
        sweep both came since that read.
        """
        version = self._cache.get(self.id) or self.read()
        if not (changes := plan(version)):
            return True
        proposed = version.followed_by(self.id, self.namespace, changes, version.due, whole=False)
        if not self.blobs.create(keys.commit(self.id, proposed.number), proposed.chain[0].encode()):
            return False
        self._cache.keep(self.id, proposed)
        return True

    def rewrite(self, now: float, *, erasing: bool = False) -> Written:
        """Commit a whole version without the expired items, which leaves all before it garbage."""
        with self._cache.turn(self.id):
            wait_to_retry = self._backoff()
            while True:
                version = self._read_despite_damage() if erasing else self.read()
                self.namespace = self.namespace or version.namespace
                kept = {} if erasing else version.live(now)
                dropped = dict.fromkeys(version.records.keys() - kept.keys())
                # An erasure's reminder finishes it if it is cut short, or if a write lands late.
                due = now + SWEEP_DELAY if erasing else _first_expiry(kept)
                if written := self._append(version, dropped, due, None, whole=True):
                    return written
                wait_to_retry()

    def _append(
        self, version: Version, changes: Changes, due: float, reminded: int | None, *, whole: bool
    ) -> Written | None:
        """None if a rival won."""
        notes = []
        if due < (reminded or math.inf):
            reminded = math.ceil(due)
            notes.append(keys.reminder(reminded, self.id, version.number + 1))
        proposed = version.followed_by(self.id, self.namespace, changes, reminded, whole=whole)
        # A new namespace is named before its commit in case this process dies, and again after it
        # in case a sweep found the log still empty and removed the name.
        names = [keys.name(self.namespace)] if proposed.namespace and not version.namespace else []
        in_parallel(self.blobs, lambda key: self.blobs.put(key, b""), notes + names)
        commit = proposed.chain[0]
        key, data = keys.commit(self.id, commit.number), commit.encode()
        if not self.blobs.create(key, data):
            return None
        if self.newest_number() == commit.number:
            self._cache.keep(self.id, proposed)
        elif not self.read().includes(commit):
            # No version needs this commit, and it may repeat erased items. A guest cannot delete.
            self.blobs.put(key, b"")
            return None
        for name in names:
            self.blobs.put(name, b"")
        return Written(proposed, len(data))

    def _backoff(self) -> Callable[[], None]:
        give_up_at, losses = time.monotonic() + _PATIENCE, count()

        def wait() -> None:
            if time.monotonic() > give_up_at:
                raise UnavailableError(
                    f"cannot write {self.blobs.url}{keys.log_prefix(self.id)}: "
                    f"other writers came first for {_PATIENCE:.0f} s"
                )
            time.sleep(random.uniform(0, min(_FIRST_PAUSE * 2 ** next(losses), _LONGEST_PAUSE)))

        return wait

    def _read_despite_damage(self) -> Version:
        try:
            return self.read()
        except DamageError:
            return commits.unreadable(self.id, self.newest_number())

    def _head(self) -> _Head:
        listed = list(islice(self.blobs.list(keys.log_prefix(self.id), page=2), 2))
        return _Head(keys.number_of(listed[0].key) if listed else 0, len(listed) == 1)

    def _load(self, head: _Head, known: Version | None) -> Version:
        cached = {commit.number: commit for commit in known.chain} if known else {}
        numbers = [head.number] if head.is_alone else list(commits.chain_numbers(head.number))
        wanted = list(takewhile(lambda n: n not in cached, numbers))
        found = in_parallel(self.blobs, lambda n: self.blobs.get(keys.commit(self.id, n)), wanted)
        fetched = dict(zip(wanted, found, strict=True))
        chain: list[Commit] = []
        for link in commits.chain_numbers(head.number):
            commit = cached.get(link) or self._decode(fetched.get(link), link)
            if chain and chain[-1].parent != commit.ids[0]:
                raise DamageError(f"{self._url(link)} is corrupt: a later commit expects another")
            chain.append(commit)
            if commit.parent is None:
                break
        return Version(*chain)

    def _decode(self, data: bytes | None, number: int) -> Commit:
        return commits.decode(data, self.id, number, self._url(number))

    def _url(self, number: int) -> str:
        return self.blobs.url + keys.commit(self.id, number)


def _first_expiry(changes: Changes) -> float:
    return min((r.expires_at for r in changes.values() if r and r.expires_at), default=math.inf)
