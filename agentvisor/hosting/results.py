"""An attempt's last commit: its last step, its result and its `end`, all in one segment."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial

from agentvisor.hosting.host import Host, Outcome
from agentvisor.model.attempts import Ending, Ticket
from agentvisor.model.errors import AgentVisorError, ConflictError
from agentvisor.storage import documents, keys
from agentvisor.storage.blobs import beside
from agentvisor.storage.format.records import End
from agentvisor.storage.log.changes import SaveCheckpoint
from agentvisor.storage.results import MAX_NOTED_BYTES, Note, result_change
from agentvisor.storage.run_documents import write_early_record
from agentvisor.storage.sizes import size_of


def commit_result(host: Host, ticket: Ticket, outcome: Outcome, ending: Ending | None) -> bool:
    """True if the run's record is stored too. With no `ending`, the supervisor commits `end`."""
    log, writer, result = host.session.log, host.session.writer, outcome.status_view
    assert result is not None
    change = log.read(lambda view: result_change(view, ticket.run_id, ticket.number, result))
    if ending is None:
        host.commit(change)
        return False
    is_recorded = False

    def write_note(position: int) -> None:
        with suppress(AgentVisorError):  # readers then go to the log
            documents.write(log.store, keys.STATUS_VIEW, _note(position, ticket, outcome, change))

    @contextmanager
    def noting_and_recording() -> Iterator[None]:
        nonlocal is_recorded
        write_record = partial(write_early_record, log.store, ticket, ending)
        with beside(partial(write_note, log.position + 1)), beside(write_record) as recorded:
            yield
        is_recorded = recorded.result()

    writer.around_commit = noting_and_recording
    host.commit(change, End(ticket.number, ticket.run_id, ending.model_dump_json()))
    host.own_cursor.failure = ConflictError("the run has ended")  # for threads that it left behind
    return is_recorded


def _note(position: int, ticket: Ticket, outcome: Outcome, change: SaveCheckpoint) -> Note:
    result, state = outcome.status_view, outcome.state
    assert result is not None
    if state and state["values"] is result.values:
        state = {name: part for name, part in state.items() if name != "values"}
    note = Note(
        position=position,
        standing=result.evolve(values_id=change.checkpoint.id),
        has_values=True,
        attempt=ticket.number,
        state=state,
    )
    return note.lighter() if sum(map(size_of, change.values.values())) > MAX_NOTED_BYTES else note
