"""The structures of format version 1.

They are stored as MessagePack arrays, so a field is never moved or removed, and a new one goes
last with a default.
"""

from typing import Generic, NamedTuple, TypeVar

from msgspec import Struct

Key = tuple[str, str]
"""A checkpoint's namespace and id."""

ROOT = ""
"""The namespace of the agent itself."""

V = TypeVar("V")


class Blob(NamedTuple):
    """A value as the framework's serializer gave it. Nothing in storage looks inside."""

    encoding: str
    data: bytes


class Row(Struct, array_like=True, frozen=True):
    pass


class Value(Row, frozen=True):
    """Where a blob's bytes are: a few held in place, and then extents of the thread's heap."""

    encoding: str
    inline: bytes
    extents: bytes = b""


Step = int | bytes | tuple[bytes, int, int]
"""Take so many new heap bytes; all of the value with this digest; or a stretch of that value."""


class Delta(Row, frozen=True):
    """A value as a segment writes it: in terms of values that its reader already has."""

    encoding: str
    inline: bytes
    steps: tuple[Step, ...] = ()


class Checkpoint(Row, frozen=True):
    namespace: str
    id: str
    parent: str | None
    format: str
    """The adapter that wrote it."""
    body: tuple[str, bytes] = ("", b"")
    metadata: bytes = b"{}"
    run: str | None = None
    owner: Key | None = None
    """The checkpoint whose step started this namespace. The namespace is pruned with it."""
    needs: tuple[str, ...] = ()
    """Channels that are rebuilt from ancestors, back to the one that holds a value."""
    unfinished: bool = False
    """The agent has steps left to run from here."""

    @property
    def key(self) -> Key:
        return self.namespace, self.id


class Write(Row, Generic[V], frozen=True):
    """One output of a task. A negative index replaces its slot; otherwise the first one stays."""

    task: str
    index: int
    channel: str
    path: str
    value: V


class Entry(Row, frozen=True):
    """A checkpoint with all that belongs to it."""

    checkpoint: Checkpoint
    order: int
    """Its rank in the thread's commit order. Ids come from clocks, so order never rests on them."""
    depth: int
    """Its rank within its namespace, which the history limit counts."""
    values: dict[str, Value]
    writes: tuple[Write[Value], ...] = ()

    @property
    def key(self) -> Key:
        return self.checkpoint.key

    def all_values(self) -> list[Value]:
        return [*self.values.values(), *(write.value for write in self.writes)]


class Save(Row, tag=1, frozen=True):
    """A new checkpoint, which becomes the head of its namespace."""

    checkpoint: Checkpoint
    depth: int
    values: dict[str, Delta]


class AddWrites(Row, tag=2, frozen=True):
    key: Key
    writes: tuple[Write[Delta], ...]
    early: bool = False
    """These writes were committed before their checkpoint."""


class Restate(Row, tag=3, frozen=True):
    """An old entry written out again, so that no reader or fold has to find the original."""

    checkpoint: Checkpoint
    order: int
    depth: int
    values: dict[str, Delta]
    writes: tuple[Write[Delta], ...]
    head: bool = False


class Drop(Row, tag=4, frozen=True):
    keys: tuple[Key, ...]


class Begin(Row, tag=5, frozen=True):
    attempt: int
    run: str
    time: float
    nonce: bytes
    """Differs between two deliveries of one attempt, so a read-back tells which of them won."""


class End(Row, tag=6, frozen=True):
    attempt: int
    run: str
    ending: str
    """The `Ending`, as JSON."""


class Applied(Row, tag=7, frozen=True):
    """This segment holds the first effect of the run's input."""

    run: str
    answers: tuple[int, ...] = ()
    """It also holds what the agent made of these answers, by their places among the run's."""


class Tombstone(Row, tag=8, frozen=True):
    pass


Mark = Begin | End | Applied | Tombstone
Record = Save | AddWrites | Restate | Drop | Mark


class Chunk(Row, frozen=True):
    """A compressed stretch of a segment or pack that can be fetched and checked by itself."""

    key: str
    offset: int
    size: int
    crc: int


class Block(Chunk, frozen=True):
    """Heap bytes with addresses from `start` up to `end`."""

    start: int
    end: int
    sparse: bool = False
    """The block has holes, and begins with a list of the extents that it holds."""
    cold: bool = False
    """Only history needs the block, so reading a head skips it."""


class Page(Chunk, frozen=True):
    """Entries, newest first. The fields below let a reader skip the page without fetching it."""

    floor: int
    """Every entry of this order or more is in this page or a newer one."""
    lowest: int
    first_id: str
    last_id: str
    namespaces: frozenset[int]
    """The CRC-32 of each namespace that has an entry in the page."""


class Pack(Row, frozen=True):
    """What one fold made of the history from `first_order` and the heap from `first_address`."""

    key: str
    size: int
    first_order: int
    first_address: int
    blocks: tuple[Block, ...]
    pages: tuple[Page, ...]


class HeapPack(Row, frozen=True):
    """A large stretch of heap alone. It is rewritten only when some of it is no longer wanted."""

    key: str
    size: int
    start: int
    end: int
    held: int
    blocks: tuple[Block, ...]
