"""Named JSON values as the log's entries. Each save holds them all, and pays for what changed."""

import json
import secrets
import time
import uuid
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from typing import Any, NamedTuple, Self

from agentvisor.model.errors import InvalidError, NotFoundError
from agentvisor.storage import documents
from agentvisor.storage.format.records import ROOT, Blob, Checkpoint, Entry, Value
from agentvisor.storage.log.changes import SaveCheckpoint
from agentvisor.storage.log.snapshot import Snapshot
from agentvisor.storage.log.view import View
from agentvisor.storage.sizes import check_state_size

FORMAT = "agentvisor.checkpoint"
THREAD_STATE = "agentvisor/state"
"""The namespace of the Thread State API, which any thread may have beside its agent's."""

MAX_NAME_BYTES = 256

Edits = Mapping[str, Blob | Value | None]
"""What a save changes, by name. None removes."""


class NotJsonError(InvalidError, TypeError):
    """Also a `TypeError`, which is what `json` raises."""


class Saved(NamedTuple):
    """A namespace at one checkpoint. With no entry, nothing has been saved there yet."""

    view: View
    namespace: str
    entry: Entry | None

    @classmethod
    def at(cls, view: View, namespace: str = ROOT, checkpoint_id: str | None = None) -> Self:
        entry = view.get(namespace, checkpoint_id)
        if checkpoint_id and entry is None:
            raise NotFoundError(
                f"there is no checkpoint {checkpoint_id!r}: it is unknown, was pruned, or is past "
                "temporal.max_checkpoint_history"
            )
        if entry and entry.checkpoint.format != FORMAT:
            raise InvalidError(
                f"checkpoint {entry.checkpoint.id} was written by the LangGraph checkpointer: "
                "a thread holds a graph's checkpoints or another agent's saves, never both"
            )
        return cls(view, namespace, entry)

    @property
    def id(self) -> str | None:
        return self.entry.checkpoint.id if self.entry else None

    @property
    def held(self) -> dict[str, Value]:
        return self.entry.values if self.entry else {}

    @property
    def latest_key(self) -> str:
        """The key that `checkpoint.save` was last given, or nothing."""
        return self.entry.checkpoint.body[1].decode() if self.entry else ""

    def get(self, name: str, default: Any = None) -> Any:
        return self.read([name]).get(name, default)

    def read(self, names: Iterable[str]) -> dict[str, Any]:
        found = {name: self.held[name] for name in names if name in self.held}
        blobs = self.view.read(list(found.values()))
        return {name: json.loads(blob.data) for name, blob in zip(found, blobs, strict=True)}

    def next(
        self,
        edits: Edits,
        max_bytes: int,
        *,
        metadata: Mapping[str, Any] | None = None,
        run: str | None = None,
        unfinished: bool | None = None,
        latest_key: str = "",
    ) -> SaveCheckpoint:
        """A child of this checkpoint. What is not given is carried over."""
        values = {name: v for name, v in {**self.held, **edits}.items() if v is not None}
        check_state_size(values, max_bytes)
        parent = self.entry.checkpoint if self.entry else None
        step = json.loads(parent.metadata)["step"] + 1 if parent else 0
        header = Checkpoint(
            self.namespace,
            _new_id(),
            self.id,
            FORMAT,
            body=("key", (latest_key or self.latest_key).encode()),
            metadata=documents.to_json({"source": "update", **(metadata or {}), "step": step}),
            run=run,
            unfinished=bool(parent and parent.unfinished) if unfinished is None else unfinished,
        )
        return SaveCheckpoint(header, values)


def encode(name: str, value: Any) -> Blob:
    try:
        text = json.dumps(value, separators=(",", ":"), ensure_ascii=False, allow_nan=False)
        if json.loads(text) != value:  # rare, and far cheaper than checking every key
            _check_keys(value)
    except (TypeError, ValueError, RecursionError) as error:
        raise NotJsonError(f"{name!r} cannot be saved, as it is not JSON: {error}") from None
    return Blob("json", text.encode(errors="surrogatepass"))


def encode_all(values: Mapping[str, Any]) -> dict[str, Blob]:
    return {name: encode(name, value) for name, value in values.items()}


def check_name(name: object) -> str:
    """Names that start with two underscores are the host's, and last for one turn."""
    if (
        not isinstance(name, str)
        or not name.isprintable()
        or not 0 < len(name.encode()) <= MAX_NAME_BYTES
        or name.startswith("__")
    ):
        raise InvalidError(
            f"a name must be printable text of 1 to {MAX_NAME_BYTES} bytes that does not start "
            f"with __, and {name!r:.80} is not"
        )
    return name


def is_on_a_graph(snapshot: Snapshot) -> bool:
    head = snapshot.heads.get(ROOT)
    return head is not None and head.checkpoint.format != FORMAT


def is_hosts(name: str) -> bool:
    return name.startswith("__")


def created_at(checkpoint_id: str) -> datetime:
    return datetime.fromtimestamp((uuid.UUID(checkpoint_id).int >> 80) / 1000, UTC)


def _new_id() -> str:
    """A version 7 UUID. Ids that follow the clock let a reader pass by most pages of history."""
    milliseconds = time.time_ns() // 10**6
    return str(uuid.UUID(int=milliseconds << 80 | 0x7000_8 << 60 | secrets.randbits(48)))


def _check_keys(value: Any) -> None:
    """Refuse keys that are not text, which `json` would silently convert."""
    if isinstance(value, dict):
        if odd := [key for key in value if not isinstance(key, str)]:
            raise TypeError(f"the key {odd[0]!r} is not a string")
        value = list(value.values())
    for item in value if isinstance(value, list | tuple) else ():
        _check_keys(item)
