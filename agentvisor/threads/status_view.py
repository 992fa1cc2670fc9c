"""Where a thread stands between runs, without a guest whenever its last run's result will do."""

from typing import Any, NamedTuple

from agentvisor.model.base import Frozen
from agentvisor.model.errors import InvalidError
from agentvisor.model.runs import Standing
from agentvisor.storage import documents, keys
from agentvisor.storage.log.segment import segment_key
from agentvisor.storage.results import read_values
from agentvisor.threads.agents import Agents
from agentvisor.threads.thread import Thread

_MAX_NOTED_BYTES = 8 * 1024


class Located(NamedTuple):
    standing: Standing
    position: int
    """The log position at which the standing holds."""


class Note(Frozen):
    """What a guest last said, so that lists do not ask again while the log stands there."""

    position: int
    standing: Standing
    has_values: bool


def locate(thread: Thread, agents: Agents, agent: str | None = None) -> Located:
    return _from_result(thread) or _from_guest(thread, agents, agent)


def _from_result(thread: Thread) -> Located | None:
    """None if the last attempt left no result, or someone else has written since."""
    summary = thread.summary
    if _stands_at(thread, summary.settled_position or 0):
        if summary.last_run is None:
            return Located(Standing(), 0)
        key = keys.run_result(summary.last_run, summary.attempt_count)
        if standing := documents.read(thread.store, key, Standing):
            return Located(standing, summary.pointer.position)
    return None


def _from_guest(thread: Thread, agents: Agents, agent: str | None = None) -> Located:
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


def standing_to_show(thread: Thread, agents: Agents, *, with_values: bool = True) -> Standing:
    """A thread can be looked at even when its agent is unknown, or no longer imports."""
    if located := _from_result(thread):
        return located.standing
    note = documents.read(thread.store, keys.STANDING, Note)
    is_noted = note is not None and _stands_at(thread, note.position)
    if note and is_noted and (note.has_values or not with_values):
        return note.standing
    try:
        standing, position = _from_guest(thread, agents)
    except InvalidError:
        return Standing()
    if not is_noted and thread.summary.active_run is None:
        is_small = len(documents.to_json(standing.values)) <= _MAX_NOTED_BYTES
        noted = standing if is_small else standing.evolve(values=None)
        note = Note(position=position, standing=noted, has_values=is_small)
        documents.write(thread.store, keys.STANDING, note)
    return standing


def is_empty(thread: Thread) -> bool:
    """Nothing has ever been committed."""
    return _stands_at(thread, 0)
