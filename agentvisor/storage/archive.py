"""The archive: the small objects of a thread's ended runs, as one object.

It is a head and then pages. The head has every record and the keys of each page, so one ranged
request tells what is there.

A small thread's inputs and events mostly repeat its messages. So its archive names the block that
holds those as its **base**, and its last page **leans** on that: it is compressed against it.
"""

import struct
import threading
import zlib
from collections.abc import Iterable, Iterator, Mapping, Set
from typing import Self

import msgspec
from cachetools import LRUCache

from agentvisor.model.errors import DamageError
from agentvisor.storage import keys
from agentvisor.storage.blobs import BlobStore
from agentvisor.storage.delta.chunks import Chunks
from agentvisor.storage.format import frames
from agentvisor.storage.format.records import Block, Row
from agentvisor.storage.format.vocabulary import RUN_VOCABULARY

PAGE_BYTES = 2**20
"""Before compression."""
_FIRST_READ = 2**20
_CACHED_PAGES = 16
_MAX_BYTES = 2**32
_LEVEL = 16
_HEAD_CONTEXT_BYTES = 2**16
_LENGTH = struct.Struct("<I")

Bodies = dict[str, bytes]
"""By key, objects without their envelopes and uncompressed, so that they compress together."""


class Page(Row, frozen=True):
    keys: tuple[str, ...]
    size: int
    crc: int


class Head(Row, frozen=True):
    bodies: Bodies
    pages: tuple[Page, ...]
    base: Block | None = None
    """Collection spares its pack. With a base, the last page is all that does not fill one."""
    leans: bool = False


class Archive:
    """One version of it. The object is replaced by compare-and-swap, so a page can be gone."""

    def __init__(self, store: BlobStore, data: bytes | None) -> None:
        """`data` is the start of the object, with at least its head. None is an empty archive."""
        self._store, self._name, self.data = store, store.url + keys.ARCHIVE, data
        self._head, offset = Head({}, ()), _head_end(data or b"")
        if data is not None:
            sealed = frames.unseal(frames.ARCHIVE, data[_LENGTH.size : offset], self._name)
            with frames.decoding(self._name):
                self._head = msgspec.msgpack.decode(_decompress(sealed), type=Head)
        self.base, self.leans = self._head.base, self._head.leans
        self._base_text: bytes | None = None
        self._spans = []
        for page in self._head.pages:
            self._spans.append(range(offset, offset + page.size))
            offset += page.size
        self._page_of = {key: n for n, page in enumerate(self._head.pages) for key in page.keys}
        self.keys: Set[str] = self._head.bodies.keys() | self._page_of.keys()
        self._pages: LRUCache[int, Bodies] = LRUCache(_CACHED_PAGES)
        self._reading = threading.Lock()

    @classmethod
    def open(cls, store: BlobStore, *, must_exist: bool) -> Self:
        """Its head. Pages are fetched as they are needed."""
        wanted = _FIRST_READ
        data = store.get(keys.ARCHIVE, range(wanted))
        while data and len(data) == wanted < _head_end(data):
            wanted = _head_end(data)
            data = store.get(keys.ARCHIVE, range(wanted))
        return cls(store, _present(store, data, must_exist))

    @classmethod
    def load(cls, store: BlobStore, *, must_exist: bool) -> Self:
        """All of it, checked."""
        while True:
            archive = cls(store, _present(store, store.get(keys.ARCHIVE), must_exist))
            for number in range(len(archive._spans)):
                archive._frame(number)
            if not archive.leans or archive.fetch_base():
                return archive

    def fetch_base(self) -> bool:
        """For an archive that was loaded whole. False if the base has gone with this version."""
        try:
            self._read_base()
        except DamageError:
            if self._store.get(keys.ARCHIVE) == self.data:
                raise
            return False
        return True

    def body(self, key: str) -> bytes:
        if key in self._head.bodies:
            return self._head.bodies[key]
        number = self._page_of[key]
        with self._reading, frames.decoding(self._name):
            if number not in self._pages:
                frame = self._frame(number)
                if self.leans and number == len(self._spans) - 1:
                    raw = frames.decompress(frame, _MAX_BYTES, self._context(self._head.bodies))
                else:
                    raw = _decompress(frame)
                self._pages[number] = msgspec.msgpack.decode(raw, type=Bodies)
            return self._pages[number][key]

    def get(self, key: str) -> bytes | None:
        """The object as its readers know it."""
        if key not in self.keys:
            return None
        return frames.seal(_kind_of(key), frames.compress(self.body(key), 1))

    def rewritten(
        self,
        in_head: Mapping[str, bytes],
        kept: Set[str],
        added: Iterable[tuple[str, bytes]],
        base: Block | None = None,
    ) -> bytes:
        """Another version: `in_head`, what this one has under the keys `kept`, and `added`.

        Pages that lose nothing are copied, so the work goes with what has changed. A new `base` is
        only named: nothing may lean on it until it is known to be spared.
        """
        full = self._head.pages[:-1] if self.base else self._head.pages
        intact = [n for n, page in enumerate(full) if kept >= set(page.keys)]
        moved = kept - {key for n in intact for key in self._head.pages[n].keys}
        in_order = (key for key in (*self._head.bodies, *self._page_of) if key in moved)

        def bodies() -> Iterator[tuple[str, bytes]]:
            yield from ((key, self.body(key)) for key in in_order)
            yield from added

        pages = [(self._head.pages[n], self._frame(n)) for n in intact]
        filling: Bodies = {}
        size = 0
        for key, body in bodies():
            filling[key], size = body, size + len(body)
            if size >= PAGE_BYTES:
                pages.append(_page(filling, _compress(filling)))
                filling, size = {}, 0
        if base is None or not filling:
            return _joined(dict(sorted({**filling, **in_head}.items())), pages, dense=bool(base))
        head = dict(sorted(in_head.items()))
        if self.leans and base == self.base:
            return self._leaning(head, pages, filling)
        return _joined(head, [*pages, _page(filling, _compress(filling))], base, dense=True)

    def leaning(self) -> bytes:
        """Another version, with the same content and base."""
        *full, last = self._head.pages
        pages = [(page, self._frame(number)) for number, page in enumerate(full)]
        return self._leaning(self._head.bodies, pages, {key: self.body(key) for key in last.keys})

    def replace_with(self, data: bytes) -> bool:
        """For an archive that was loaded whole. False if another version has come since."""
        if self.data is None:
            return self._store.create(keys.ARCHIVE, data)
        return self._store.swap(keys.ARCHIVE, self.data, data)

    def _leaning(self, head: Bodies, pages: list[tuple[Page, bytes]], rest: Bodies) -> bytes:
        frame = frames.compress_densely(msgspec.msgpack.encode(rest), self._context(head))
        return _joined(head, [*pages, _page(rest, frame)], self.base, dense=True, leans=True)

    def _context(self, head: Bodies) -> bytes:
        """Part of format version 2. The base comes twice, the second time as JSON would have it."""
        text = self._read_base()
        escaped = text.replace(b"\\", b"\\\\").replace(b'"', b'\\"').replace(b"\n", b"\\n")
        return b"".join(head.values())[-_HEAD_CONTEXT_BYTES:] + text + escaped

    def _read_base(self) -> bytes:
        if self._base_text is None and self.base:
            chunks = Chunks(self._store)
            with frames.decoding(chunks.name(self.base)):
                self._base_text = frames.decompress(chunks.fetch([self.base])[0], _MAX_BYTES)
        return self._base_text or b""

    def _frame(self, number: int) -> bytes:
        span, data = self._spans[number], self.data or b""
        is_here = span.stop <= len(data)
        frame = data[span.start : span.stop] if is_here else self._store.get(keys.ARCHIVE, span)
        if frame is None or zlib.crc32(frame) != self._head.pages[number].crc:
            raise DamageError(f"{self._name} is corrupt at byte {span.start}")
        return frame


def body_of(store: BlobStore, key: str) -> bytes | None:
    """Of a run's loose object, as an archive holds it."""
    if (data := store.get(key)) is None:
        return None
    frame = frames.unseal(_kind_of(key), data, store.url + key)
    with frames.decoding(store.url + key):
        return frames.decompress(frame, _MAX_BYTES)


def _kind_of(key: str) -> bytes:
    return frames.EVENTS if keys.is_event_batch(key) else frames.DOCUMENT


def _present(store: BlobStore, data: bytes | None, must_exist: bool) -> bytes | None:
    if data is None and must_exist:
        raise DamageError(f"{store.url}{keys.ARCHIVE} is missing")
    return data


def _head_end(data: bytes) -> int:
    return _LENGTH.size + int.from_bytes(data[: _LENGTH.size], "little")


def _page(bodies: Bodies, frame: bytes) -> tuple[Page, bytes]:
    return Page(tuple(bodies), len(frame), zlib.crc32(frame)), frame


def _joined(
    bodies: Bodies,
    pages: list[tuple[Page, bytes]],
    base: Block | None = None,
    *,
    dense: bool,
    leans: bool = False,
) -> bytes:
    head = Head(bodies, tuple(page for page, _ in pages), base, leans)
    if dense:
        frame = frames.compress_densely(msgspec.msgpack.encode(head), RUN_VOCABULARY)
        sealed = frames.seal(frames.ARCHIVE, frame, version=frames.DENSE_VERSION)
    else:
        sealed = frames.seal(frames.ARCHIVE, _compress(head))
    return b"".join([_LENGTH.pack(len(sealed)), sealed, *(frame for _, frame in pages)])


def _compress(value: object) -> bytes:
    return frames.compress(msgspec.msgpack.encode(value), _LEVEL, RUN_VOCABULARY)


def _decompress(frame: bytes | memoryview) -> bytes:
    return frames.decompress(frame, _MAX_BYTES, RUN_VOCABULARY)
