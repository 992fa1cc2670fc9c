"""Reading `PostgresSaver`'s tables."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import msgspec
from langgraph.checkpoint.serde.types import TASKS

from agentvisor.langgraph.transfer.source import MSGPACK, SourceCheckpoint
from agentvisor.model.errors import InvalidError, UnavailableError, needs_extra
from agentvisor.storage.format.records import Blob, Key, Write

with needs_extra("postgres", "importing from Postgres"):
    import psycopg
    from psycopg.rows import DictRow, dict_row

_AT = "thread_id = %s AND checkpoint_ns = %s AND checkpoint_id = %s"
_CONNECT_SECONDS = 10


class PostgresSource:
    def __init__(self, url: str) -> None:
        self._url = url

    def thread_ids(self) -> list[str]:
        with self._connect() as database:
            rows = database.execute("SELECT DISTINCT thread_id FROM checkpoints ORDER BY 1")
            return [row["thread_id"] for row in rows]

    @contextmanager
    def open(self, thread_id: str) -> Iterator["_Thread"]:
        with self._connect() as database:
            yield _Thread(database, thread_id)

    @contextmanager
    def _connect(self) -> Iterator[psycopg.Connection[DictRow]]:
        try:
            with psycopg.connect(
                self._url, row_factory=dict_row, connect_timeout=_CONNECT_SECONDS
            ) as database:
                database.read_only = True
                database.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
                yield database
        except psycopg.OperationalError as error:
            raise UnavailableError(f"Postgres: {str(error).splitlines()[0]}") from error
        except psycopg.Error as error:
            # The client's own complaints quote the URL, password and all.
            cause = error.diag.message_primary or "the URL is malformed"
            raise InvalidError(f"PostgresSaver's tables cannot be read: {cause}") from None


class _Thread:
    def __init__(self, database: psycopg.Connection[DictRow], thread_id: str) -> None:
        self._database = database
        self._thread_id = thread_id
        self._last_blobs: dict[tuple[str, str, str], Blob | None] = {}
        rows = self._select(
            "checkpoint_ns, checkpoint_id, parent_checkpoint_id FROM checkpoints "
            "WHERE thread_id = %s"
        )
        self.parents: dict[Key, str | None] = {
            (row["checkpoint_ns"], row["checkpoint_id"]): row["parent_checkpoint_id"]
            for row in rows
        }

    def read(self, key: Key) -> SourceCheckpoint:
        [row] = self._select(f"checkpoint, metadata FROM checkpoints WHERE {_AT}", *key)
        skeleton = row["checkpoint"]
        del skeleton["id"]
        # Scalars are kept in the row. A blob of the same name takes a scalar's place.
        scalars = skeleton.pop("channel_values", None) or {}
        values = {name: Blob(MSGPACK, msgspec.msgpack.encode(v)) for name, v in scalars.items()}
        values |= self._blobs(key[0], skeleton["channel_versions"])
        if skeleton["v"] < 4 and (parent := self.parents[key]):
            sends = (w.value for w in self._writes((key[0], parent)) if w.channel == TASKS)
            skeleton["pending_sends"] = [msgspec.Raw(send.data) for send in sends]
        return SourceCheckpoint(skeleton, row["metadata"], values, self._writes(key))

    def _blobs(self, namespace: str, versions: dict[str, Any]) -> dict[str, Blob]:
        """Most channels stand still from one checkpoint to the next, and are not fetched again."""
        wanted = [(namespace, channel, str(version)) for channel, version in versions.items()]
        blobs = {name: self._last_blobs[name] for name in wanted if name in self._last_blobs}
        if missing := [name for name in wanted if name not in blobs]:
            blobs |= dict.fromkeys(missing)
            for row in self._select(
                "channel, version, type, blob FROM checkpoint_blobs "
                "WHERE thread_id = %s AND checkpoint_ns = %s AND type <> 'empty' "
                "AND (channel, version) IN (SELECT * FROM unnest(%s::text[], %s::text[]))",
                namespace,
                [channel for _, channel, _ in missing],
                [version for _, _, version in missing],
            ):
                blobs[namespace, row["channel"], row["version"]] = _blob(row)
        self._last_blobs = blobs
        return {channel: blob for (_, channel, _), blob in blobs.items() if blob}

    def _writes(self, key: Key) -> list[Write[Blob]]:
        writes = [
            # Older tables have no task_path.
            Write(row["task_id"], row["idx"], row["channel"], row.get("task_path", ""), _blob(row))
            for row in self._select(f"* FROM checkpoint_writes WHERE {_AT}", *key)
        ]
        return sorted(writes, key=lambda write: (write.path, write.task, write.index))

    def _select(self, query: str, *arguments: Any) -> list[DictRow]:
        given = self._thread_id, *arguments
        return self._database.execute(f"SELECT {query}", given, binary=True).fetchall()


def _blob(row: DictRow) -> Blob:
    return Blob(row["type"], bytes(row["blob"] or b""))
