"""Pages: runs of entries as one zstd stream.

Each entry lists its values' extents in full, and zstd removes what neighbours share. That can be
megabytes before compression, so entries are written and read one at a time. A small thread's one
page is a dense frame of rows instead.
"""

import struct
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

import msgspec
import zstandard

from agentvisor.model.errors import DamageError
from agentvisor.storage.format import frames, rows
from agentvisor.storage.format.records import Entry, Pack, Page

PAGE_ENTRIES = 512
_WINDOW_LOG = 20
_LENGTH = struct.Struct("<I")
_entry = msgspec.msgpack.Decoder(Entry)


class EncodedPage(NamedTuple):
    frame: bytes
    lowest: int
    first_id: str
    last_id: str
    namespaces: frozenset[int]


def namespace_hash(namespace: str) -> int:
    return zlib.crc32(namespace.encode(errors="replace"))


def newest_first(packs: Sequence[Pack]) -> Iterator[Page]:
    return (page for pack in reversed(packs) for page in pack.pages)


def may_hold(page: Page, namespace: str | None, checkpoint_id: str | None = None) -> bool:
    if namespace is not None and namespace_hash(namespace) not in page.namespaces:
        return False
    return checkpoint_id is None or page.first_id <= checkpoint_id <= page.last_id


def encode_page(entries: Iterable[Entry], level: int) -> EncodedPage | None:
    parameters = zstandard.ZstdCompressionParameters.from_level(
        level, source_size=2**_WINDOW_LOG, window_log=_WINDOW_LOG
    )
    stream = zstandard.ZstdCompressor(
        compression_params=parameters, dict_data=frames.dictionary()
    ).compressobj()
    parts, ids, namespaces, lowest = [], [], set(), 0
    for entry in entries:
        raw = msgspec.msgpack.encode(entry)
        parts.append(stream.compress(_LENGTH.pack(len(raw)) + raw))
        ids.append(entry.checkpoint.id)
        namespaces.add(namespace_hash(entry.checkpoint.namespace))
        lowest = entry.order
    if not ids:
        return None
    frame = b"".join([*parts, stream.flush()])
    return EncodedPage(frame, lowest, min(ids), max(ids), frozenset(namespaces))


def encode_densely(entries: Iterable[Entry], level: int) -> EncodedPage | None:
    """Rows look inside a checkpoint's body, so they are used only if they give it back exactly."""
    listed = list(entries)
    plain = encode_page(listed, level)
    with suppress(DamageError, OverflowError):
        frame = frames.compress_densely(rows.encode(reversed(listed)))
        if plain and len(frame) < len(plain.frame) and [*decode_page(frame, "")] == listed:
            return plain._replace(frame=frame)
    return plain


def decode_page(frame: bytes, name: str) -> Iterator[Entry]:
    if frames.is_dense(frame):
        with frames.decoding(name):
            return reversed(rows.decode(frames.decompress(frame, frames.MAX_RECORD_BYTES)))
    return _decode_stream(frame, name)


def _decode_stream(frame: bytes, name: str) -> Iterator[Entry]:
    decompressor = zstandard.ZstdDecompressor(frames.dictionary(), max_window_size=2**_WINDOW_LOG)
    stream = decompressor.stream_reader(frame)
    for _ in range(PAGE_ENTRIES):
        with frames.decoding(name):
            if not (header := stream.read(_LENGTH.size)):
                return
            (length,) = _LENGTH.unpack(header)
            if length > frames.MAX_RECORD_BYTES:
                raise ValueError("an entry is past the format's bounds")
            entry = _entry.decode(stream.read(length))
        yield entry
