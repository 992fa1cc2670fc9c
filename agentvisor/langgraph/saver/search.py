"""Listing a thread's checkpoints, last commit first."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import CheckpointTuple

from agentvisor.hosting.session import Session
from agentvisor.langgraph.saver.address import configurable
from agentvisor.langgraph.saver.codec import FORMAT, Codec
from agentvisor.model.guest_calls import matches
from agentvisor.storage.format.records import ROOT, Entry
from agentvisor.storage.log.view import View


class Search(NamedTuple):
    namespace: str | None
    checkpoint_id: str | None
    metadata: dict[str, Any] | None
    before_id: str | None

    @classmethod
    def of(
        cls,
        config: RunnableConfig | None,
        metadata: dict[str, Any] | None,
        before: RunnableConfig | None,
    ) -> "Search":
        given, before_id = configurable(config), configurable(before).get("checkpoint_id")
        return cls(given.get("checkpoint_ns"), given.get("checkpoint_id"), metadata, before_id)

    def run(self, session: Session, codec: Codec) -> Iterator[CheckpointTuple]:
        log, namespace, only_id = session.log, self.namespace, self.checkpoint_id
        bound = log.read(self._bound)

        def decode(view: View, entry: Entry | None) -> CheckpointTuple | None:
            if entry and self._admits(entry, bound):
                return codec.decode(view, session.thread_id, entry)
            return None

        if only_id and namespace is not None:
            only = log.read(lambda view: decode(view, view.get(namespace, only_id)))
            return iter([only] if only else [])
        return filter(None, log.scan(namespace, decode, bound))

    def _bound(self, view: View) -> int | None:
        entry = view.stored((self.namespace or ROOT, self.before_id)) if self.before_id else None
        return entry.order if entry else None

    def _admits(self, entry: Entry, bound: int | None) -> bool:
        header = entry.checkpoint
        # Commit order decides, unless `before` is not in this namespace and only its id can.
        if bound is not None:
            is_before = entry.order < bound
        else:
            is_before = not self.before_id or header.id < self.before_id
        return (
            is_before
            and header.format == FORMAT
            and (not self.checkpoint_id or header.id == self.checkpoint_id)
            and matches(header.metadata, self.metadata)
        )
