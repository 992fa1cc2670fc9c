"""Ending a log for good, so that every writer gets a conflict."""

import sys
from collections.abc import Callable
from contextlib import suppress

from agentvisor.model.errors import ConflictError, DamageError
from agentvisor.storage.blobs import BlobStore
from agentvisor.storage.blobs.folder import DiskFullError
from agentvisor.storage.format.records import Tombstone
from agentvisor.storage.log.log import DeletedError, Log
from agentvisor.storage.log.segment import SEGMENTS, segment_key, segment_number


def end_log(open_log: Callable[[], Log], store: BlobStore, known_position: int) -> None:
    with suppress(DeletedError):
        try:
            _commit_tombstone(open_log())
        except (DamageError, DiskFullError):  # an empty object takes no room
            _take_next_number(store, known_position)


def _commit_tombstone(log: Log) -> None:
    while True:
        try:
            log.commit([Tombstone()], at=log.position, attempt=sys.maxsize)
            return
        except ConflictError:
            log.refresh(pointer_too=True)


def _take_next_number(store: BlobStore, known_position: int) -> None:
    """Fence the writers of a damaged log, to which no tombstone can be committed."""
    number = max([known_position, *(segment_number(each.key) for each in store.list(SEGMENTS))]) + 1
    while not store.create(segment_key(number), b""):
        number += 1
