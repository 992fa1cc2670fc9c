import pytest

from agentvisor.model.errors import ConflictError, UnavailableError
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
