import os
from datetime import UTC, datetime, timedelta

import pytest

from agentvisor.langgraph import AgentVisorCheckpointer
from agentvisor.maintenance.retention import due_for_expiry, expire_if_due
from agentvisor.model.attempts import Kind
from agentvisor.model.errors import ConflictError, NotFoundError
from agentvisor.storage import keys
from agentvisor.storage.format.records import Checkpoint, Tombstone
from agentvisor.storage.log.changes import SaveCheckpoint
from agentvisor.workflow.messages import Generation, Purge
from tests.maintenance.sample_threads import Killed, agentvisor, config, kill, once
from tests.support import wait_for


def due(yard, **later):
    return set(due_for_expiry(yard.services, datetime.now(UTC) + timedelta(**later)))


def one_of_each(yard):
    yard.turn("idle")
    yard.turn("paused", "sure?")
    failed = yard.start("failed")
    yard.delivery().begin().end(Kind.AGENT_ERROR)
    yard.join(failed)
    yard.start("running")
    yard.delivery().begin()
    yard.wait_until_listed("idle", "paused", "failed", "running")


def expire(yard, thread_id="t"):
    return expire_if_due(yard.services, thread_id)


def test_nothing_expires_by_default(yard):
    one_of_each(yard)
    assert not due(yard, days=36500)
    assert not any(expire(yard, name) for name in ("idle", "paused", "failed", "running"))


def test_each_setting_selects_its_own_threads_and_none_that_runs(configure):
    yard = configure(retention_idle_ttl="1d", retention_paused_ttl="30d")
    one_of_each(yard)
    wait_for(lambda: due(yard, days=2) == {"idle", "failed"})
    assert due(yard, days=31) == {"idle", "failed", "paused"}
    assert not due(yard, hours=23)
    assert expire(yard, "idle") is None


def test_the_command_removes_whole_threads(configure):
    yard = configure(retention_idle_ttl=0)
    one_of_each(yard)
    wait_for(lambda: due(yard) == {"idle", "failed"})
    before, paused = yard.stored("idle"), yard.contents("paused")
    rehearsal = agentvisor("expire", "--dry-run").output
    assert "idle: would expire" in rehearsal
    assert yard.stored("idle") == before
    done = agentvisor("expire").output
    assert "Expired 2 threads" in done
    assert rehearsal.partition("and free ")[2] == done.partition("and freed ")[2] != ""
    wait_for(lambda: not yard.stored("idle") and not yard.stored("failed"))
    assert yard.threads.find("idle") is None
    assert yard.contents("paused") == paused
    assert yard.summary("running").status == "busy"


def test_a_threads_own_ttl_overrides_the_settings(configure):
    yard = configure(retention_idle_ttl=0)
    yard.turn("kept")
    yard.turn("brief", "sure?")
    yard.start("running")
    yard.set_ttl("kept", 3600)
    yard.set_ttl("brief", 0)
    yard.set_ttl("running", 0)
    wait_for(lambda: due(yard) == {"brief"})
    assert expire(yard, "kept") is expire(yard, "running") is None
    assert expire(yard, "brief").freed_bytes
    assert yard.threads.find("brief") is None


def test_keep_latest_leaves_the_state_and_its_question(yard):
    for topic in "one", "two", "three?":
        yard.turn(topic=topic)
    before = yard.contents()
    yard.set_ttl("t", 0, "keep_latest")
    assert expire(yard).freed_bytes
    after = yard.contents()
    assert [namespace for namespace, _ in after].count("") == 1
    assert after == {key: before[key] for key in after}
    assert yard.summary().status == "interrupted"
    assert expire(yard) is None
    wait_for(lambda: not due(yard, days=365))
    assert len(yard.approve()["notes"]) == 3
    wait_for(lambda: due(yard) == {"t"})


def test_a_run_that_arrives_first_keeps_the_thread(configure):
    yard = configure(retention_idle_ttl=0)
    yard.turn()
    before = yard.contents()
    yard.store.hook = once("after", "list", "log/", lambda: yard.start(after_seconds=3600))
    assert expire(yard) is None
    assert yard.contents() == before


def test_a_run_that_arrives_second_is_told_that_the_thread_is_gone(configure):
    yard = configure(retention_idle_ttl=0)
    yard.turn()

    def start():
        with pytest.raises(NotFoundError, match="expired"):
            yard.start()

    yard.store.hook = once("before", "create", "log/", start)
    assert expire(yard).freed_bytes
    assert yard.threads.find("t") is None


def test_a_writer_that_beats_the_tombstone_keeps_the_thread(configure):
    yard = configure(retention_idle_ttl=0)
    yard.turn()
    yard.store.hook = once("before", "create", "log/", yard.turn)
    assert expire(yard) is None
    assert len(next(iter(yard.contents().values()))[1]["notes"]) == 2
    assert yard.start().status == "running"


def test_a_commit_that_temporal_never_heard_of_is_activity(configure):
    yard = configure(retention_idle_ttl=0)
    yard.turn()
    thread = yard.threads.get("t")
    thread.pointers.publish = lambda _: None
    log = thread.open_log()
    log.commit([SaveCheckpoint(Checkpoint("", "unheard", None, "test"), {})], at=log.position)
    assert expire(yard) is None
    assert yard.summary().pointer.head == "unheard"


def test_deleting_removes_the_content_at_once_and_fences_writers(configure):
    yard = configure(storage_gc_grace="1h")
    yard.turn(topic="planted")
    yard.compact()
    yard.turn(topic="planted?")
    yard.saver.copy_thread("t", "copy")
    copied, stale = yard.contents("copy"), yard.threads.get("t").open_log()
    yard.threads.delete(yard.threads.get("t"))
    assert sum(yard.stored().values()) == 0
    with pytest.raises(ConflictError):
        stale.commit([SaveCheckpoint(Checkpoint("", "late", None, "test"), {})], at=stale.position)
    assert yard.contents("copy") == copied
    assert yard.approve("copy")["verdict"] == "yes"
    assert AgentVisorCheckpointer().get_tuple(config("t")) is None
    yard.threads.create("t")
    assert yard.contents() == {}


def test_a_run_finishes_a_deletion_that_died_after_its_tombstone(yard):
    yard.turn()
    thread = yard.threads.get("t")
    log = thread.open_log()
    log.commit([Tombstone()], at=log.position)
    yard.start()
    event = yard.events.get(timeout=60)
    with pytest.raises(NotFoundError):
        yard.services.open_log(Generation.model_validate(event["ticket"]), thread.pointers)
    wait_for(lambda: not yard.stored())
    assert yard.threads.find("t") is None


def test_a_killed_writers_partial_file_goes_with_the_thread(yard, tmp_path):
    yard.turn()
    [folder] = (tmp_path / "blobs" / keys.thread_prefix("t")).glob("*/log")
    partial = folder / ".partial-0123"
    partial.write_bytes(b"content")
    os.utime(partial, (0, 0))
    yard.threads.delete(yard.threads.get("t"))
    wait_for(lambda: not (tmp_path / "blobs" / keys.thread_prefix("t")).exists())


def test_a_longer_ttl_that_arrives_second_is_refused_and_not_lost(yard):
    yard.turn()
    yard.set_ttl("t", 0)

    def extend():
        with pytest.raises(NotFoundError, match="expired"):
            yard.set_ttl("t", 3600)

    yard.store.hook = once("before", "create", "log/", extend)
    assert expire(yard).freed_bytes


@pytest.mark.parametrize("grace", [0, 3600])
def test_what_a_guest_writes_after_the_deletion_is_swept(yard, grace):
    thread, late = yard.threads.create("t"), keys.run_result("late", 1)
    sweeps = tuple(range(1, 60))
    yard.services.workflows.start_purge(
        Purge(**thread.generation.model_dump(), gc_grace=grace, sweeps=sweeps)
    )
    wait_for(lambda: keys.PROFILE not in yard.stored() and (grace or not yard.stored()))
    thread.store.put(late, b"content")
    wait_for(lambda: late not in yard.stored())
    assert (keys.DELETED in yard.stored()) == bool(grace)


def test_deleting_a_damaged_thread_fences_a_writer_that_has_it_open(configure):
    yard = configure(storage_gc_grace="1h")
    yard.turn()
    thread = yard.threads.get("t")
    log = thread.open_log()
    thread.store.put("log/000000000001", b"rubbish")
    yard.threads.delete(thread)
    with pytest.raises(ConflictError):
        log.commit([SaveCheckpoint(Checkpoint("", "late", None, "test"), {})], at=log.position)
    assert sum(yard.stored().values()) == 0


def test_a_create_that_died_goes_with_the_thread_that_took_its_place(yard):
    yard.store.hook = once("after", "put", keys.PROFILE, kill)
    with pytest.raises(Killed):
        yard.threads.create("t", {"card": "4242"})
    yard.threads.delete(yard.threads.create("t"))
    assert sum(yard.stored().values()) == 0
    assert agentvisor("verify", "--rebuild").output.startswith("Verified 0 threads")


def test_a_patch_that_outlives_a_deletion_leaves_nothing_to_rebuild(yard):
    thread = yard.threads.create("t")

    def delete(moment, operation, key):
        if (moment, operation, key) == ("before", "put", keys.PROFILE):
            AgentVisorCheckpointer().delete_thread("t")
            wait_for(lambda: not any(yard.stored().values()))

    yard.store.hook = delete
    with pytest.raises(NotFoundError):
        yard.threads.revise(thread, {"card": "4242"}, None)
    assert keys.PROFILE not in yard.stored()
