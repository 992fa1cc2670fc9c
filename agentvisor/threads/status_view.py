"""Where a thread stands between runs, without a guest whenever its last run's result will do."""

from typing import Any, NamedTuple

from agentvisor.model.base import Frozen
from agentvisor.model.errors import InvalidError
from agentvisor.model.runs import StatusView
from agentvisor.storage import documents, keys
from agentvisor.storage.log.segment import segment_key
from agentvisor.storage.results import read_values
from agentvisor.threads.agents import Agents
from agentvisor.threads.thread import Thread

_MAX_NOTED_BYTES = 8 * 1024


class Located(NamedTuple):
    status_view: StatusView
    position: int
    """The log position at which the view holds."""


class Note(Frozen):
    """A guest's last answer, cached so that lists need no guest until the log moves."""

    position: int
    standing: StatusView
    """The view, under the name that format version 1 stores it by."""
    has_values: bool


def locate(thread: Thread, agents: Agents, agent: str | None = None) -> Located:
    return _from_result(thread) or _from_guest(thread, agents, agent)


def _from_result(thread: Thread) -> Located | None:
    """None if the last attempt left no result, or someone else has written since."""
    summary = thread.summary
    if _stands_at(thread, summary.settled_position or 0):
        if summary.last_run is None:
            return Located(StatusView(), 0)
        key = keys.run_result(summary.last_run, summary.attempt_count)
        if status_view := documents.read(thread.store, key, StatusView):
            return Located(status_view, summary.pointer.position)
    return None


def _from_guest(thread: Thread, agents: Agents, agent: str | None = None) -> Located:
    answer = agents.query(thread, "standing", {}, agent)
    return Located(StatusView.model_validate(answer.value), answer.position)


def values_of(thread: Thread, status_view: StatusView) -> Any:
    if status_view.values_id is None:
        return status_view.values
    return read_values(thread.open_log(), status_view.values_id)


def _stands_at(thread: Thread, position: int) -> bool:
    return (
        thread.summary.pointer.position == position
        and thread.store.get(segment_key(position + 1), range(1)) is None
    )


def status_view_to_show(thread: Thread, agents: Agents, *, with_values: bool = True) -> StatusView:
    """A thread can be looked at even when its agent is unknown, or no longer imports."""
    if located := _from_result(thread):
        return located.status_view
    note = documents.read(thread.store, keys.STATUS_VIEW, Note)
    is_noted = note is not None and _stands_at(thread, note.position)
    if note and is_noted and (note.has_values or not with_values):
        return note.standing
    try:
        status_view, position = _from_guest(thread, agents)
    except InvalidError:
        return StatusView()
    if not is_noted and thread.summary.active_run is None:
        is_small = len(documents.to_json(status_view.values)) <= _MAX_NOTED_BYTES
        noted = status_view if is_small else status_view.evolve(values=None)
        note = Note(position=position, standing=noted, has_values=is_small)
        documents.write(thread.store, keys.STATUS_VIEW, note)
    return status_view


def is_empty(thread: Thread) -> bool:
    """Nothing has ever been committed."""
    return _stands_at(thread, 0)
