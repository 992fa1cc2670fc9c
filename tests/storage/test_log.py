import random
import tracemalloc

import pytest

from agentvisor.model.errors import ConflictError, UnavailableError
from agentvisor.storage.format.records import Begin, End, Tombstone
from agentvisor.storage.log import fold, retain
from agentvisor.storage.log.changes import DropCheckpoints
from agentvisor.storage.log.log import DeletedError
from tests.support.logs import FaultyStore, World, contents, fail_once


def ids(log, namespace=""):
    return [key[1] for key, _, _ in contents(log, namespace)]


def stored_bytes(world):
    return sum(info.size for info in world.store.list())


def test_a_reader_that_follows_a_writer_does_not_keep_every_state():
    world, state = World(), random.Random(0).randbytes(100_000)
    writer, reader = world.open(), world.open()
    tracemalloc.start()
    try:
        for step in range(30):
            world.save(writer, {"state": state + bytes(step)})
            reader.refresh()
            reader.read(lambda view: view.read_entry(view.head("")))
        held, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert held < 10 * len(state)


def test_of_two_writers_the_second_gets_a_conflict():
    world = World()
    first, second = world.open(), world.open()
    won = world.save(first, {"v": b"1"})
    with pytest.raises(ConflictError, match="another writer"):
        world.save(second, {"v": b"2"})
    assert ids(world.open()) == [won]


def test_a_read_does_not_advance_the_position_that_a_writer_commits_from():
    world = World()
    log = world.open()
    world.save(world.open(), {"v": b"theirs"})
    log.refresh()
    with pytest.raises(ConflictError):
        world.save(log, {"v": b"mine"}, at=0)


def test_a_stale_pointer_loses_nothing():
    world = World()
    log, stale = world.open(), world.holder.pointer
    saved = [world.save(log, {"v": bytes([n])}) for n in range(3)]
    log.fold()
    world.holder.pointer = stale
    assert ids(world.open()) == saved[::-1]


def test_an_open_attempt_refuses_other_writers_until_it_ends():
    world = World()
    log = world.open()
    log.commit([Begin(1, "run-1", 1.0, b"nonce")], at=0, attempt=1)
    log.fold()
    with pytest.raises(ConflictError, match="run run-1 is writing"):
        world.save(world.open(), {})
    log.commit([End(1, "run-1", "{}")], at=1, attempt=1)
    assert [world.save(world.open(), {})] == ids(world.open())


@pytest.mark.parametrize("moment", ["before", "after"])
def test_a_failed_put_leaves_the_log_whole(moment):
    world = World()
    log = world.open(FaultyStore(world.store, fail_once(moment, "create")))
    with pytest.raises(UnavailableError):
        world.save(log, {"v": b"a" * 500})
    log.refresh()
    world.save(log, {"v": b"a" * 500 + b"b"})
    stored = [values["v"] for _, values, _ in contents(world.open())]
    assert stored == [b"a" * 500 + b"b", *([b"a" * 500] if moment == "after" else [])]


def test_a_writer_that_loses_a_freed_number_reads_its_rivals_bytes_and_not_its_own():
    world = World(gc_grace=10)
    sleeper, rival = world.open(), world.open()
    world.save(rival, {"state": b"r" * 200})
    rival.fold(full=True)
    world.collect()
    world.time += 11

    with pytest.raises(ConflictError):
        world.save(sleeper, {"state": b"r" * 96 + b"!" * 104})
    assert contents(sleeper) == contents(world.open())


def test_a_paused_writer_cannot_refill_a_collected_number():
    world = World(gc_grace=60)
    sleeper, other = world.open(), world.open()
    kept = world.save(other, {"v": b"kept"})
    other.fold()
    world.time += 61
    world.collect()
    with pytest.raises(ConflictError):
        world.save(sleeper, {"v": b"lost"})
    sleeper.refresh()
    assert ids(sleeper) == ids(world.open()) == [kept]


@pytest.mark.parametrize(("later_saves", "limit"), [(0, 0), (3, 0), (3, 1)])
def test_a_commit_that_was_folded_before_its_writer_woke_is_no_conflict(later_saves, limit):
    world = World(gc_grace=60, limit=limit)

    def stall(moment, operation, key):
        if (moment, operation) == ("after", "create"):
            other = world.open()
            for _ in range(later_saves):
                world.save(other, {"v": b"later"})
            other.fold(full=True)
            world.time += 61

    sleeper = world.open(FaultyStore(world.store, stall))
    if limit:  # its checkpoint has been pruned, so nothing tells
        with pytest.raises(UnavailableError, match="cannot be told"):
            world.save(sleeper, {"v": b"once"})
    else:
        assert world.save(sleeper, {"v": b"once"}) == ids(world.open())[-1]
        assert ids(sleeper) == ids(world.open())


@pytest.mark.parametrize("may_delete", [True, False])
def test_a_writer_that_was_paused_through_a_deletion_is_told_so(may_delete):
    world = World(gc_grace=60)
    store = FaultyStore(world.store)
    sleeper = world.open(store)
    world.holder.pointer, world.time = None, 61
    if not may_delete:
        store.hook = fail_once("before", "delete")

    with pytest.raises(ConflictError, match="was deleted"):
        world.save(sleeper, {"v": b"late"})

    assert len(list(world.store.list())) == (0 if may_delete else 1)


def test_a_reader_whose_packs_were_collected_moves_to_the_new_layout():
    world = World(gc_grace=0)
    writer, data = world.open(), random.Random(0).randbytes(1000)
    world.save(writer, {"v": data})
    writer.fold()
    reader = world.open()
    writer.fold(full=True)
    world.collect()
    assert contents(reader)[0][1] == {"v": data}


def test_of_two_folds_the_second_is_only_garbage():
    world = World()
    saved = world.save(world.open(), {"v": b"v" * 500})
    winner = world.open()
    loser = world.open(
        FaultyStore(world.store, lambda *event: event[:2] == ("before", "put") and winner.fold())
    )
    loser.fold()
    assert world.holder.pointer.layout == winner.layout != loser.layout
    world.collect()
    assert ids(loser) == [saved]


def test_a_tombstone_fences_writers_and_readers():
    world = World()
    late = world.open()
    world.open().commit([Tombstone()], at=0)
    with pytest.raises(ConflictError):
        world.save(late, {})
    with pytest.raises(DeletedError):
        late.refresh()


def test_a_full_fold_frees_what_the_limit_hides():
    rng, world = random.Random(0), World(limit=3)
    log = world.open()
    saved = [world.save(log, {"v": rng.randbytes(10_000)}) for _ in range(20)]
    before = contents(log)
    assert ids(log) == saved[:-4:-1]
    log.fold(full=True)
    world.collect()
    assert contents(world.open()) == before
    assert stored_bytes(world) < 32_000


def test_a_writer_prunes_by_itself():
    rng, world = random.Random(0), World(limit=5)
    log = world.open()
    for _ in range(5 * fold.MAX_OBJECTS):
        world.save(log, {"v": rng.randbytes(1000)})
        log.fold_if_due()
    world.collect()
    assert stored_bytes(world) < 1300 * (fold.MAX_OBJECTS + 10)


def test_a_run_can_be_rolled_back_after_the_limit_has_passed_its_start():
    world = World(limit=2)
    log = world.open()
    start = world.save(log, {"v": b"start" * 100})
    log.commit([Begin(1, "run", 1.0, b"")], at=log.position, attempt=1)
    log.commit([End(1, "run", "{}")], at=log.position, attempt=1)
    for step in range(6):
        world.save(log, {"v": bytes([step])}, run="run")
    log.fold(full=True)
    world.collect()
    log.commit([DropCheckpoints(log.view().saved_by({"run"}))], at=log.position)
    assert contents(world.open()) == [(("", start), {"v": b"start" * 100}, {})]


def test_a_cold_read_of_the_head_does_not_grow_with_history():
    rng, world = random.Random(0), World()
    log = world.open()
    for _ in range(1500):
        world.save(log, {"v": rng.randbytes(2000)})
        log.fold_if_due()
    log.fold()
    counting = FaultyStore(world.store)
    view = world.open(counting, prefetch=True).view()
    view.read_entry(view.head(""))
    assert counting.counts == {"get": 2, "list": 1}


def rebuilt_channel(world, steps):
    """A channel that has a value at every 20th checkpoint, and only writes in between."""
    rng, log, value = random.Random(0), world.open(), b""
    for step in range(steps):
        values, needs = ({}, ("v",)) if step % 20 else ({"v": value}, ())
        item = rng.randbytes(500)
        world.write(log, world.save(log, values, needs=needs), item, channel="v")
        value += item
        if step % 7 == 6:
            log.fold(full=step == 48)
            log = world.open()
    return value


def test_a_rebuilt_channels_next_value_is_a_delta_on_its_last():
    world = World()
    value = rebuilt_channel(world, 201)
    [(_, values, _), *_] = contents(log := world.open())
    assert values["v"] == value[:-500]
    assert log.snapshot.heap_end <= 2 * len(value)  # once as a write, and once in a value


def test_opening_a_log_fetches_all_that_rebuilds_a_channel():
    world = World()
    value = rebuilt_channel(world, 99)
    counting = FaultyStore(world.store)
    view = world.open(counting, prefetch=True).view()
    counting.counts.clear()

    *ancestors, seed = retain.needed_ancestors(view.head(""), view.stored)
    written = [entry.writes[0].value for entry in (seed, *reversed(ancestors))]

    assert b"".join(blob.data for blob in view.read([seed.values["v"], *written])) == value[:-500]
    assert not counting.counts


def test_a_large_heap_is_rewritten_only_where_it_was_pruned(monkeypatch):
    monkeypatch.setattr(fold, "HEAP_PACK_BYTES", 20_000)
    rng, world = random.Random(0), World(limit=8)
    log = world.open()
    for _ in range(8):
        world.save(log, {"v": rng.randbytes(10_000)})
    log.fold(full=True)
    before = [pack.key for pack in log.snapshot.heap_packs]
    for _ in range(2):
        world.save(log, {"v": b"small"})
    shown = contents(log)
    log.fold(full=True)
    world.collect()
    assert [pack.key for pack in log.snapshot.heap_packs] == before[1:]
    assert contents(world.open()) == shown
