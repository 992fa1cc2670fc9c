"""The documents of a run that take more than one key to find."""

import secrets
from contextlib import suppress
from datetime import datetime

from agentvisor.model.errors import DamageError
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


def _progress(record: RunRecord) -> tuple[bool, bool, bool, datetime]:
    return record.deleted, record.rolled_back, record.status.has_ended, record.updated_at


def read_failure(store: BlobStore, record: RunRecord) -> Failure:
    """Why a run ended in an error or timed out."""
    if not record.attempts:
        return Failure(error="not_started", message=record.reason or "")
    last = record.attempts[-1]
    key = keys.run_failure(record.run_id, last.number)
    stored = documents.read(store, key, Failure) if last.kind.may_leave_failure else None
    return stored or Failure(error=last.kind.value, message=record.reason or last.reason)
