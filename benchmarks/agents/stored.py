"""What conversations' threads take in the bucket, against their final states."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import httpx
import zstandard

from agentvisor.storage.blobs import BlobStore
from agentvisor.storage.keys import thread_prefix
from benchmarks.agents import chatting
from benchmarks.agents.conversations import Script
from benchmarks.agents.model import ScriptedModel
from benchmarks.support.report import Measure, Table
from tests.api.client import Thread


class _Weight(NamedTuple):
    runs: int
    objects: int
    by_kind: Counter[str]
    final_state: int

    @property
    def share(self) -> float:
        return self.by_kind.total() / self.final_state


def play_as_recorded(
    http: httpx.Client, model: ScriptedModel, script: Script, *, streamed: bool
) -> list[Thread]:
    """The system message is part of each conversation."""
    call = chatting.stream if streamed else chatting.wait
    threads = [Thread.create(http) for _ in script.conversations]
    for thread, turns in zip(threads, script.conversations, strict=True):
        for number, turn in enumerate(turns):
            model.replies.extend(turn.replies)
            call(thread, turn.question, turn.answer, "" if number else script.system)
    return threads


class Scales:
    """Made before the threads are compacted, and read after."""

    def __init__(self, store: BlobStore, set_ups: Mapping[str, Sequence[Thread]]) -> None:
        self._store, self._set_ups = store, set_ups
        self._states = {t.id: _values(t) for threads in set_ups.values() for t in threads}

    def read(self) -> Iterator[Table | Measure]:
        weights = {name: [*map(self._weigh, threads)] for name, threads in self._set_ups.items()}
        columns = "", "Runs", "Objects", "Bytes", "Final state, compressed", "x that"
        rows = [_row(name, weight) for name, some in weights.items() for weight in some]
        yield Table("Each conversation's thread, compacted", columns, rows)
        totals = [sum((w.by_kind for w in some), Counter[str]()) for some in weights.values()]
        rows = [(kind, *(f"{total[kind]:,}" for total in totals)) for kind in _kinds(totals)]
        yield Table("Those threads' bytes together", ("Objects", *weights), rows)
        objects = max(weight.objects for some in weights.values() for weight in some)
        yield Measure("Objects of a compacted thread, at most", objects, must=6)
        for name, some in weights.items():
            title = f"Its bytes / its compressed final state, {name}, at most"
            yield Measure(title, max(weight.share for weight in some), "x", must=2)

    def _weigh(self, thread: Thread) -> _Weight:
        if (state := _values(thread)) != self._states[thread.id]:
            raise AssertionError("compaction changed a thread's state")
        stored, by_kind = list(self._store.under(thread_prefix(thread.id)).list()), Counter[str]()
        for info in stored:
            by_kind[info.key.split("/")[1]] += info.size
        final_state = zstandard.compress(json.dumps(state, separators=(",", ":")).encode(), 3)
        runs = thread.read("/runs", limit=1000)
        return _Weight(len(runs), len(stored), by_kind, len(final_state))


def _values(thread: Thread) -> object:
    return thread.read("/state")["values"]


def _row(name: str, weight: _Weight) -> tuple[str, ...]:
    amounts = weight.runs, weight.objects, weight.by_kind.total(), weight.final_state
    return name, *(f"{amount:,}" for amount in amounts), f"{weight.share:.2f}"


def _kinds(totals: Sequence[Counter[str]]) -> list[str]:
    """The largest first."""
    return [kind for kind, _ in sum(totals, Counter[str]()).most_common()]
