"""Seeing, in what a graph saves, which of a run's answers its nodes have used."""

from collections.abc import Mapping, Sequence

from langgraph.checkpoint.serde.types import ERROR, RESUME

from agentvisor.hosting.host import Attempt
from agentvisor.langgraph.hosted.pauses.questions import NOT_OUTPUT, Holder
from agentvisor.langgraph.saver.codec import Codec
from agentvisor.storage.log.changes import Change, SaveCheckpoint, SaveWrites


class Answering:
    """Amends each commit, so that an answer is marked as used in the segment that makes it so."""

    def __init__(self, attempt: Attempt, codec: Codec, holders: Mapping[str, set[Holder]]) -> None:
        self._attempt = attempt
        self._codec = codec
        self._waiting = dict(holders)

    def amend(self, changes: Sequence[Change]) -> list[Change]:
        changes = [_without_failed_answers(change) for change in changes]
        used = []
        for name, holders in list(self._waiting.items()):
            verdicts = {self._verdict(change, holders) for change in changes} - {None}
            is_settled = verdicts and self._waiting.pop(name, set())
            if is_settled and False not in verdicts:
                used.append(name)
        return [*changes, self._attempt.having_used(used)] if used else changes

    def _verdict(self, change: Change, holders: set[Holder]) -> bool | None:
        """Whether the answer was used, or None if this change leaves its question as it is."""
        if isinstance(change, SaveCheckpoint):
            # A step can be saved without its writes, as under `durability="exit"`.
            return any(h.namespace == change.checkpoint.namespace for h in holders) or None
        if not isinstance(change, SaveWrites):
            return None
        for holder in holders:
            if (holder.namespace, holder.checkpoint_id) != change.key:
                continue
            writes = [write for write in change.writes if write.task == holder.task]
            resumes = (self._codec.load(w.value) for w in writes if w.channel == RESUME)
            if any(len(taken) > holder.answers_taken for taken in resumes):
                return True
            if any(write.channel not in NOT_OUTPUT for write in writes):
                # The asker has ended without asking, unless this task only relayed its question.
                return any(len(h.namespace) >= len(holder.namespace) for h in holders - {holder})
        return None


def _without_failed_answers(change: Change) -> Change:
    """LangGraph keeps the answer of a node that raised, and then takes no other."""
    if isinstance(change, SaveWrites) and {w.channel for w in change.writes} == {ERROR, RESUME}:
        return change._replace(writes=[w for w in change.writes if w.channel == ERROR])
    return change
