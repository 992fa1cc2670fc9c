"""An item as it is asked for, stored and returned, and the limits on it."""

import json
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple, Self

import msgspec
from pydantic_core import to_jsonable_python

from agentvisor.model.errors import InvalidError, TooLargeError
from agentvisor.store.namespaces import Namespace, utf8

MAX_KEY_BYTES = 1024
MAX_ITEM_BYTES = 4 * 2**20
MAX_ITEMS = 50_000
MAX_TOTAL_BYTES = 128 * 2**20
MAX_TTL_MINUTES = 100 * 365 * 24 * 60

_REFRESH_SLACK = 0.1
"""A read extends a life by this share more than its TTL, so that most reads need not write."""


class Record(msgspec.Struct, array_like=True, frozen=True, gc=False):
    """A stored item. Times are seconds since 1970."""

    value: bytes
    vectors: tuple[bytes, ...]
    created_at: float
    updated_at: float
    ttl: float | None
    expires_at: float | None

    @property
    def size(self) -> int:
        return len(self.value) + sum(map(len, self.vectors))

    def is_live(self, now: float) -> bool:
        return self.expires_at is None or now < self.expires_at

    def refreshed(self, now: float) -> Self | None:
        """None if it is gone, or will already live a whole TTL from now."""
        if self.ttl is None or not self.is_live(now) or self.is_live(now + self.ttl):
            return None
        return msgspec.structs.replace(self, expires_at=now + self.ttl * (1 + _REFRESH_SLACK))


class Put(NamedTuple):
    """A value that is fit to store. `ttl` is in seconds."""

    value: bytes
    ttl: float | None = None
    vectors: tuple[bytes, ...] = ()

    @classmethod
    def of(cls, value: Any, ttl_minutes: float | None = None) -> Self:
        """LangGraph's types ask for a dict, but published graphs also put text."""
        if ttl_minutes is not None and not (
            isinstance(ttl_minutes, int | float) and 0 < ttl_minutes <= MAX_TTL_MINUTES
        ):
            raise InvalidError(f"ttl must be minutes, above 0 and up to {MAX_TTL_MINUTES:,}")
        ttl = None if ttl_minutes is None else ttl_minutes * 60.0
        value = dict(value) if isinstance(value, Mapping) else value
        return cls(to_json(value, "an item's value"), ttl).with_vectors(())

    def with_vectors(self, vectors: Sequence[bytes]) -> Self:
        if (size := len(self.value) + sum(map(len, vectors))) > MAX_ITEM_BYTES:
            raise TooLargeError(
                f"an item cannot be larger than {MAX_ITEM_BYTES:,} bytes with its embeddings, "
                f"and this one has {size:,}"
            )
        return self._replace(vectors=tuple(vectors))

    def record(self, created_at: float, now: float) -> Record:
        expires_at = None if self.ttl is None else now + self.ttl
        return Record(
            self.value, self.vectors, created_at, max(now, created_at), self.ttl, expires_at
        )


class Item(NamedTuple):
    namespace: Namespace
    key: str
    record: Record
    score: float | None = None

    def fields(self) -> dict[str, Any]:
        """By the names that LangGraph and its protocol use. The value is the caller's own copy."""
        return {
            "namespace": self.namespace,
            "key": self.key,
            "value": json.loads(self.record.value),
            "created_at": datetime.fromtimestamp(self.record.created_at, UTC),
            "updated_at": datetime.fromtimestamp(self.record.updated_at, UTC),
        }


def checked_key(key: str) -> str:
    if len(utf8(key, "an item's key")) > MAX_KEY_BYTES:
        raise TooLargeError(f"an item's key cannot be longer than {MAX_KEY_BYTES:,} bytes")
    return key


def to_json(value: Any, what: str) -> bytes:
    """Dates, UUIDs, dataclasses and Pydantic models become their usual JSON."""
    try:
        text = json.dumps(
            value,
            separators=(",", ":"),
            ensure_ascii=False,
            allow_nan=False,
            default=to_jsonable_python,
        )
    except (TypeError, ValueError, RecursionError) as error:
        raise InvalidError(f"{what} must be JSON: {error}") from None
    return text.encode(errors="backslashreplace")


def size_of(records: Mapping[str, Record]) -> int:
    return sum(len(key) + record.size for key, record in records.items())


def check_room(namespace: Namespace, records: Mapping[str, Record]) -> None:
    if len(records) > MAX_ITEMS or size_of(records) > MAX_TOTAL_BYTES:
        raise TooLargeError(
            f"namespace {'.'.join(namespace)!r} is full: one holds at most {MAX_ITEMS:,} items "
            f"and {MAX_TOTAL_BYTES:,} bytes"
        )
