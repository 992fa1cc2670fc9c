"""Knowing whether an answer has been used, so that it applies exactly once.

LangGraph cannot tell: a resume may save no checkpoint, and a parent's copy of a subgraph's
question can be stale. So before an answer is first sent, the host notes every task that holds its
question. It is sent again only while all of them are as they were.
"""

import json
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

from langgraph.checkpoint.serde.types import ERROR, INTERRUPT, RESUME

from agentvisor.langgraph.private_api import ERROR_SOURCE
from agentvisor.langgraph.saver.codec import OWN_CHANNEL, Codec
from agentvisor.storage.format.records import ROOT, Blob, Entry, Write
from agentvisor.storage.log.changes import SaveWrites
from agentvisor.storage.log.view import View

NOT_OUTPUT = (ERROR, INTERRUPT, RESUME, ERROR_SOURCE)


class Holder(NamedTuple):
    """An unfinished task whose interrupt write holds a question."""

    namespace: str
    checkpoint_id: str
    task: str
    answers_taken: int


class Questions:
    def __init__(self, view: View, codec: Codec) -> None:
        self._view = view
        self._codec = codec
        self._root = view.head(ROOT)
        self._holders: dict[str, set[Holder]] = {}
        for head in view.snapshot.heads.values():
            for interrupt_id, holder in self._held_in(head):
                self._holders.setdefault(interrupt_id, set()).add(holder)

    def is_open(self, interrupt_id: str) -> bool:
        holders = self._holders.get(interrupt_id, set())
        return any(holder.namespace == ROOT for holder in holders) and holders >= self._noted(
            interrupt_id
        )

    def open(self) -> list[str]:
        return [name for name in self._holders if self.is_open(name)]

    def holders(self, interrupt_id: str) -> set[Holder]:
        return self._holders[interrupt_id]

    def note(self, interrupt_ids: Collection[str]) -> SaveWrites:
        """A note replaces the last. While its question is open, making it again is harmless."""
        assert self._root is not None
        notes = [
            Write(
                name,
                -1,
                OWN_CHANNEL,
                "",
                Blob("json", json.dumps(sorted(self._holders[name])).encode()),
            )
            for name in interrupt_ids
        ]
        return SaveWrites(self._root.key, notes)

    def _noted(self, interrupt_id: str) -> set[Holder]:
        writes = self._root.writes if self._root else ()
        # Format version 1 wrote its note at index 0, where a later one does not replace it.
        notes = [w.value for w in writes if w.channel == OWN_CHANNEL and w.task == interrupt_id][
            -1:
        ]
        return {
            Holder(*holder) for blob in self._view.read(notes) for holder in json.loads(blob.data)
        }

    def _held_in(self, head: Entry) -> Iterator[tuple[str, Holder]]:
        finished = {write.task for write in head.writes if write.channel not in NOT_OUTPUT}
        resumes = {write.task: write for write in head.writes if write.channel == RESUME}
        for write in head.writes:
            if write.channel != INTERRUPT or write.task in finished:
                continue
            taken = len(self._load(resumes[write.task])) if write.task in resumes else 0
            asked = self._load(write)
            for question in asked if isinstance(asked, list | tuple) else [asked]:
                yield question.id, Holder(*head.key, write.task, taken)

    def _load(self, write: Write[Any]) -> Any:
        return self._codec.load(self._view.read([write.value])[0])
