"""Where a thread stands between runs, without a guest whenever its last run's result will do."""

from contextlib import suppress
from typing import Any, NamedTuple

from agentvisor.model.errors import DamageError, InvalidError
from agentvisor.model.runs import StatusView
from agentvisor.storage import documents, keys
from agentvisor.storage.blobs import beside
from agentvisor.storage.log.segment import segment_key
from agentvisor.storage.results import (
    MAX_NOTED_BYTES,
    Note,
    find_result,
    questions_at_head,
    read_values,
)
from agentvisor.threads.agents import Agents, UnknownAgentError
from agentvisor.threads.thread import Thread


class Located(NamedTuple):
    status_view: StatusView
    position: int
    """The log position at which the view holds."""


def locate(thread: Thread, agents: Agents, agent: str | None = None) -> Located:
    try:
        return _from_result(thread) or _from_guest(thread, agents, agent)
    except UnknownAgentError:
        return _from_log(thread)


def read_ahead(thread: Thread, *also: str) -> None:
    """Fetch what `locate` will need, and these other objects, in one round."""
    thread.fetch(keys.STATUS_VIEW, _next_segment(thread), *also)


def status_view_to_show(thread: Thread, agents: Agents, *, with_values: bool = True) -> StatusView:
    """A thread can be looked at even when its agent is unknown, or no longer imports."""
    note = _current_note(thread)
    if note and (note.has_values or not with_values):
        return note.standing
    if located := _from_result(thread):
        return located.status_view
    try:
        status_view, position = _from_guest(thread, agents)
    except UnknownAgentError:
        return _from_log(thread).status_view
    except InvalidError:
        return StatusView()
    if note is None and thread.summary.active_run is None:
        is_small = len(documents.to_json(status_view.values)) <= MAX_NOTED_BYTES
        noted = status_view if is_small else status_view.evolve(values=None)
        note = Note(position=position, standing=noted, has_values=is_small)
        documents.write(thread.store, keys.STATUS_VIEW, note)
    return status_view


def stored_state(thread: Thread, *, with_values: bool = True) -> dict[str, Any] | None:
    """The latest state as the last run left it. None if only a guest can tell."""
    pointer = thread.summary.pointer
    if with_values and thread.summary.last_run and pointer.position < pointer.layout.first_segment:
        # Only compaction leaves no tail, and its note leaves the values to the log.
        with suppress(DamageError), beside(lambda: thread.log):
            read_ahead(thread)
    note = _current_note(thread)
    if note is None or note.state is None:
        return None
    if "values" in note.state or not with_values:
        return note.state
    return {"values": values_of(thread, note.standing), **note.state}


def result_of(thread: Thread, run_id: str, attempt: int) -> StatusView | None:
    """For an attempt that is known to have ended with a result."""
    note = thread.document(keys.STATUS_VIEW, Note)
    if note and note.attempt == attempt:
        return note.standing
    return find_result(thread.log, thread.store, run_id, attempt)


def values_of(thread: Thread, status_view: StatusView) -> Any:
    if status_view.values is None and status_view.values_id:
        return read_values(thread.log, status_view.values_id)
    return status_view.values


def is_empty(thread: Thread) -> bool:
    """Nothing has ever been committed."""
    return thread.summary.pointer.position == 0 and not _has_moved(thread)


def _from_result(thread: Thread) -> Located | None:
    """None if the last attempt left no result, or someone else has written since."""
    summary, position = thread.summary, thread.summary.pointer.position
    if position != (summary.settled_position or 0):
        return None
    read_ahead(thread)
    if _has_moved(thread):
        return None
    if summary.last_run is None:
        return Located(StatusView(), 0)
    if summary.result_attempt:
        result = result_of(thread, summary.last_run, summary.result_attempt)
    else:  # format version 1 kept it in a document
        key = keys.run_result(summary.last_run, summary.attempt_count)
        result = documents.read(thread.store, key, StatusView)
    return Located(result, position) if result else None


def _from_guest(thread: Thread, agents: Agents, agent: str | None = None) -> Located:
    answer = agents.query(thread, "standing", {}, agent)
    return Located(StatusView.model_validate(answer.value), answer.position)


def _from_log(thread: Thread) -> Located:
    return Located(StatusView(questions=thread.log.read(questions_at_head)), thread.log.position)


def _current_note(thread: Thread) -> Note | None:
    read_ahead(thread)
    summary, note = thread.summary, thread.document(keys.STATUS_VIEW, Note)
    if note is None or note.position != summary.pointer.position or _has_moved(thread):
        return None
    return note if note.attempt in (None, summary.result_attempt) else None


def _has_moved(thread: Thread) -> bool:
    return thread.fetch(_next_segment(thread)) != [None]


def _next_segment(thread: Thread) -> str:
    return segment_key(thread.summary.pointer.position + 1)
