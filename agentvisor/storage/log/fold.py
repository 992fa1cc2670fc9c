"""Folding segments into packs. It moves bytes, and never decodes a value."""

import secrets
import zlib
from collections.abc import Iterable, Iterator
from itertools import islice

import msgspec
from msgspec import structs

from agentvisor.model.pointer import Layout
from agentvisor.storage.blobs import BlobStore
from agentvisor.storage.delta import extents
from agentvisor.storage.delta.extents import Spans
from agentvisor.storage.delta.heap import BLOCK_BYTES
from agentvisor.storage.format import frames, pages, rows
from agentvisor.storage.format.records import Block, Entry, HeapPack, Pack, Page
from agentvisor.storage.log.retain import Limits, Outline
from agentvisor.storage.log.segment import LAYOUTS, encode_layout
from agentvisor.storage.log.snapshot import Snapshot
from agentvisor.storage.log.view import View

PACKS = "packs/"

MAX_OBJECTS = 76
"""A writer folds when its packs and segments reach this number, which bounds a cold read."""
MAX_PACKS = 52
HEAP_PACK_BYTES = 16 * 2**20
_SHORT_TAIL = 4
_SMALL_PACK_BYTES, _CHEAP_FOLD_BYTES = 32 * 1024, 2**20
_COLD_WORTH_SPLITTING = 64 * 1024
_DENSE_HEAP_BYTES = 2**19
_QUICK_LEVEL, _THOROUGH_LEVEL = 6, 16


def is_due(snapshot: Snapshot, layout: Layout) -> bool:
    segments = snapshot.position - layout.first_segment + 1
    unfolded_bytes = snapshot.heap_end - snapshot.folded_heap_end
    return segments + len(snapshot.packs) >= MAX_OBJECTS or unfolded_bytes >= HEAP_PACK_BYTES


def is_worth_pruning(snapshot: Snapshot, limits: Limits) -> bool:
    """A full fold rewrites all that it keeps, so wait for as many new checkpoints as it kept."""
    overflows = any(0 < limits.of(n) < head.depth for n, head in snapshot.heads.items())
    return overflows and snapshot.count - snapshot.pruned_at_count >= max(
        snapshot.kept_count, 2 * limits.checkpoints
    )


def first_pack_to_merge(snapshot: Snapshot, layout: Layout) -> int | None:
    """For a fold that leaves log(n) packs. None if the tail is short, or too large to be cheap."""
    merged = sum(block.size for block in snapshot.tail_blocks)
    if snapshot.position - layout.first_segment < _SHORT_TAIL or merged > _CHEAP_FOLD_BYTES:
        return None
    first = len(snapshot.packs)
    while first and (size := snapshot.packs[first - 1].size) <= max(2 * merged, _SMALL_PACK_BYTES):
        if (merged := merged + size) > _CHEAP_FOLD_BYTES:
            break
        first -= 1
    return first


def fold_tail(view: View, store: BlobStore) -> Snapshot:
    """Pack the segments, along with the newest packs if there are too many."""
    packs = view.snapshot.packs
    first = len(packs)
    if len(packs) >= MAX_PACKS:
        # Merge only packs of similar size, so that each byte is rewritten log(n) times.
        first, merged = first - 2, packs[-1].size + packs[-2].size
        while first and (packs[first - 1].size <= 2 * merged or first > MAX_PACKS * 3 // 4):
            first, merged = first - 1, merged + packs[first - 1].size
    return fold_from(first, view, store)


def fold_from(first: int, view: View, store: BlobStore) -> Snapshot:
    """Pack the segments along with the packs from `first` on."""
    return _Fold(view, store, _QUICK_LEVEL).rewrite(first, view.all_stored(first_pack=first))


def fold_densely(view: View, store: BlobStore) -> Snapshot:
    """A full fold that no caller waits for. A small thread gets dense frames."""
    return fold_all(view, store, dense=True)


def fold_all(
    view: View, store: BlobStore, *, copying: bool = False, dense: bool = False
) -> Snapshot:
    """Pack the whole thread, leaving out what the limits and drops no longer keep."""
    before = view.snapshot
    outline = Outline(before, view.limits, view.all_stored())
    keys = outline.keys_to_keep()
    level = _THOROUGH_LEVEL if before.heap_end < 4 * HEAP_PACK_BYTES else _QUICK_LEVEL

    def kept() -> Iterator[Entry]:
        return (entry for entry in view.all_stored() if entry.key in keys)

    dense = dense and len(keys) <= pages.PAGE_ENTRIES and _is_small(before, kept())
    after = _Fold(view, store, level, dense).rewrite(0, kept(), prune=True, reuse=not copying)
    after.dropped = before.dropped & keys
    after.pruned_at_count, after.kept_count = before.count, len(keys)
    return after


def store_layout(snapshot: Snapshot, store: BlobStore, replaces: Layout) -> Layout:
    name = f"{snapshot.position:012d}-{secrets.token_hex(6)}"
    store.put(LAYOUTS + name, encode_layout(snapshot))
    return Layout(version=replaces.version + 1, name=name, first_segment=snapshot.position + 1)


class _Fold:
    def __init__(self, view: View, store: BlobStore, level: int, dense: bool = False) -> None:
        self._view = view
        self._store = store
        self._level = level
        self._dense = dense
        self._warm = extents.spans_of(view.snapshot.live_values())
        self._wanted = {(start, end - start) for start, end in self._warm}

    def rewrite(
        self, first: int, entries: Iterable[Entry], *, prune: bool = False, reuse: bool = True
    ) -> Snapshot:
        """Replace the packs from `first` on, and the tail, with one pack that holds `entries`."""
        before = self._view.snapshot
        order, address = before.folded_count + 1, before.folded_heap_end
        if first < len(before.packs):
            order, address = before.packs[first].first_order, before.packs[first].first_address
        encoded = list(self._encode_pages(entries))
        wanted = extents.clip(extents.union(self._wanted), address, before.heap_end)
        heap_packs = [
            p for p in before.heap_packs if reuse and (not prune or _is_intact(p, wanted))
        ]

        # One window is in memory at a time. None straddles a heap pack, so those never overlap.
        windows = [
            window
            for stretch in _between(wanted, heap_packs)
            for window in extents.split(stretch, HEAP_PACK_BYTES)
        ]
        remainder = (
            windows.pop() if windows and extents.total(windows[-1]) < HEAP_PACK_BYTES else []
        )
        heap_packs += map(self._write_heap_pack, windows)
        pack = self._write_pack(remainder, encoded, order, address)
        return structs.replace(
            before,
            packs=before.packs[:first] + ((pack,) if pack else ()),
            heap_packs=tuple(sorted(heap_packs, key=lambda pack: pack.start)),
            folded_count=before.count,
            folded_heap_end=before.heap_end,
            version=frames.DENSE_VERSION if self._dense else before.version,
            is_dense=self._dense,
            recent={},
            tail_blocks=(),
            bases={},
        )

    def _encode_pages(self, entries: Iterable[Entry]) -> Iterator[pages.EncodedPage]:
        noted = map(self._note_extents, entries)
        encode = pages.encode_densely if self._dense else pages.encode_page
        while page := encode(islice(noted, pages.PAGE_ENTRIES), min(self._level, 12)):
            yield page

    def _note_extents(self, entry: Entry) -> Entry:
        for value in entry.all_values():
            self._wanted.update(extents.unpack(value.extents))
        return entry

    def _write_heap_pack(self, window: Spans) -> HeapPack:
        key, body = _new_key(), bytearray()
        blocks = self._add_blocks(key, body, window)
        self._store.put(key, bytes(body))
        return HeapPack(key, len(body), window[0][0], window[-1][1], extents.total(window), blocks)

    def _write_pack(
        self, window: Spans, encoded: list[pages.EncodedPage], order: int, address: int
    ) -> Pack | None:
        key, body = _new_key(), bytearray()
        blocks = self._add_blocks(key, body, window)
        listed = [
            Page(*_add(key, body, page.frame), max(order, page.lowest), *page[1:])
            for page in encoded
        ]
        if not body:
            return None
        self._store.put(key, bytes(body))
        return Pack(key, len(body), order, address, blocks, tuple(listed))

    def _add_blocks(self, key: str, body: bytearray, window: Spans) -> tuple[Block, ...]:
        # Put bytes that only history needs in separate blocks, which reading a head skips.
        cold = extents.subtract(window, self._warm)
        if extents.total(cold) < max(_COLD_WORTH_SPLITTING, extents.total(window) // 4):
            cold = []
        heap = self._view.heap()
        blocks = []
        for is_cold, spans in (False, extents.subtract(window, cold)), (True, cold):
            heap.load(spans)
            for part in extents.split(spans, BLOCK_BYTES):
                frame = self._compress(heap.encode_block(part))
                start, end = part[0][0], part[-1][1]
                blocks.append(Block(*_add(key, body, frame), start, end, len(part) > 1, is_cold))
        return tuple(blocks)

    def _compress(self, data: bytes) -> bytes:
        return frames.compress_densely(data) if self._dense else frames.compress(data, self._level)


def _is_small(snapshot: Snapshot, entries: Iterable[Entry]) -> bool:
    """Dense frames are slower to read. Within these bounds, that is a few milliseconds."""
    size, values = 0, list(snapshot.live_values())
    for entry in entries:
        if (size := size + len(msgspec.msgpack.encode(entry))) > rows.MAX_BYTES:
            return False
        values += entry.all_values()
    return extents.total(extents.spans_of(values)) <= _DENSE_HEAP_BYTES


def _is_intact(pack: HeapPack, wanted: Spans) -> bool:
    still_wanted = extents.total(extents.clip(wanted, pack.start, pack.end))
    return still_wanted == pack.held >= HEAP_PACK_BYTES // 2


def _between(spans: Spans, heap_packs: list[HeapPack]) -> Iterator[Spans]:
    start = 0
    for pack in heap_packs:
        yield extents.clip(spans, start, pack.start)
        start = pack.end
    yield extents.clip(spans, start, 2**64)


def _add(key: str, body: bytearray, frame: bytes) -> tuple[str, int, int, int]:
    body += frame
    return key, len(body) - len(frame), len(frame), zlib.crc32(frame)


def _new_key() -> str:
    return PACKS + secrets.token_hex(8)
