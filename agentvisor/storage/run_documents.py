"""The documents of a run that take more than one key to find."""

import secrets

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


def read_failure(store: BlobStore, record: RunRecord) -> Failure:
    """Why a run ended in an error or timed out."""
    if not record.attempts:
        return Failure(error="not_started", message=record.reason or "")
    last = record.attempts[-1]
    key = keys.run_failure(record.run_id, last.number)
    stored = documents.read(store, key, Failure) if last.kind.may_leave_failure else None
    return stored or Failure(error=last.kind.value, message=record.reason or last.reason)
