"""What an import reads, whichever database holds it."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple, Protocol

from agentvisor.storage.format.records import Blob, Key, Write

MSGPACK = "msgpack"


class SourceCheckpoint(NamedTuple):
    """One checkpoint, with its pending writes."""

    skeleton: dict[str, Any]
    """All of it but the id and the channels' values."""
    metadata: dict[str, Any]
    values: Mapping[str, Blob]
    writes: Sequence[Write[Blob]]


class SavedThread(Protocol):
    parents: dict[Key, str | None]
    """Every checkpoint, with its parent's id."""

    def read(self, key: Key) -> SourceCheckpoint: ...


class SaverSource(Protocol):
    def thread_ids(self) -> list[str]: ...

    def open(self, thread_id: str) -> AbstractContextManager[SavedThread]:
        """The thread as it stands now, whatever is written to it meanwhile."""
