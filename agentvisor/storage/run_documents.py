"""The documents of a run that take more than one key to find."""

import secrets
from contextlib import suppress
from datetime import datetime

from agentvisor.model.attempts import Ending, Ticket
from agentvisor.model.errors import AgentVisorError, DamageError
from agentvisor.model.runs import Failure, RunRecord, RunRequest
from agentvisor.storage import documents, keys
from agentvisor.storage.blobs import BlobStore


def read_request(store: BlobStore, run_id: str) -> RunRequest | None:
    key = keys.run_request(run_id)
    if request := documents.read(store, key, RunRequest):
        return request
    spares = (documents.read(store, info.key, RunRequest) for info in store.list(key))
    return next(filter(None, spares), None)


def require_request(store: BlobStore, run_id: str) -> RunRequest:
    return read_request(store, run_id) or documents.require(
        store, keys.run_request(run_id), RunRequest
    )


def write_spare(store: BlobStore, request: RunRequest) -> None:
    """For a refused request that is sent again: a collector may be about to delete the first."""
    documents.write(store, f"{keys.run_request(request.run_id)}-{secrets.token_hex(4)}", request)


def write_record(store: BlobStore, record: RunRecord) -> None:
    """Unless a later one is there: a worker that was given up for lost may write at any time."""
    key, data = keys.run_record(record.run_id), documents.encode(record)
    while not store.create(key, data):
        if (stored := store.get(key)) is None:
            continue
        with suppress(DamageError):
            if _progress(documents.decode(stored, key, RunRecord)) >= _progress(record):
                return
        if store.swap(key, stored, data):
            return


def write_early_record(store: BlobStore, ticket: Ticket, ending: Ending) -> bool:
    """Beside the commit of `ending`. False if it is left to the workflow, which it never undoes."""
    if ticket.run_number is not None:
        data = documents.encode(RunRecord.early(ticket, ending))
        with suppress(AgentVisorError):
            return store.create(keys.run_record(ticket.run_id), data)
    return False


def _progress(record: RunRecord) -> tuple[bool, bool, bool, bool, datetime]:
    is_sure, has_ended = not record.is_early, record.status.has_ended
    return record.deleted, is_sure, record.rolled_back, has_ended, record.updated_at


def read_failure(store: BlobStore, record: RunRecord) -> Failure:
    """Why a run ended in an error or timed out."""
    if not record.attempts:
        return Failure(error="not_started", message=record.reason or "")
    last = record.attempts[-1]
    key = keys.run_failure(record.run_id, last.number)
    stored = documents.read(store, key, Failure) if last.kind.may_leave_failure else None
    return stored or Failure(error=last.kind.value, message=record.reason or last.reason)
