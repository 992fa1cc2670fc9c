"""Reading `SqliteSaver`'s file."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import msgspec

from agentvisor.langgraph.transfer.source import MSGPACK, SourceCheckpoint
from agentvisor.model.errors import DamageError, InvalidError
from agentvisor.storage.format.records import Blob, Key, Write

_AT = "thread_id = ? AND checkpoint_ns = ? AND checkpoint_id = ?"
_fields = msgspec.msgpack.Decoder(dict[str, msgspec.Raw])


def path_of(location: str) -> Path:
    name = location.removeprefix("sqlite:///")
    if "://" in name:
        scheme = name.partition("://")[0]
        raise InvalidError(f"a {scheme}:// URL names neither a SQLite file nor a Postgres database")
    return Path(name)


@contextmanager
def connect(path: Path, mode: str) -> Iterator[sqlite3.Connection]:
    try:
        uri = f"{path.resolve().as_uri()}?mode={mode}"
        with closing(sqlite3.connect(uri, uri=True)) as database:
            yield database
    except sqlite3.Error as error:
        raise InvalidError(f"{path} cannot be used as SqliteSaver's file: {error}") from error


class SqliteSource:
    def __init__(self, path: Path) -> None:
        self._path = path

    def thread_ids(self) -> list[str]:
        with connect(self._path, "ro") as database:
            rows = database.execute("SELECT DISTINCT thread_id FROM checkpoints ORDER BY 1")
            return [thread_id for (thread_id,) in rows]

    @contextmanager
    def open(self, thread_id: str) -> Iterator["_Thread"]:
        with connect(self._path, "ro") as database:
            database.row_factory = sqlite3.Row
            database.execute("BEGIN")
            yield _Thread(database, thread_id)


class _Thread:
    def __init__(self, database: sqlite3.Connection, thread_id: str) -> None:
        self._database = database
        self._thread_id = thread_id
        rows = self._select(
            "checkpoint_ns, checkpoint_id, parent_checkpoint_id FROM checkpoints "
            "WHERE thread_id = ?"
        )
        self.parents: dict[Key, str | None] = {(ns, id_): parent for ns, id_, parent in rows}

    def read(self, key: Key) -> SourceCheckpoint:
        [row] = self._select(f"type, checkpoint, metadata FROM checkpoints WHERE {_AT}", *key)
        if row["type"] != MSGPACK:
            raise InvalidError(
                f"checkpoint {key[1]} is saved as {row['type']}, and only {MSGPACK} can be taken "
                "apart without the agent's own serializer"
            )
        try:
            fields = _fields.decode(row["checkpoint"])
            values = _fields.decode(fields.pop("channel_values"))
            skeleton = {k: msgspec.msgpack.decode(v) for k, v in fields.items() if k != "id"}
            metadata = json.loads(row["metadata"] or "{}")
        except (msgspec.DecodeError, KeyError, ValueError) as error:
            raise DamageError(f"the source's checkpoint {key[1]} is corrupt: {error}") from error
        blobs = {channel: Blob(MSGPACK, bytes(value)) for channel, value in values.items()}
        rows = map(dict, self._select(f"* FROM writes WHERE {_AT}", *key))
        return SourceCheckpoint(skeleton, metadata, blobs, list(map(_write, rows)))

    def _select(self, query: str, *arguments: str) -> list[sqlite3.Row]:
        return self._database.execute(f"SELECT {query}", (self._thread_id, *arguments)).fetchall()


def _write(row: dict[str, Any]) -> Write[Blob]:
    path = row.get("task_path", "")  # older files have none
    return Write(row["task_id"], row["idx"], row["channel"], path, Blob(row["type"], row["value"]))
