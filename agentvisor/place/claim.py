"""A folder or a bucket is a stack's or a checkpointer's, and never both.

A stack has its pointers in Temporal, so each would take the other's threads for garbage or damage.
"""

import os
import secrets
from pathlib import Path
from typing import TYPE_CHECKING, cast
from urllib.parse import quote

from agentvisor.model.base import Frozen
from agentvisor.model.errors import AgentVisorError, ConfigError
from agentvisor.storage import documents, keys
from agentvisor.storage.blobs import BlobStore, open_store

if TYPE_CHECKING:
    from agentvisor.storage.blobs.s3 import S3Store

_SIGNS_OF_A_STACK = (keys.THREADS, keys.CRONS, keys.ASSISTANTS)
_FILES_OF_A_STACK = (keys.SEARCH_KEY, keys.WORKER_LEASE, "temporal.db")


class Claim(Frozen):
    adopted_by: str | None = None
    """The storage of the stack that its threads have moved to."""

    def check_open(self, store: BlobStore) -> None:
        if self.adopted_by:
            raise ConfigError(
                f"the threads of {store.url} have moved to the stack at {self.adopted_by}: use "
                "AgentVisorCheckpointer() with that stack's settings, or name a new place"
            )


def url_of(place: str | os.PathLike[str]) -> str:
    """A relative path is fixed now, so that a later change of directory does not move it."""
    text = os.fspath(place)
    if text.startswith(("s3://", "file://")):
        return text
    if "://" in text or text in ("", ":memory:"):
        raise ConfigError(f"a place is a folder or s3://bucket/prefix, and not {text!r}")
    if (path := Path(text).expanduser().absolute()).is_file():
        raise ConfigError(
            f"a place is a folder, and {text} is a file. To bring in SqliteSaver's, run "
            f"`agentvisor import {text} --place FOLDER`"
        )
    return f"file://{quote(str(path))}"


def open_place(url: str, *, claiming: bool) -> BlobStore:
    """`claiming` is for a writer, which makes the place if it is new."""
    store = open_store(url)
    claim = documents.read(store, keys.PLACE, Claim)
    if claim is None and not claiming:
        raise ConfigError(f"no checkpointer has used {store.url}. For a stack, leave out --place")
    if claim is None:
        _claim(store)
    elif claiming:
        claim.check_open(store)
    return store


def claim_of(store: BlobStore) -> Claim:
    return documents.read(store, keys.PLACE, Claim) or Claim()


def refuse_place(store: BlobStore) -> None:
    """For a stack, about its own storage."""
    if store.get(keys.PLACE) is not None:
        raise ConfigError(
            f"{store.url} belongs to a checkpointer with no server. Give the stack a storage.url "
            "of its own, and bring the threads over with `agentvisor adopt`"
        )


def _claim(store: BlobStore) -> None:
    is_used = any(next(store.list(prefix, page=1), None) for prefix in _SIGNS_OF_A_STACK)
    is_used = is_used or any(store.get(key, range(1)) is not None for key in _FILES_OF_A_STACK)
    if is_used and store.get(keys.PLACE) is None:  # a rival may have claimed it meanwhile
        raise ConfigError(
            f"{store.url} belongs to a stack. To use its threads, call AgentVisorCheckpointer() "
            "with no place, under the stack's settings. Or name another place"
        )
    try:
        honours = _honours_conditions(store)
    except AgentVisorError as error:
        raise ConfigError(f"{store.url} cannot be written to: {error}") from error
    if not honours:
        raise ConfigError(
            f"the server of {store.url} ignores conditional writes (If-None-Match and If-Match), "
            "without which two writers would overwrite each other"
        )
    store.create(keys.PLACE, documents.encode(Claim()))


def _honours_conditions(store: BlobStore) -> bool:
    key = f"probe-{secrets.token_hex(8)}"
    store.create(key, b"first")
    try:
        if store.create(key, b"second"):
            return False
        return not store.url.startswith("s3://") or cast("S3Store", store).honours_if_match(key)
    finally:
        store.delete([key])
