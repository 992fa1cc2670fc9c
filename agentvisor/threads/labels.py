"""Metadata as keyed hashes, so that Temporal can select by it without ever holding it."""

import hmac
import json
import secrets
from collections.abc import Iterator
from typing import Any

from agentvisor.model.access.users import plain_name
from agentvisor.model.errors import DamageError, InvalidError, TooLargeError
from agentvisor.model.threads import ThreadProfile
from agentvisor.storage.blobs import BlobStore
from agentvisor.storage.keys import SEARCH_KEY

MAX_LABELS = 128
# A thread's labels must all fit in one search attribute, which holds 2 KB.
_LABEL_DIGITS = 12
_KEY_BYTES = 32
_MAX_FACT_CHARACTERS = 2**23


def facts(metadata: dict[str, Any]) -> set[str]:
    """A fact is a value with its path. A filter matches if its facts are among a thread's."""
    found, size = set[str](), 0
    for fact in (fact for name, value in metadata.items() for fact in _facts([name], value)):
        found.add(fact)
        if len(found) > MAX_LABELS:
            raise InvalidError(
                f"metadata can hold {MAX_LABELS} values, counting those in its lists and objects"
            )
        if (size := size + len(fact)) > _MAX_FACT_CHARACTERS:
            raise TooLargeError("the metadata is too large: each value counts with all of its keys")
    return found


def _facts(path: list[str | None], value: Any) -> Iterator[str]:
    if isinstance(value, dict) and value:
        for name, item in value.items():
            yield from _facts([*path, name], item)
    elif isinstance(value, list) and value:
        for item in value:
            yield from _facts([*path, None], item)
    else:
        is_whole = isinstance(value, float) and value.is_integer()
        yield json.dumps([path, int(value) if is_whole else value])


class Labeller:
    """Its key is made on first use and stays in the bucket, out of Temporal's reach."""

    def __init__(self, store: BlobStore) -> None:
        self._store = store
        self._key: bytes | None = None

    def labels(self, metadata: dict[str, Any]) -> tuple[str, ...]:
        return tuple(sorted(self._hash(fact)[:_LABEL_DIGITS] for fact in facts(metadata)))

    def labels_of(self, profile: ThreadProfile) -> tuple[str, ...]:
        made_by = [self.creator_label(profile.creator)] if profile.creator else []
        return (*self.labels(profile.metadata), *made_by)

    def creator_label(self, identity: str) -> str:
        return self._hash(json.dumps({"creator": plain_name(identity)}))[:_LABEL_DIGITS]

    def _hash(self, text: str) -> str:
        self._key = self._key or self._load_key()
        return hmac.new(self._key, text.encode(), "sha256").hexdigest()

    def _load_key(self) -> bytes:
        while (key := self._store.get(SEARCH_KEY)) is None:
            self._store.create(SEARCH_KEY, secrets.token_bytes(_KEY_BYTES))
        if len(key) != _KEY_BYTES:
            raise DamageError(f"{self._store.url}{SEARCH_KEY} is corrupt")
        return key
