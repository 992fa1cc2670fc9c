"""The two sealed objects of a log: a segment (one commit) and a layout (one fold's result)."""

import struct
import zlib
from collections.abc import Sequence

import msgspec

from agentvisor.model.errors import DamageError, TooLargeError
from agentvisor.storage.delta.heap import BLOCK_BYTES
from agentvisor.storage.format import frames
from agentvisor.storage.format.records import Block, Record, Save
from agentvisor.storage.log.snapshot import Snapshot

SEGMENTS = "log/"
LAYOUTS = "layouts/"

_LENGTH = struct.Struct("<I")
_CONTEXT_BYTES = 32 * 1024
_records = msgspec.msgpack.Decoder(list[Record])
_snapshot = msgspec.msgpack.Decoder(Snapshot)

Cached = dict[Block, bytes]


def segment_key(number: int) -> str:
    return f"{SEGMENTS}{number:012d}"


def segment_number(key: str) -> int:
    return int(key.removeprefix(SEGMENTS))


def encode_segment(
    snapshot: Snapshot, records: Sequence[Record], heap: bytes | bytearray
) -> tuple[bytes, Cached]:
    """Seal `records`, which `snapshot` has already applied, and finish `snapshot` to match."""
    raw = msgspec.msgpack.encode(records)
    if len(raw) > frames.MAX_RECORD_BYTES:
        raise TooLargeError(f"a commit's records are {len(raw)} bytes, past the format's limit")
    level = 6 if len(heap) <= BLOCK_BYTES // 8 else 3
    parts = [
        frames.compress(memoryview(heap)[start : start + BLOCK_BYTES], level)
        for start in range(0, len(heap), BLOCK_BYTES)
    ]
    parts.insert(0, frames.compress(raw, 6, snapshot.context))
    framed = (piece for part in parts for piece in (_LENGTH.pack(len(part)), part))
    data = frames.seal(frames.SEGMENT, snapshot.checksum, *framed)
    return data, _finish(snapshot, data, raw, records, snapshot.heap_end - len(heap))


def decode_segment(before: Snapshot, data: bytes | None, name: str) -> tuple[Snapshot, Cached]:
    body = frames.unseal(frames.SEGMENT, data, name)
    assert data is not None
    if body[: frames.CHECKSUM_BYTES] != before.checksum:
        raise DamageError(f"{name} does not follow the segment before it")
    with frames.decoding(name):
        _, frame = _parts(data)[0]
        raw = frames.decompress(frame, frames.MAX_RECORD_BYTES, before.context)
        records = _records.decode(raw)
        snapshot = before.successor()
        for record in records:
            snapshot.apply(record)
        return snapshot, _finish(snapshot, data, raw, records, before.heap_end)


def _finish(
    snapshot: Snapshot, data: bytes, raw: bytes, records: Sequence[Record], heap_start: int
) -> Cached:
    blocks: Cached = {}
    starts = range(heap_start, snapshot.heap_end, BLOCK_BYTES)
    key = segment_key(snapshot.position)
    for start, (offset, frame) in zip(starts, _parts(data)[1:], strict=True):
        end = min(start + BLOCK_BYTES, snapshot.heap_end)
        blocks[Block(key, offset, len(frame), zlib.crc32(frame), start, end)] = bytes(frame)
    snapshot.tail_blocks += tuple(blocks)
    snapshot.checksum = data[-frames.CHECKSUM_BYTES :]
    snapshot.former_heads = {}
    # A checkpoint compresses best against the previous one, so other records must not push that one
    # out of the compression context.
    saves = any(isinstance(record, Save) for record in records)
    snapshot.context = (raw if saves else snapshot.context + raw)[-_CONTEXT_BYTES:]
    return blocks


def _parts(data: bytes) -> list[tuple[int, memoryview]]:
    """A segment's frames and their offsets: the records, then the heap's blocks."""
    parts: list[tuple[int, memoryview]] = []
    offset = frames.HEADER_BYTES + frames.CHECKSUM_BYTES
    while not parts or offset < len(data) - frames.CHECKSUM_BYTES:
        (length,) = _LENGTH.unpack_from(data, offset)
        offset += _LENGTH.size
        parts.append((offset, memoryview(data)[offset : offset + length]))
        offset += length
    return parts


def encode_layout(snapshot: Snapshot) -> bytes:
    raw = msgspec.msgpack.encode(snapshot)
    frame = frames.compress_densely(raw) if snapshot.is_dense else frames.compress(raw, 9)
    return frames.seal(frames.LAYOUT, frame, version=snapshot.version)


def decode_layout(data: bytes | None, name: str) -> Snapshot:
    body = frames.unseal(frames.LAYOUT, data, name)
    with frames.decoding(name):
        return _snapshot.decode(frames.decompress(body, frames.MAX_RECORD_BYTES))
