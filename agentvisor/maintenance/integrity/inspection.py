"""Checking stored objects one by one, so that each damaged one is named and none hides another."""

import zlib
from collections.abc import Callable, Iterator
from functools import partial

from agentvisor.model.errors import DamageError
from agentvisor.model.pointer import Pointer
from agentvisor.storage.blobs import BlobStore, in_parallel
from agentvisor.storage.delta import extents
from agentvisor.storage.delta.chunks import Chunks
from agentvisor.storage.delta.live import LiveBytes
from agentvisor.storage.format import frames
from agentvisor.storage.format.records import Chunk, HeapPack, Pack
from agentvisor.storage.log import loading
from agentvisor.storage.log.fold import HEAP_PACK_BYTES
from agentvisor.storage.log.retain import Limits, Outline
from agentvisor.storage.log.segment import (
    LAYOUTS,
    SEGMENTS,
    decode_layout,
    segment_key,
    segment_number,
)
from agentvisor.storage.log.view import View

Check = Callable[[], object]


def damage_found_by(store: BlobStore, checks: list[Check], at_once: int) -> list[str]:
    def attempt(check: Check) -> str | None:
        try:
            check()
        except DamageError as error:
            return str(error)
        return None

    rounds = (checks[start : start + at_once] for start in range(0, len(checks), at_once))
    return [found for some in rounds for found in in_parallel(store, attempt, some) if found]


def log_damage(store: BlobStore, pointer: Pointer, limits: Limits) -> list[str]:
    """Every object that `pointer` reaches, and then the history that they make up together."""
    damage = [*_layout_damage(store, pointer), *_segment_damage(store, pointer)]
    return damage or damage_found_by(store, [partial(_read_history, store, pointer, limits)], 1)


def _layout_damage(store: BlobStore, pointer: Pointer) -> list[str]:
    if pointer.layout.name is None:
        return []
    key = LAYOUTS + pointer.layout.name
    try:
        snapshot = decode_layout(store.get(key), store.url + key)
    except DamageError as error:
        return [str(error)]
    packs: list[Pack | HeapPack] = [*snapshot.packs, *snapshot.heap_packs]
    return damage_found_by(store, [partial(_check_pack, store, pack) for pack in packs], 4)


def _check_pack(store: BlobStore, pack: Pack | HeapPack) -> None:
    name, data = store.url + pack.key, store.get(pack.key)
    if data is None:
        raise DamageError(f"{name} is missing")
    if len(data) != pack.size:
        raise DamageError(f"{name} is corrupt: it has {len(data)} bytes, not {pack.size}")
    chunks: list[Chunk] = [*pack.blocks, *(pack.pages if isinstance(pack, Pack) else ())]
    for chunk in chunks:
        if zlib.crc32(memoryview(data)[chunk.offset : chunk.offset + chunk.size]) != chunk.crc:
            raise DamageError(f"{name} is corrupt at byte {chunk.offset}")


def _segment_damage(store: BlobStore, pointer: Pointer) -> list[str]:
    def check(key: str) -> None:
        frames.unseal(frames.SEGMENT, store.get(key), store.url + key)

    first = pointer.layout.first_segment
    listed = [segment_number(info.key) for info in store.list(SEGMENTS, segment_key(first - 1))]
    numbers = range(first, max([pointer.position, *listed]) + 1)
    return damage_found_by(store, [partial(check, segment_key(n)) for n in numbers], 16)


def _read_history(store: BlobStore, pointer: Pointer, limits: Limits) -> None:
    """Each byte is read once, however many checkpoints share it."""
    chunks = Chunks(store)
    view = View(loading.load(pointer, chunks), chunks, LiveBytes(), limits)
    Outline(view.snapshot, limits, view.all_stored()).keys_to_keep()  # finds a lost ancestor
    for window in extents.split(extents.union(set(_extents_of(view))), HEAP_PACK_BYTES):
        view.heap().load(window)


def _extents_of(view: View) -> Iterator[tuple[int, int]]:
    for entry in view.all_stored():
        for value in entry.all_values():
            yield from extents.unpack(value.extents)
