"""A run's events: numbered batches under the run's prefix, each written with a create-only put.

All of a run's attempts share one sequence. Whoever takes a writer's next number stops that writer
for good, so every reader sees the same events in the same order.
"""

import msgspec

from agentvisor.storage import keys
from agentvisor.storage.blobs import BlobStore
from agentvisor.storage.format import frames

_MAX_BYTES = 2**31


class Batch(msgspec.Struct, frozen=True, array_like=True):
    attempt: int = 0
    events: list[tuple[str, bytes]] = []
    """Each is a name and its data as JSON."""
    is_last: bool = False
    """The attempt writes no batch after this one."""
    states: dict[str, bytes] = {}
    """By event name, a digest of the latest state that was streamed."""


class EventLog:
    def __init__(self, store: BlobStore, run_id: str) -> None:
        self.store = store.under(keys.run_events(run_id))

    def read(self, number: int) -> Batch | None:
        data = self.store.get(_key(number))
        return None if data is None else self._decode(number, data)

    def require(self, number: int) -> Batch:
        return self._decode(number, self.store.get(_key(number)))

    def append(self, number: int, batch: Batch) -> bool:
        """Write the batch under `number`. False if another writer has taken that number."""
        packed = frames.compress(msgspec.msgpack.encode(batch), 3)
        return self.store.create(_key(number), frames.seal(frames.EVENTS, packed))

    def last_number(self, known: int = 0) -> int:
        """The last batch's number, counting from 1. Only batches after `known` are looked for."""
        listed = self.store.list(after=_key(known))
        return max((int(info.key) for info in listed), default=known)

    def tail(self) -> tuple[int, Batch]:
        number = self.last_number()
        return number, self.require(number) if number else Batch()

    def fence(self, attempt: int) -> None:
        """Make sure that the attempt adds nothing more, even if it is still alive somewhere."""
        while True:
            number, last = self.tail()
            if is_over(attempt, last):
                return
            if self.append(number + 1, Batch(attempt, is_last=True, states=last.states)):
                return

    def _decode(self, number: int, data: bytes | None) -> Batch:
        name = self.store.url + _key(number)
        body = frames.unseal(frames.EVENTS, data, name)
        with frames.decoding(name):
            return msgspec.msgpack.decode(frames.decompress(body, _MAX_BYTES), type=Batch)


def is_over(attempt: int, last: Batch) -> bool:
    return last.attempt > attempt or (last.attempt == attempt and last.is_last)


def _key(number: int) -> str:
    return f"{number:08d}"
