"""Writers beside one another, beside sweeps, and cut short."""

import multiprocessing
import random
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress

import pytest

from agentvisor.model.errors import UnavailableError
from agentvisor.storage.blobs import open_store
from agentvisor.store import keys, sweeping
from agentvisor.store.store import Store
from agentvisor.store.survey import survey
from tests.store.world import HOUR, MINUTE, NOTES, cold, commits, put, sweep_due, values
from tests.support.logs import FaultyStore

LOG = keys.log_id(NOTES)


def write_ten(url, writer):
    store = Store(open_store(url))
    for n in range(10):
        put(store, f"{writer}-{n}")
        if writer == 0:
            sweeping.sweep(store, LOG)


@pytest.mark.parametrize("place", ["folder", "minio"])
@pytest.mark.slow
def test_processes_that_write_one_namespace_at_once_all_succeed(request, tmp_path, place):
    url = tmp_path.as_uri() if place == "folder" else request.getfixturevalue("minio_url")
    with ProcessPoolExecutor(4, multiprocessing.get_context("spawn")) as pool:
        list(pool.map(write_ten, [url] * 4, range(4)))
    expected = {f"{writer}-{n}" for writer in range(4) for n in range(10)}
    assert values(Store(open_store(url))).keys() == expected


def pausing(store, moment, operation, meanwhile):
    """The store in a process that stalls once, at that request, while `meanwhile` happens."""
    pending = [meanwhile]

    def hook(*event):
        if event[:2] == (moment, operation) and pending:
            pending.pop()()

    return Store(FaultyStore(store.blobs, hook), store.clock)


def test_a_slow_put_onto_a_number_that_a_sweep_freed_is_made_again(store):
    put(store, "secret")

    def meanwhile():
        store.write(NOTES, {"secret": None})
        put(store, "rival")
        sweeping.sweep(store, LOG)

    put(pausing(store, "before", "create", meanwhile), "slow")
    assert values(store).keys() == {"rival", "slow"}
    assert store.blobs.get(keys.commit(LOG, 2)) == b""


def test_a_put_that_others_have_built_on_is_not_made_again(store):
    overwrite = lambda: put(store, "a", {"by": "rival"})  # noqa: E731
    put(pausing(store, "after", "create", overwrite), "a", {"by": "first"})
    assert values(store) == {"a": {"by": "rival"}}


def test_a_reader_whose_commits_are_swept_away_reads_the_new_ones(store):
    for key in "abc":
        put(store, key)
    reader = pausing(store, "before", "get", lambda: sweeping.sweep(store, LOG))
    assert reader.get(NOTES, "a")


def test_a_refresh_that_loses_a_race_is_made_again(store, clock):
    put(store, "a", ttl=10)
    clock.now += 9 * MINUTE
    pausing(store, "before", "create", lambda: put(store, "b")).get(NOTES, "a")
    clock.now += 9 * MINUTE
    assert values(store).keys() == {"a", "b"}


@pytest.mark.parametrize("seed", range(30))
def test_no_put_is_lost_whatever_happens_between_requests(store, clock, seed):
    """At any request, its process may die, or stall while others write, sweep and erase."""
    chance = random.Random(seed)
    promised, counter = set(), iter(range(10**6))

    def act(actor, *, may_erase):
        roll = chance.random()
        if roll < 0.6:
            put(actor, key := str(next(counter)))
            promised.add(key)
        elif roll < 0.9 or not may_erase:
            clock.now += HOUR
            sweep_due(actor)
        else:
            promised.clear()
            sweeping.erase(cold(store), NOTES)

    def hook(*_):
        if chance.random() < 0.03:
            raise UnavailableError("killed")
        while chance.random() < 0.15:
            act(store, may_erase=False)

    for _ in range(25):
        with suppress(UnavailableError):
            act(Store(FaultyStore(store.blobs, hook), clock), may_erase=True)
        assert values(store).keys() >= promised

    put(store, "last")
    clock.now += 2 * HOUR
    sweep_due(store)
    assert values(store, ["users"]).keys() >= promised | {"last"}
    assert [finding.damage for finding in survey(store)] == [None]
    assert len(commits(store)) == 1
