"""How many bytes a thread stands for, and how many it takes."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from agentvisor.model.base import Frozen
from agentvisor.storage import keys
from agentvisor.storage.delta import extents
from agentvisor.storage.format.records import Entry, Value
from agentvisor.storage.log.fold import PACKS
from agentvisor.storage.log.log import Log, Logged
from agentvisor.storage.log.retain import RESULTS
from agentvisor.storage.log.segment import LAYOUTS, SEGMENTS
from agentvisor.storage.log.view import View

_RESULTS_CHANNEL = "(run results)"


class ChannelUsage(Frozen):
    logical_bytes: int
    """Its value at every checkpoint and in every write, as the serializer gave them."""
    distinct_bytes: int
    """What is left of those once repeats are removed, before compression."""
    stored_bytes: int
    """Its share of the log, by distinct bytes. Channels are compressed together."""


class Usage(Frozen):
    thread_id: str
    checkpoints: int
    writes: int
    objects: int
    logical_bytes: int
    stored_bytes: int
    """Every object of the thread: the three parts below, and its profile."""
    log_bytes: int
    run_bytes: int
    garbage_bytes: int
    """Folded objects that collection has yet to remove."""
    channels: dict[str, ChannelUsage]
    """The largest first."""


def usage_of(thread: Logged) -> Usage:
    """It reads the history's index, and no value."""
    log = thread.open_log()
    census = log.read(_Census)
    stored = list(thread.store.list())
    parts: Counter[str] = Counter()
    for info in stored:
        parts[_part_of(log, info.key)] += info.size
    return Usage(
        thread_id=thread.id,
        checkpoints=census.checkpoints,
        writes=census.writes,
        objects=len(stored),
        logical_bytes=census.logical.total(),
        stored_bytes=parts.total(),
        log_bytes=parts["log"],
        run_bytes=parts["runs"],
        garbage_bytes=parts["garbage"],
        channels=census.channels(parts["log"]),
    )


def _part_of(log: Log, key: str) -> str:
    if key.startswith((SEGMENTS, PACKS, LAYOUTS)):
        return "log" if log.reaches(key) else "garbage"
    return "runs" if key.startswith((keys.RUNS, keys.ARCHIVE)) else "other"


class _Census:
    def __init__(self, view: View) -> None:
        self.checkpoints = self.writes = 0
        self.logical: Counter[str] = Counter()
        self._inline: defaultdict[str, set[bytes]] = defaultdict(set)
        self._extents: defaultdict[str, set[tuple[int, int]]] = defaultdict(set)
        for entry in view.history():
            self.checkpoints += entry.checkpoint.namespace != RESULTS
            self.writes += len(entry.writes)
            for channel, value in _values(entry):
                self.logical[channel] += extents.size_of(value)
                self._inline[channel].add(value.inline)
                self._extents[channel].update(extents.unpack(value.extents))

    def channels(self, log_bytes: int) -> dict[str, ChannelUsage]:
        distinct = Counter({channel: self._distinct(channel) for channel in self.logical})
        return {
            channel: ChannelUsage(
                logical_bytes=self.logical[channel],
                distinct_bytes=size,
                stored_bytes=log_bytes * size // max(distinct.total(), 1),
            )
            for channel, size in distinct.most_common()
        }

    def _distinct(self, channel: str) -> int:
        in_heap = extents.total(extents.union(self._extents[channel]))
        return in_heap + sum(map(len, self._inline[channel]))


def _values(entry: Entry) -> Iterator[tuple[str, Value]]:
    for channel, value in entry.values.items():
        yield _RESULTS_CHANNEL if entry.checkpoint.namespace == RESULTS else channel, value
    for write in entry.writes:
        yield write.channel, write.value
