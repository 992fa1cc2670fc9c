"""The JSON objects beside a log: a thread's profile, and each run's request and record."""

import json
from typing import Any, TypeVar

from pydantic import BaseModel

from agentvisor.storage.blobs import BlobStore
from agentvisor.storage.format import frames

M = TypeVar("M", bound=BaseModel)

_MAX_BYTES = 2**31


def to_json(value: Any) -> bytes:
    """Compact JSON. A lone surrogate is written as its escape, so any text can be stored."""
    text = json.dumps(value, separators=(",", ":"), ensure_ascii=False, default=_timestamp)
    return text.encode(errors="backslashreplace")


def encode(document: BaseModel) -> bytes:
    return frames.seal(frames.DOCUMENT, frames.compress(to_json(document.model_dump()), 3))


def encode_densely(document: BaseModel) -> bytes:
    frame = frames.compress_densely(to_json(document.model_dump()))
    return frames.seal(frames.DOCUMENT, frame, version=frames.DENSE_VERSION)


def write(store: BlobStore, key: str, document: BaseModel) -> None:
    store.put(key, encode(document))


def read(store: BlobStore, key: str, kind: type[M]) -> M | None:
    data = store.get(key)
    return None if data is None else decode(data, store.url + key, kind)


def require(store: BlobStore, key: str, kind: type[M]) -> M:
    return decode(store.get(key), store.url + key, kind)


def decode(data: bytes | None, name: str, kind: type[M]) -> M:
    body = frames.unseal(frames.DOCUMENT, data, name)
    with frames.decoding(name):
        return parse(frames.decompress(body, _MAX_BYTES), kind)


def parse(text: bytes, kind: type[M]) -> M:
    return kind.model_validate(json.loads(text))


def _timestamp(value: Any) -> str:
    if not hasattr(value, "isoformat"):
        raise TypeError(f"{type(value).__name__} is not JSON")
    return str(value.isoformat())
