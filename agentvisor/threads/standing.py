"""Where a thread stands between runs, without a guest whenever its last run's result will do."""

from typing import Any, NamedTuple

from agentvisor.model.errors import InvalidError
from agentvisor.model.runs import Standing
from agentvisor.storage import documents, keys
from agentvisor.storage.segment import segment_key
from agentvisor.threads.agents import Agents
from agentvisor.threads.results import read_values
from agentvisor.threads.thread import Thread


class Located(NamedTuple):
    standing: Standing
    position: int
    """The log position at which the standing holds."""


def locate(thread: Thread, agents: Agents, agent: str | None = None) -> Located:
    summary = thread.summary
    if _stands_at(thread, summary.settled_position or 0):
        if summary.last_run is None:
            return Located(Standing(), 0)
        key = keys.run_result(summary.last_run, summary.attempt_count)
        if standing := documents.read(thread.store, key, Standing):
            return Located(standing, summary.pointer.position)
    # The last attempt left no result, or someone else has written since.
    answer = agents.query(thread, "standing", {}, agent)
    return Located(Standing.model_validate(answer.value), answer.position)


def values_of(thread: Thread, standing: Standing) -> Any:
    if standing.values_id is None:
        return standing.values
    return read_values(thread.open_log(), standing.values_id)


def _stands_at(thread: Thread, position: int) -> bool:
    return (
        thread.summary.pointer.position == position
        and thread.store.get(segment_key(position + 1), range(1)) is None
    )


def standing_to_show(thread: Thread, agents: Agents) -> Standing:
    """A thread can be looked at even when its agent is unknown, or no longer imports."""
    try:
        return locate(thread, agents).standing
    except InvalidError:
        return Standing()


def is_empty(thread: Thread) -> bool:
    """Nothing has ever been committed."""
    return _stands_at(thread, 0)
