"""What a writer can ask a log to commit."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from agentvisor.storage.format.records import Blob, Checkpoint, Key, Mark, Value, Write


class SaveCheckpoint(NamedTuple):
    checkpoint: Checkpoint
    values: Mapping[str, Blob | Value]
    """A `Value` is one that the thread already holds, carried over unchanged."""
    parent_required: bool = True


class SaveWrites(NamedTuple):
    key: Key
    writes: Sequence[Write[Blob]]


class DropCheckpoints(NamedTuple):
    """Hide these, and the namespaces that they own. The next full fold removes their bytes."""

    keys: frozenset[Key]


class TrimWrites(NamedTuple):
    """Forget all but the first `kept` writes that a checkpoint was given."""

    key: Key
    kept: int


Change = SaveCheckpoint | SaveWrites | DropCheckpoints | TrimWrites | Mark
