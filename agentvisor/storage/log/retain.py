"""Which checkpoints a thread still shows, and which others those cannot do without."""

from collections.abc import Callable, Iterator, Mapping, Set
from typing import NamedTuple, Protocol

from msgspec import structs

from agentvisor.model.errors import DamageError
from agentvisor.model.settings import Settings
from agentvisor.storage.format.records import ROOT, Entry, Key
from agentvisor.storage.log.snapshot import Snapshot

RESULTS = "agentvisor/results"
"""The namespace that holds runs' large results, one checkpoint for each."""


class Limits(NamedTuple):
    """How much history to keep. Zero or less keeps everything."""

    checkpoints: int = 0
    results: int = 0

    @classmethod
    def of_settings(cls, settings: Settings) -> "Limits":
        return cls(settings.temporal.max_checkpoint_history, settings.temporal.max_run_history)

    def of(self, namespace: str) -> int:
        return self.results if namespace == RESULTS else self.checkpoints


class Catalog(Protocol):
    snapshot: Snapshot
    limits: Limits

    def stored(self, key: Key) -> Entry | None:
        """The entry if it is still there, shown or not."""

    def head(self, namespace: str) -> Entry | None:
        """The last entry to be committed in the namespace, and not dropped."""


def is_shown(catalog: Catalog, entry: Entry) -> bool:
    """The limits apply on every read, so what a thread shows never depends on when it folded."""
    return entry.key not in catalog.snapshot.dropped and _is_within_limits(catalog, entry)


def _is_within_limits(catalog: Catalog, entry: Entry) -> bool:
    namespace = entry.checkpoint.namespace
    if (limit := catalog.limits.of(namespace)) <= 0:
        return True
    head = catalog.head(namespace)
    if head and head.depth - entry.depth >= limit:
        return False
    owner = entry.checkpoint.owner and catalog.stored(entry.checkpoint.owner)
    # Show the entry if its owner is missing: a subgraph can be saved before its owner.
    return not owner or _is_within_limits(catalog, owner)


def parent_of(
    entry: Entry, stored: Callable[[Key], Entry | None], channels: Set[str]
) -> Entry | None:
    """The parent may have been pruned, unless one of `channels` is rebuilt from it."""
    namespace, parent_id = entry.checkpoint.namespace, entry.checkpoint.parent
    parent = stored((namespace, parent_id)) if parent_id else None
    if parent_id and not parent and (needed := channels & set(entry.checkpoint.needs)):
        raise DamageError(
            f"checkpoint {parent_id} is missing, and channel {min(needed)!r} is rebuilt from it"
        )
    return parent


def needed_ancestors(entry: Entry, stored: Callable[[Key], Entry | None]) -> Iterator[Entry]:
    """The ancestors from whose values and writes this checkpoint's delta channels are rebuilt."""
    needs = set(entry.checkpoint.needs)
    while needs and (parent := parent_of(entry, stored, needs)):
        yield parent
        entry, needs = parent, needs.intersection(parent.checkpoint.needs)


class Outline:
    """Every entry of a thread without its values: enough to decide what a full fold keeps."""

    def __init__(self, snapshot: Snapshot, limits: Limits, entries: Iterator[Entry]) -> None:
        self.snapshot = snapshot
        self.limits = limits
        self._entries: dict[Key, Entry] = {}
        self._heads: dict[str, Entry] = {}
        for entry in entries:
            bare = self._entries[entry.key] = _bare(entry)
            if entry.key not in snapshot.dropped:
                self._heads.setdefault(entry.checkpoint.namespace, bare)

    def stored(self, key: Key) -> Entry | None:
        return self._entries.get(key)

    def head(self, namespace: str) -> Entry | None:
        return self._heads.get(namespace)

    def keys_to_keep(self) -> set[Key]:
        shown = {key: entry for key, entry in self._entries.items() if is_shown(self, entry)}
        kept = shown.keys() - self._orphans(shown)
        kept |= {head.key for head in self.snapshot.heads.values()} | self._rollback_target()
        # Children come before parents here, so one pass carries each needed channel to the root.
        needs = {key: set(self._entries[key].checkpoint.needs) for key in kept}
        for key, entry in self._entries.items():
            if (wanted := needs.get(key)) and (parent := parent_of(entry, self.stored, wanted)):
                needs.setdefault(parent.key, set()).update(wanted & set(parent.checkpoint.needs))
        return set(needs)

    def _orphans(self, shown: Mapping[Key, Entry]) -> set[Key]:
        """Entries of closed namespaces whose owner is absent, and older than all that is shown."""
        oldest_shown = dict(shown.keys())  # the last id for each namespace wins
        return {
            key
            for key, entry in shown.items()
            if self.limits.of(key[0]) > 0
            and key[0] not in self.snapshot.heads
            and (owner := entry.checkpoint.owner)
            and owner not in self._entries
            and owner[1] < oldest_shown.get(owner[0], "")
        }

    def _rollback_target(self) -> set[Key]:
        mark = self.snapshot.attempt
        if mark is None or (ROOT, mark.base) not in self._entries:
            return set()
        kept = {(ROOT, mark.base or "")} - self.snapshot.dropped
        for entry in reversed(self._entries.values()):
            if entry.checkpoint.owner in kept:
                kept.add(entry.key)
        return kept


def _bare(entry: Entry) -> Entry:
    checkpoint = structs.replace(entry.checkpoint, body=("", b""), metadata=b"")
    return Entry(checkpoint, entry.order, entry.depth, {})
