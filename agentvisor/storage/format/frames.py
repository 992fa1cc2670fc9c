"""Bytes on their way to and from an object: envelopes, checksums and bounded zstd."""

import hashlib
import struct
from collections.abc import Iterator
from contextlib import contextmanager

import msgspec
import zstandard

from agentvisor.model.errors import ConfigError, DamageError
from agentvisor.storage.format import varints
from agentvisor.storage.format.dense_vocabulary import DENSE_VOCABULARY
from agentvisor.storage.format.sieve import Sieve, Sifted
from agentvisor.storage.format.vocabulary import VOCABULARY

FIRST_VERSION, DENSE_VERSION = 1, 2
"""An object has the lowest version that can read it, and all that it leads to."""
FORMAT_VERSION = DENSE_VERSION
CHECKSUM_BYTES = 8
HEADER_BYTES = 4
MAX_RECORD_BYTES = 256 * 2**20

SEGMENT = b"AVS"
LAYOUT = b"AVL"
DOCUMENT = b"AVD"
EVENTS = b"AVE"
ARCHIVE = b"AVA"

_DENSE = b"D"
_DENSE_LEVEL = 19
_MAX_DENSE_BYTES = 2**20
_UNDECODABLE = (
    ValueError,
    LookupError,
    OverflowError,
    struct.error,
    msgspec.MsgspecError,
    zstandard.ZstdError,
)


def checksum(data: bytes | memoryview) -> bytes:
    return hashlib.blake2b(data, digest_size=CHECKSUM_BYTES).digest()


def seal(kind: bytes, *parts: bytes, version: int = FIRST_VERSION) -> bytes:
    pieces = [kind, bytes([version]), *parts]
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
    if not FIRST_VERSION <= (version := data[len(kind)]) <= FORMAT_VERSION:
        raise ConfigError(f"{name} has format version {version}: upgrade AgentVisor to read it")
    return body[HEADER_BYTES:]


def compress(data: bytes | memoryview, level: int, context: bytes = b"") -> bytes:
    """One zstd frame. `context` is text that the reader has too, and that `data` may repeat."""
    return zstandard.ZstdCompressor(level=level, dict_data=dictionary(context)).compress(data)


def compress_densely(data: bytes, context: bytes = b"") -> bytes:
    """A frame that takes milliseconds to make, or a plain one if `data` is too large for that."""
    if len(data) > _MAX_DENSE_BYTES:
        return compress(data, 3, context)
    sieve, known = _primed(context)
    text, steps, noise = sieve.sift(data)
    frame = zstandard.ZstdCompressor(level=_DENSE_LEVEL, dict_data=known).compress(text + steps)
    sizes = varints.pack([len(text), len(noise)])
    return b"".join([_DENSE, sizes, noise, frame.removeprefix(zstandard.FRAME_HEADER)])


def is_dense(frame: bytes | memoryview) -> bool:
    return frame[:1] == _DENSE


def decompress(frame: bytes | memoryview, limit: int, context: bytes = b"") -> bytes:
    """Of either kind of frame."""
    if not is_dense(frame):
        return _inflate(frame, limit, dictionary(context))
    sieve, known = _primed(context)
    sizes = iter(frame[len(_DENSE) :])
    text_size, noise_size, rest = varints.take(sizes), varints.take(sizes), bytes(sizes)
    both = _inflate(zstandard.FRAME_HEADER + rest[noise_size:], 3 * _MAX_DENSE_BYTES, known)
    data = sieve.restore(Sifted(both[:text_size], both[text_size:], rest[:noise_size]))
    if len(data) > limit:
        raise ValueError(f"a frame holds more than {limit} bytes")
    return data


def dictionary(context: bytes = b"", text: bytes = VOCABULARY) -> zstandard.ZstdCompressionDict:
    return zstandard.ZstdCompressionDict(text + context, zstandard.DICT_TYPE_RAWCONTENT)


def _primed(context: bytes) -> tuple[Sieve, zstandard.ZstdCompressionDict]:
    sieve = Sieve()
    return sieve, dictionary(sieve.sift(context).text, DENSE_VOCABULARY)


def _inflate(frame: bytes | memoryview, limit: int, known: zstandard.ZstdCompressionDict) -> bytes:
    if not 0 <= zstandard.frame_content_size(frame) <= limit:
        raise ValueError(f"a frame claims more than {limit} bytes")
    return zstandard.ZstdDecompressor(dict_data=known).decompress(frame)


@contextmanager
def decoding(name: str) -> Iterator[None]:
    """Raise any decoding failure as a `DamageError` that names the object."""
    try:
        yield
    except _UNDECODABLE as error:
        raise DamageError(f"{name} is corrupt: {error}") from error
