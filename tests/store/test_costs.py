"""What reads and writes cost, in requests and in requests that wait for one another."""

import threading
from collections import deque
from contextlib import contextmanager

import pytest

from agentvisor.store import keys, sweeping, vectors
from agentvisor.store.items import Put
from agentvisor.store.store import Store
from tests.store.world import MINUTE, NOTES, put
from tests.support.logs import FaultyStore


@contextmanager
def costing(store, *rounds):
    """A cold store that must make exactly these rounds of requests.

    Each request is held until its whole round has arrived, so none of them can wait for another.
    """
    barriers = [threading.Barrier(size, timeout=60) for size in rounds]
    places = deque(barrier for barrier in barriers for _ in range(barrier.parties))

    def hold(moment, operation, key):
        if moment == "before":
            assert places, f"one request too many: {operation} {key}"
            places.popleft().wait()

    blobs = FaultyStore(store.blobs, hold)
    blobs.parallelism = 96
    yield Store(blobs, store.clock)
    assert not places


@pytest.mark.parametrize(
    ("commits", "ttl", "rounds"),
    [(1, None, [2, 1]), (1000, None, [2, 6]), (1023, 60, [2, 10, 1]), (2047, None, [2, 11])],
    ids=["in one batch", "one by one", "with a ttl to refresh", "with the longest chain"],
)
def test_a_cold_search_of_1000_items_is_within_3_requests_in_series_and_20_in_all(
    store, clock, commits, ttl, rounds
):
    def item(n):
        return Put.of({"n": n}, ttl).with_vectors([vectors.pack([1, n], 2)])

    if commits == 1:
        store.write(NOTES, {str(n): item(n) for n in range(1000)})
    else:
        for n in range(commits):
            store.write(NOTES, {str(n % 1000): item(n % 1000)})
    clock.now += 30 * MINUTE

    with costing(store, *rounds) as reader:
        assert len(reader.search(NOTES, query=vectors.pack([1, 0], 2), limit=1000)) == 1000


def test_a_warm_read_is_one_request_and_a_warm_put_three(store):
    put(store, "a")
    cold_get, warm_get, warm_put = [1, 1], [1], [1, 1, 1]
    with costing(store, *cold_get, *warm_get, *warm_put) as user:
        assert user.get(NOTES, "a") == user.get(NOTES, "a")
        put(user, "b")


def test_a_search_over_namespaces_reads_32_at_a_time_and_stops_at_a_full_page(store):
    for n in range(64):
        put(store, "a", namespace=("users", f"{n:02}"))
    with costing(store, 2, 32, 32, 32, 32) as reader:
        assert len(reader.search(["users"], limit=100)) == 64
    with costing(store, 2, 32, 32) as reader:
        assert len(reader.search(["users"], limit=10)) == 10


def test_a_swept_namespace_is_one_listing_and_one_get(store):
    for key in "abcdef":
        put(store, key)
    sweeping.sweep(store, keys.log_id(NOTES))
    with costing(store, 1, 1) as reader:
        assert reader.get(NOTES, "a")
