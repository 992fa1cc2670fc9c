"""Reading the heap out of blocks, and writing it into them."""

import struct
from bisect import bisect_right
from collections.abc import Iterable, Iterator

from agentvisor.model.errors import DamageError
from agentvisor.storage.delta import extents
from agentvisor.storage.delta.chunks import Chunks
from agentvisor.storage.delta.extents import Spans
from agentvisor.storage.format import frames
from agentvisor.storage.format.records import Block, Value

BLOCK_BYTES = 2**20
_MAX_BLOCK_BYTES = 16 * BLOCK_BYTES  # with its list of extents, at one byte each
_MAX_LOADED_BYTES = 128 * 2**20
_LENGTH = struct.Struct("<I")


class HeapReader:
    """Keeps the blocks that it has opened, so it should live for one operation."""

    def __init__(self, blocks: Iterable[Block], chunks: Chunks) -> None:
        self._blocks = list(blocks)
        self._chunks = chunks
        self._forget()

    def _forget(self) -> None:
        self._opened: set[Block] = set()
        self._runs: dict[int, memoryview] = {}
        self._addresses: list[int] = []
        self._held: Spans = []
        self._loaded_bytes = 0

    def load(self, spans: Spans) -> None:
        """Fetch what `spans` need, in one round for a head and at most two for history."""
        if self._loaded_bytes > _MAX_LOADED_BYTES and extents.subtract(spans, self._held):
            self._forget()
        for cold in (False, True):
            if not (missing := extents.subtract(spans, self._held)):
                return
            unopened = (b for b in self._blocks if b.cold == cold and b not in self._opened)
            self._open(covering(unopened, missing))
        if missing := extents.subtract(spans, self._held):
            raise DamageError(
                f"no object under {self._chunks.store.url} holds byte {missing[0][0]}"
            )

    def read(self, value: Value) -> bytes:
        """The bytes of a value whose spans are loaded."""
        parts: list[bytes | memoryview] = [value.inline]
        for address, length in extents.unpack(value.extents):
            parts.extend(self._slices(address, address + length))
        return b"".join(parts)

    def encode_block(self, spans: Spans) -> bytes:
        """The uncompressed form of a block that holds `spans`, which are loaded."""
        parts: list[bytes | memoryview] = []
        if len(spans) > 1:
            listing = extents.pack((start, end - start) for start, end in spans)
            parts += _LENGTH.pack(len(listing)), listing
        for start, end in spans:
            parts.extend(self._slices(start, end))
        return b"".join(parts)

    def _slices(self, start: int, end: int) -> Iterator[memoryview]:
        while start < end:
            address = self._addresses[bisect_right(self._addresses, start) - 1]
            part = self._runs[address][start - address : end - address]
            if not part:
                raise AssertionError(f"heap byte {start} was read before it was loaded")
            yield part
            start += len(part)

    def _open(self, blocks: list[Block]) -> None:
        for block, frame in zip(blocks, self._chunks.fetch(blocks), strict=True):
            with frames.decoding(self._chunks.name(block)):
                self._runs.update(_runs(block, frames.decompress(frame, _MAX_BLOCK_BYTES)))
        self._opened.update(blocks)
        self._addresses = sorted(self._runs)
        self._held = extents.union((address, len(run)) for address, run in self._runs.items())
        self._loaded_bytes = extents.total(self._held)


def covering(blocks: Iterable[Block], spans: Spans) -> list[Block]:
    return [block for block in blocks if extents.clip(spans, block.start, block.end)]


def _runs(block: Block, raw: bytes) -> Iterator[tuple[int, memoryview]]:
    listing, offset = [(block.start, block.end - block.start)], 0
    if block.sparse:
        offset = _LENGTH.size + _LENGTH.unpack_from(raw)[0]
        listing = list(extents.unpack(raw[_LENGTH.size : offset]))
    for address, length in listing:
        yield address, memoryview(raw)[offset : offset + length]
        offset += length
    if offset != len(raw):
        raise ValueError("a block is not the size that it claims")
