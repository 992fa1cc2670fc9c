"""What reads and writes cost, in requests and in requests that wait for one another."""

import threading

import pytest

from agentvisor.store import vectors
from agentvisor.store.items import Put
from agentvisor.store.store import Store
from tests.store.world import MINUTE, NOTES, put
from tests.support.logs import FaultyStore

QUIET = 0.1


class Rounds:
    """Holds each request until no more arrive, and then lets all go: that is one round trip."""

    def __init__(self):
        self.sizes = []
        self._waiting = 0
        self._changed = threading.Condition()

    def __call__(self, moment, *_):
        if moment != "before":
            return
        with self._changed:
            self._waiting += 1
            arrival, number = self._waiting, len(self.sizes)
            while not self._changed.wait_for(lambda: len(self.sizes) > number, QUIET):
                if self._waiting == arrival:
                    self.sizes.append(arrival)
                    self._waiting = 0
                    self._changed.notify_all()


def counted(store):
    """A cold store on the same objects, and the number of requests in each of its rounds."""
    rounds = Rounds()
    blobs = FaultyStore(store.blobs, rounds)
    blobs.parallelism = 96
    return Store(blobs, store.clock), rounds.sizes


@pytest.mark.parametrize(
    ("writes", "ttl"),
    [(1, None), (1000, None), (1023, 60), (2047, None)],
    ids=["in one batch", "one by one", "with a ttl to refresh", "with the longest chain"],
)
def test_a_cold_search_of_1000_items_takes_3_requests_in_series_and_20_in_all(
    store, clock, writes, ttl
):
    def item(n):
        return Put.of({"n": n}, ttl).with_vectors([vectors.pack([1, n], 2)])

    if writes == 1:
        store.write(NOTES, {str(n): item(n) for n in range(1000)})
    else:
        for n in range(writes):
            store.write(NOTES, {str(n % 1000): item(n % 1000)})
    clock.now += 30 * MINUTE
    reader, rounds = counted(store)

    found = reader.search(NOTES, query=vectors.pack([1, 0], 2), limit=1000)

    assert len(found) == 1000
    assert len(rounds) == (3 if ttl else 2)
    assert sum(rounds) <= 14


def test_a_warm_read_is_one_request_and_a_warm_put_three(store):
    put(store, "a")
    warm, rounds = counted(store)
    warm.get(NOTES, "a")

    rounds.clear()
    warm.get(NOTES, "a")
    assert rounds == [1]

    rounds.clear()
    put(warm, "b")
    assert rounds == [1, 1, 1]


def test_a_search_over_namespaces_reads_32_at_a_time_and_stops_at_a_full_page(store):
    for n in range(64):
        put(store, "a", namespace=("users", f"{n:02}"))

    reader, rounds = counted(store)
    assert len(reader.search(["users"], limit=100)) == 64
    assert rounds == [2, 32, 32, 32, 32]

    reader, rounds = counted(store)
    assert len(reader.search(["users"], limit=10)) == 10
    assert rounds == [2, 32, 32]
