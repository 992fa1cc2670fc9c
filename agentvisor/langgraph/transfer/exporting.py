"""Exporting a thread to `SqliteSaver`'s file."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from agentvisor.langgraph.saver import transcripts
from agentvisor.langgraph.saver.codec import FORMAT, OWN_CHANNEL
from agentvisor.langgraph.transfer.source import MSGPACK
from agentvisor.langgraph.transfer.sqlite import connect
from agentvisor.model.errors import ConflictError, InvalidError, needs_extra
from agentvisor.storage.format.records import ROOT, Blob, Entry
from agentvisor.storage.log.log import Logged
from agentvisor.storage.log.retain import Outline
from agentvisor.storage.log.view import View

with needs_extra("sqlite", "exporting to SQLite"):
    from langgraph.checkpoint.sqlite import SqliteSaver

_SAVE_CHECKPOINT = """INSERT OR REPLACE INTO checkpoints
    (thread_id, checkpoint_ns, checkpoint_id, parent_checkpoint_id, type, checkpoint, metadata)
    VALUES (?, ?, ?, ?, ?, ?, ?)"""
_SAVE_WRITE = """INSERT OR REPLACE INTO writes
    (thread_id, checkpoint_ns, checkpoint_id, task_id, task_path, idx, channel, type, value)
    VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)"""
_HEAD = "SELECT max(checkpoint_id) FROM checkpoints WHERE thread_id = ? AND checkpoint_ns = ''"


@contextmanager
def open_target(path: Path) -> Iterator[sqlite3.Connection]:
    with connect(path, "rwc") as database:
        SqliteSaver(database).setup()
        yield database


def export_thread(thread: Logged, database: sqlite3.Connection) -> int:
    """In one transaction. Returns how many checkpoints were written."""

    def export(view: View) -> int:
        # Besides what the thread shows, these are the ancestors that its delta channels need.
        kept = Outline(view.snapshot, view.limits, view.all_stored()).keys_to_keep()
        entries = (e for e in view.all_stored() if e.key in kept and e.checkpoint.format == FORMAT)
        count = 0
        with database:
            for entry in entries:
                _write(database, thread.id, view, entry)
                count += 1
            head = view.head(ROOT)
            (largest,) = database.execute(_HEAD, (thread.id,)).fetchone()
            if count and head and largest != head.checkpoint.id:
                raise ConflictError(
                    f"SqliteSaver takes the largest id for the head, so it would resume from "
                    f"{largest} and not from {head.checkpoint.id}"
                )
        return count

    return thread.open_log().read(export)


def _write(database: sqlite3.Connection, thread_id: str, view: View, entry: Entry) -> None:
    header, at = entry.checkpoint, (thread_id, *entry.key)
    values, written = view.read_entry(entry)
    skeleton = msgspec.msgpack.decode(_as_msgpack("the checkpoint", Blob(*header.body)))
    seen = skeleton["versions_seen"]
    skeleton["versions_seen"] = {node: _as_text(versions) for node, versions in seen.items()}
    skeleton["channel_versions"] = _as_text(skeleton["channel_versions"])
    channels = {name: _as_msgpack(f"channel {name!r}", blob) for name, blob in values.items()}
    whole = msgspec.msgpack.encode({**skeleton, "id": header.id, "channel_values": channels})
    metadata = json.dumps(json.loads(header.metadata)).encode()
    database.execute(_SAVE_CHECKPOINT, (*at, header.parent, MSGPACK, whole, metadata))
    database.executemany(
        _SAVE_WRITE,
        (
            (*at, write.task, write.path, write.index, write.channel, *blob)
            for write, blob in zip(entry.writes, written, strict=True)
            if write.channel != OWN_CHANNEL
        ),
    )


def _as_text(versions: dict[str, int | str]) -> dict[str, str]:
    """SqliteSaver's next version will be text, and LangGraph compares it with these."""
    return {name: v if isinstance(v, str) else f"{v:032}.0" for name, v in versions.items()}


def _as_msgpack(name: str, blob: Blob) -> msgspec.Raw:
    """SqliteSaver holds a checkpoint as one document, so each value must fit inside it."""
    if blob.encoding == MSGPACK:
        return msgspec.Raw(blob.data)
    if blob.encoding in ("null", "bytes", "bytearray"):
        return msgspec.Raw(msgspec.msgpack.encode(None if blob.encoding == "null" else blob.data))
    kind = "a transcript" if transcripts.is_transcript(blob.encoding) else blob.encoding
    raise InvalidError(f"{name} is saved as {kind}, which cannot go into SqliteSaver's {MSGPACK}")
