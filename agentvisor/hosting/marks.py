"""Attempts begin and end in the log, and these marks fence out every other attempt."""

import secrets
from collections.abc import Callable
from datetime import UTC, datetime

from agentvisor.model.attempts import Ending, Kind, Ticket
from agentvisor.model.classify import Evidence, classify
from agentvisor.model.errors import ConflictError
from agentvisor.storage.format.records import Begin, End
from agentvisor.storage.log.changes import Change, DropCheckpoints, TrimWrites
from agentvisor.storage.log.log import Log
from agentvisor.storage.log.snapshot import AttemptMark
from agentvisor.storage.log.view import View


def begin(log: Log, ticket: Ticket) -> bool:
    """Commit `begin`. False for a duplicate or late delivery, and when the thread has moved."""
    while not has_reached(log, ticket) and not has_moved(log, ticket):
        mark = Begin(
            ticket.number, ticket.run_id, datetime.now(UTC).timestamp(), secrets.token_bytes(8)
        )
        if try_to_commit(log, ticket.number, mark):
            return True
    return False


def end(log: Log, ticket: Ticket, decide: Callable[[AttemptMark | None], Ending]) -> AttemptMark:
    """Commit the ending that `decide` makes of the attempt's `begin`, unless one is there.

    Returns the log's mark, which belongs to a later attempt if this one is long over.
    """
    while True:
        mark = log.snapshot.attempt if has_reached(log, ticket) else None
        if mark and has_ended(log, ticket):
            return mark
        ending = (
            ending_of(Evidence(reported=Kind.CONFLICT)) if has_moved(log, ticket) else decide(mark)
        )
        if mark and log.snapshot.count >= mark.first_order:
            ending = ending.evolve(progressed=True)
        if mark:
            ending = ending.evolve(used_answers=mark.used_answers)
        try_to_commit(
            log, ticket.number, End(ticket.number, ticket.run_id, ending.model_dump_json())
        )


def end_abandoned(log: Log, last_settled: int) -> None:
    """Commit the `end` that settling could not, because the log was damaged at the time."""
    while (mark := log.snapshot.attempt) and mark.is_open and mark.number <= last_settled:
        ending = ending_of(Evidence(reported=Kind.DAMAGE), mark)
        try_to_commit(log, mark.number, End(mark.number, mark.run, ending.model_dump_json()))


def undoing(view: View, run_id: str, *, keeps_writes: bool = False) -> list[Change]:
    """Drop a run's checkpoints, and the writes that it added to earlier ones.

    An answer applies only once, so the rollback of one keeps those writes.
    """
    made, mark = view.saved_by({run_id}), view.snapshot.attempt
    changes: list[Change] = [DropCheckpoints(made)] if made else []
    if mark and mark.run == run_id and not keeps_writes:
        for key, count in mark.base_writes:
            if (entry := view.stored(key)) and len(entry.writes) > count:
                changes.append(TrimWrites(key, count))
    return changes


def check_head(log: Log, expected: str | None) -> None:
    """`expected` may be the latest checkpoint of the agent, or of a subgraph that is under way."""
    if expected and all(head.checkpoint.id != expected for head in log.snapshot.heads.values()):
        raise ConflictError(
            f"the thread has moved: its latest checkpoint is {log.snapshot.head_id}, not {expected}"
        )


def has_moved(log: Log, ticket: Ticket) -> bool:
    """Another writer has committed since the answer was bound, or since the run's last `end`."""
    return not has_reached(log, ticket) and ticket.expected_position not in (None, log.position)


def ending_of(evidence: Evidence, mark: AttemptMark | None = None) -> Ending:
    kind, reason = classify(evidence)
    started_at = datetime.fromtimestamp(mark.began_at, UTC) if mark and mark.began_at else None
    return Ending(
        kind=kind,
        reason=reason,
        started_at=started_at,
        ended_at=datetime.now(UTC),
        used_answers=mark.used_answers if mark else (),
        was_throttled=evidence.was_throttled,
    )


def has_reached(log: Log, ticket: Ticket) -> bool:
    return log.snapshot.attempt is not None and log.snapshot.attempt.number >= ticket.number


def has_ended(log: Log, ticket: Ticket) -> bool:
    mark = log.snapshot.attempt
    if mark is None or mark.number < ticket.number:
        return False
    return mark.number > ticket.number or not mark.is_open


def try_to_commit(log: Log, attempt: int, mark: Begin | End) -> bool:
    position = log.position
    try:
        log.commit([mark], at=position, attempt=attempt)
    except ConflictError:
        log.refresh(pointer_too=True)
        if log.position == position:
            raise
        return False
    return True
