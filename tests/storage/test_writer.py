import random
import threading

import pytest

from agentvisor.model.errors import ConflictError, TooLargeError, UnavailableError
from agentvisor.storage.delta import extents
from agentvisor.storage.format.records import Blob, Checkpoint, Write
from agentvisor.storage.log import fold, writer
from agentvisor.storage.log.changes import SaveCheckpoint, SaveWrites
from agentvisor.storage.log.writer import Cursor, Writer
from tests.support.logs import FaultyStore, World, contents, fail_once


def save(name, parent=None):
    return [SaveCheckpoint(Checkpoint("", name, parent, "test"), {})]


def output(name):
    return [SaveWrites(("", name), [Write("task", 0, "out", "", Blob("raw", b"done"))])]


def test_a_write_shares_the_segment_of_the_checkpoint_that_follows(monkeypatch):
    monkeypatch.setattr(writer, "LINGER_SECONDS", 60)
    queue, cursor = Writer(World().open()), Cursor(0)
    queue.submit(save("1"), cursor).result()
    lingering = queue.submit(output("1"), cursor, linger=True)
    queue.submit(save("2", "1"), cursor).result()
    assert lingering.result() is None
    assert cursor.position == 2


def test_a_write_goes_alone_when_nothing_follows():
    world = World()
    queue, cursor = Writer(world.open()), Cursor(0)
    queue.submit(save("1"), cursor).result()
    queue.submit(output("1"), cursor, linger=True).result()
    assert contents(world.open())[0][2] == {("task", 0): b"done"}


def test_nothing_is_built_on_a_commit_whose_outcome_is_unknown():
    world = World()
    queue = Writer(world.open(FaultyStore(world.store, fail_once("before", "create"))))
    cursor = Cursor(0)
    for name in "12":
        with pytest.raises(UnavailableError):
            queue.submit(save(name), cursor).result()
    assert contents(world.open()) == []


def test_two_cursors_on_one_log_conflict():
    queue = Writer(World().open())
    first, second = queue.submit(save("1"), Cursor(0)), queue.submit(save("2"), Cursor(0))
    assert first.result() is None
    assert isinstance(second.exception(), ConflictError)


def test_a_cursor_that_failed_keeps_no_frames_alive():
    queue, stale = Writer(World().open()), Cursor(0)
    queue.submit(save("1"), Cursor(0)).result()
    for name in "23":
        with pytest.raises(ConflictError, match="another writer"):
            queue.submit(save(name), stale).result()
        assert stale.failure.__traceback__ is None


def test_a_fold_that_fails_does_not_fail_the_writer(monkeypatch, caplog):
    monkeypatch.setattr(fold, "MAX_OBJECTS", 2)
    world = World()
    queue = Writer(world.open(FaultyStore(world.store, fail_once("before", "put"))))
    cursor = Cursor(0)
    for name in "123":
        queue.submit(save(name), cursor).result()
    assert "put off" in caplog.text
    assert len(contents(world.open())) == 3


def grow(name, parent, size):
    data = random.Random(0).randbytes(size)
    return [SaveCheckpoint(Checkpoint("", name, parent, "test"), {"v": Blob("raw", data)})]


def test_deferred_changes_are_shown_at_once_and_share_the_next_commit():
    world = World()
    queue, cursor = Writer(world.open()), Cursor(0)
    queue.submit(grow("1", None, 400), cursor, defer=60).result()
    queue.submit([*output("1"), *grow("2", "1", 800)], cursor, defer=60).result()
    shown = contents(queue.log)
    assert (len(shown), cursor.position, contents(world.open())) == (2, 0, [])
    queue.submit(grow("3", "2", 1200), cursor).result()
    assert (cursor.position, contents(world.open())[1:]) == (1, shown)
    assert contents(world.open()) == contents(queue.log)
    assert queue.log.snapshot.heap_end == 1200


def test_a_scan_outlives_the_commit_of_what_it_was_shown():
    queue, cursor = Writer(World().open()), Cursor(0)
    queue.submit(grow("1", None, 400), cursor, defer=60).result()
    queue.submit(save("2", "1"), cursor, defer=60).result()
    scan = queue.log.scan("", lambda view, entry: view.read([*entry.values.values()]))
    assert next(scan) == []
    queue.flush()
    assert [blob.data for blob in next(scan)] == [random.Random(0).randbytes(400)]


@pytest.mark.parametrize("is_flushed", [True, False])
def test_deferred_changes_are_committed_when_nothing_follows(is_flushed):
    world = World()
    queue, cursor = Writer(world.open()), Cursor(0)
    queue.submit(grow("1", None, 400), cursor, defer=600 if is_flushed else 0.01).result()
    if is_flushed:
        queue.flush()
    assert queue.wait_until(queue.is_idle, 60)
    assert (cursor.position, contents(world.open())) == (1, contents(queue.log))


def test_deferred_changes_that_lose_their_number_fail_the_cursor():
    world = World()
    queue, cursor = Writer(world.open()), Cursor(0)
    queue.submit(grow("1", None, 400), cursor, defer=600).result()
    rival = world.save(world.open(), {"v": b"rival" * 100})
    queue.flush()
    assert isinstance(cursor.failure, ConflictError)
    queue.log.refresh()
    assert contents(queue.log) == contents(world.open())
    assert queue.log.snapshot.head_id == rival


def step(namespace, name):
    return [SaveCheckpoint(Checkpoint(namespace, name, None, "test"), {})]


@pytest.fixture
def in_step(monkeypatch):
    """A writer whose last commit held a step of `a` and one of `b`."""
    monkeypatch.setattr(writer, "GATHER_SECONDS", 600)
    queue, cursor = Writer(World().open()), Cursor(0)
    with queue.lending_thread():
        for namespace in "ab":
            queue.submit(step(namespace, "1"), cursor, gather=True)
    assert cursor.position == 1
    return queue, cursor


def test_steps_that_shared_a_commit_wait_to_share_the_next(in_step):
    queue, cursor = in_step
    with queue.lending_thread():
        first = queue.submit(step("a", "2"), cursor, gather=True)
    queue.submit(step("c", "1"), cursor, gather=True, defer=600).result(60)
    assert (first.done(), cursor.position, len(contents(queue.log))) == (False, 1, 3)
    queue.submit(step("b", "2"), cursor, gather=True).result(60)
    assert (first.result(60), cursor.position, queue.log.has_staged) == (None, 2, False)


def test_nothing_else_waits_for_steps_to_gather(in_step):
    queue, cursor = in_step
    held = queue.submit(step("a", "2"), cursor, gather=True)
    queue.submit(save("1"), cursor).result(60)
    assert (held.result(60), cursor.position) == (None, 2)


def test_a_step_goes_alone_when_the_others_stay_away():
    queue, cursor = Writer(World().open()), Cursor(0)
    with queue.lending_thread():
        for namespace in "ab":
            queue.submit(step(namespace, "1"), cursor, gather=True)
    queue.submit(step("a", "2"), cursor, gather=True).result(60)
    assert cursor.position == 2


def test_the_first_of_a_party_answers_for_the_rest(monkeypatch):
    monkeypatch.setattr(writer, "LINGER_SECONDS", 600)
    monkeypatch.setattr(extents, "MAX_VALUE_BYTES", 1000)
    queue, cursor = Writer(World().open()), Cursor(0)
    first = queue.submit(output("1"), cursor, linger=True, party="ours")
    other = queue.submit(save("1"), cursor, linger=True, party="theirs")
    refused = queue.submit(grow("2", None, 2000), cursor, linger=True, party="ours")
    assert [future.done() for future in (first, other, refused)] == [False, False, True]
    queue.flush()
    assert isinstance(first.exception(), TooLargeError)
    assert other.result() is None


def test_a_lent_thread_commits_and_leaves_the_fold_to_the_writers(monkeypatch):
    monkeypatch.setattr(fold, "MAX_OBJECTS", 1)
    world, is_mine, me = World(), {}, threading.current_thread()

    def note(moment, operation, key):
        is_mine[operation] = threading.current_thread() is me

    queue = Writer(world.open(FaultyStore(world.store, note)))
    with queue.lending_thread():
        queue.submit(save("1"), Cursor(0))
    queue.flush()
    assert (is_mine["create"], is_mine["put"]) == (True, False)


def test_an_interrupt_on_a_lent_thread_fails_all_that_it_was_committing():
    def interrupt():
        queue.before_commit = lambda: None
        raise KeyboardInterrupt

    queue, cursor = Writer(World().open()), Cursor(0)
    queue.before_commit = interrupt
    with pytest.raises(KeyboardInterrupt), queue.lending_thread():
        waiting = queue.submit(save("1"), cursor)
    assert isinstance(waiting.exception(0), UnavailableError)
    assert isinstance(queue.submit(save("2"), cursor).exception(60), UnavailableError)
    assert queue.submit(save("3"), Cursor(0)).result(60) is None
