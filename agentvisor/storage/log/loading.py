"""From a pointer to a snapshot, in two rounds of requests."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from operator import call
from typing import Any

from agentvisor.model.errors import DamageError
from agentvisor.model.pointer import Pointer
from agentvisor.storage.blobs import BlobStore, in_parallel
from agentvisor.storage.delta import extents
from agentvisor.storage.delta.chunks import CACHE_BYTES, Chunks, neighbours
from agentvisor.storage.delta.heap import covering
from agentvisor.storage.format.pages import newest_first
from agentvisor.storage.format.records import Chunk, Pack
from agentvisor.storage.log.fold import MAX_OBJECTS
from agentvisor.storage.log.segment import (
    LAYOUTS,
    SEGMENTS,
    decode_layout,
    decode_segment,
    segment_key,
    segment_number,
)
from agentvisor.storage.log.snapshot import Snapshot

_BYTES_PER_ROUND = 64 * 2**20
_SEGMENTS_PER_ROUND = 512


def load(
    pointer: Pointer, chunks: Chunks, *, prefetch: bool = False, is_current: bool = False
) -> Snapshot:
    """The log as it is now. `prefetch` also brings in the heads' bytes, in the second round."""
    if is_current and pointer.position - pointer.layout.first_segment < MAX_OBJECTS:
        return _load_current(pointer, chunks)
    store, layout = chunks.store, pointer.layout
    requests: list[Callable[[], Any]] = [
        partial(_read_layout, store, pointer),
        partial(_list_after, store, layout.first_segment - 1),
    ]
    snapshot, sizes = in_parallel(store, call, requests)
    wanted = _groups(_chunks_for_heads(snapshot)) if prefetch else []
    return _roll(snapshot, sizes, pointer.position, chunks, wanted)


def _load_current(pointer: Pointer, chunks: Chunks) -> Snapshot:
    """One round, with no listing. Two numbers are probed, so that a lost segment still shows."""
    store = chunks.store
    numbers = range(pointer.layout.first_segment, pointer.position + 1)
    requests: list[Callable[[], Any]] = [partial(_read_layout, store, pointer)]
    requests += [partial(store.get, segment_key(number)) for number in numbers]
    requests += [partial(store.get, segment_key(pointer.position + n), range(1)) for n in (1, 2)]
    snapshot, *segments, beyond, further = in_parallel(store, call, requests)
    for number, data in zip(numbers, segments, strict=True):
        snapshot, blocks = decode_segment(snapshot, data, store.url + segment_key(number))
        chunks.remember(blocks)
    sizes = {} if beyond is further is None else _list_after(store, snapshot.position)
    return _roll(snapshot, sizes, 0, chunks, [])


def prefetch(snapshot: Snapshot, chunks: Chunks, whole: Sequence[Pack]) -> None:
    """Bring in the heads' bytes and all of the `whole` packs, in one round."""
    wanted = _chunks_for_heads(snapshot).union(*((*pack.blocks, *pack.pages) for pack in whole))
    groups = _groups(wanted - chunks.cached().keys())
    in_parallel(chunks.store, partial(_prefetch, chunks), groups)


def roll_forward(snapshot: Snapshot, chunks: Chunks, at_least: int = 0) -> Snapshot:
    # Probe for the next segment before listing. There is usually none, and a GET costs a twelfth of
    # a LIST.
    store = chunks.store
    if (
        at_least <= snapshot.position
        and store.get(segment_key(snapshot.position + 1), range(1)) is None
    ):
        return snapshot
    return _roll(snapshot, _list_after(store, snapshot.position), at_least, chunks, [])


def _read_layout(store: BlobStore, pointer: Pointer) -> Snapshot:
    if pointer.layout.name is None:
        return Snapshot.empty(pointer.generation)
    key = LAYOUTS + pointer.layout.name
    snapshot = decode_layout(store.get(key), store.url + key)
    if snapshot.position + 1 != pointer.layout.first_segment:
        raise DamageError(f"{store.url}{key} is not the layout that the pointer names")
    return snapshot


def _list_after(store: BlobStore, position: int) -> dict[int, int]:
    listed = store.list(SEGMENTS, after=segment_key(position))
    return {segment_number(info.key): info.size for info in listed}


def _chunks_for_heads(snapshot: Snapshot) -> set[Chunk]:
    warm = (block for block in snapshot.blocks() if not block.cold)
    wanted: set[Chunk] = set(covering(warm, extents.spans_of(snapshot.live_values())))
    if snapshot.seeds:
        order, address = min((seed.order, seed.address) for seed in snapshot.seeds.values())
        wanted.update(block for block in snapshot.blocks() if block.end >= address)
        for page in newest_first(snapshot.packs):
            wanted.add(page)
            if page.floor <= order:
                break
    return wanted


def _groups(wanted: set[Chunk]) -> list[list[Chunk]]:
    return neighbours(wanted) if sum(chunk.size for chunk in wanted) <= CACHE_BYTES else []


def _roll(
    snapshot: Snapshot,
    sizes: dict[int, int],
    at_least: int,
    chunks: Chunks,
    prefetch: list[list[Chunk]],
) -> Snapshot:
    store = chunks.store
    # Fetch every number up to the last, listed or not, so the error for a gap names its object.
    last = max(at_least, *sizes, 0)
    while snapshot.position < last or prefetch:
        keys = [segment_key(number) for number in _next_round(snapshot.position, last, sizes)]
        requests: list[Callable[[], Any]] = [partial(store.get, key) for key in keys]
        requests += [partial(_prefetch, chunks, group) for group in prefetch]
        for key, data in zip(keys, in_parallel(store, call, requests), strict=False):
            snapshot, blocks = decode_segment(snapshot, data, store.url + key)
            chunks.remember(blocks)
        prefetch = []
    return snapshot


def _next_round(position: int, last: int, sizes: dict[int, int]) -> range:
    stop, room = position + 1, _BYTES_PER_ROUND
    while stop <= min(last, position + _SEGMENTS_PER_ROUND) and room > 0:
        stop, room = stop + 1, room - sizes.get(stop, 0)
    return range(position + 1, stop)


def _prefetch(chunks: Chunks, group: list[Chunk]) -> None:
    # A prefetch may fail. The read that needs these bytes reports the damage.
    with suppress(DamageError):
        chunks.fetch_neighbours(group)
