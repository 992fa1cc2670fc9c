"""Bytes on their way to and from an object: envelopes, checksums and bounded zstd."""

import hashlib
import struct
from collections.abc import Iterator
from contextlib import contextmanager

import msgspec
import zstandard

from agentvisor.model.errors import ConfigError, DamageError
from agentvisor.storage.format.vocabulary import VOCABULARY

FORMAT_VERSION = 1
CHECKSUM_BYTES = 8
HEADER_BYTES = 4
MAX_RECORD_BYTES = 256 * 2**20

SEGMENT = b"AVS"
LAYOUT = b"AVL"
DOCUMENT = b"AVD"
EVENTS = b"AVE"
ARCHIVE = b"AVA"


def checksum(data: bytes | memoryview) -> bytes:
    return hashlib.blake2b(data, digest_size=CHECKSUM_BYTES).digest()


def seal(kind: bytes, *parts: bytes) -> bytes:
    pieces = [kind, bytes([FORMAT_VERSION]), *parts]
    hasher = hashlib.blake2b(digest_size=CHECKSUM_BYTES)
    for piece in pieces:
        hasher.update(piece)
    return b"".join([*pieces, hasher.digest()])


def unseal(kind: bytes, data: bytes | None, name: str) -> memoryview:
    """Check the envelope and checksum, and return what `seal` was given."""
    if data is None:
        raise DamageError(f"{name} is missing")
    body = memoryview(data)[:-CHECKSUM_BYTES]
    if len(body) < HEADER_BYTES or checksum(body) != data[-CHECKSUM_BYTES:]:
        raise DamageError(f"{name} is corrupt: its checksum does not match")
    if not data.startswith(kind):
        raise DamageError(f"{name} is corrupt: it holds another kind of object")
    if (version := data[len(kind)]) != FORMAT_VERSION:
        raise ConfigError(f"{name} has format version {version}: upgrade AgentVisor to read it")
    return body[HEADER_BYTES:]


def compress(data: bytes | memoryview, level: int, context: bytes = b"") -> bytes:
    """One zstd frame. `context` is text that the reader has too, and that `data` may repeat."""
    return zstandard.ZstdCompressor(level=level, dict_data=dictionary(context)).compress(data)


def decompress(frame: bytes | memoryview, limit: int, context: bytes = b"") -> bytes:
    if not 0 <= zstandard.frame_content_size(frame) <= limit:
        raise ValueError(f"a frame claims more than {limit} bytes")
    return zstandard.ZstdDecompressor(dict_data=dictionary(context)).decompress(frame)


def dictionary(context: bytes = b"") -> zstandard.ZstdCompressionDict:
    return zstandard.ZstdCompressionDict(VOCABULARY + context, zstandard.DICT_TYPE_RAWCONTENT)


@contextmanager
def decoding(name: str) -> Iterator[None]:
    """Raise any decoding failure as a `DamageError` that names the object."""
    try:
        yield
    except (ValueError, KeyError, struct.error, msgspec.MsgspecError, zstandard.ZstdError) as error:
        raise DamageError(f"{name} is corrupt: {error}") from error
