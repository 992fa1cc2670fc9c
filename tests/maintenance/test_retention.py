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


def due(samples, **later):
    return set(due_for_expiry(samples.services, datetime.now(UTC) + timedelta(**later)))


def one_of_each(samples):
    samples.turn("idle")
    samples.turn("paused", "sure?")
    failed = samples.start("failed")
    samples.delivery().begin().end(Kind.AGENT_ERROR)
    samples.join(failed)
    samples.start("running")
    samples.delivery().begin()
    samples.wait_until_listed("idle", "paused", "failed", "running")


def expire(samples, thread_id="t"):
    return expire_if_due(samples.services, thread_id)


def test_nothing_expires_by_default(samples):
    one_of_each(samples)
    assert not due(samples, days=36500)
    assert not any(expire(samples, name) for name in ("idle", "paused", "failed", "running"))


def test_each_setting_selects_its_own_threads_and_none_that_runs(configure):
    samples = configure(retention_idle_ttl="1d", retention_paused_ttl="30d")
    one_of_each(samples)
    wait_for(lambda: due(samples, days=2) == {"idle", "failed"})
    assert due(samples, days=31) == {"idle", "failed", "paused"}
    assert not due(samples, hours=23)
    assert expire(samples, "idle") is None


def test_the_command_removes_whole_threads(configure):
    samples = configure(retention_idle_ttl="0.001ms")
    one_of_each(samples)
    wait_for(lambda: due(samples) == {"idle", "failed"})
    before, paused = samples.stored("idle"), samples.contents("paused")
    rehearsal = agentvisor("expire", "--dry-run").output
    assert "idle: would expire" in rehearsal
    assert samples.stored("idle") == before
    done = agentvisor("expire").output
    assert "Expired 2 threads" in done
    assert rehearsal.partition("and free ")[2] == done.partition("and freed ")[2] != ""
    wait_for(lambda: not samples.stored("idle") and not samples.stored("failed"))
    assert samples.threads.find("idle") is None
    assert samples.contents("paused") == paused
    assert samples.summary("running").status == "busy"


def test_a_threads_own_ttl_overrides_the_settings(configure):
    samples = configure(retention_idle_ttl="0.001ms")
    samples.turn("kept")
    samples.turn("brief", "sure?")
    samples.start("running")
    samples.set_ttl("kept", 3600)
    samples.set_ttl("brief", 0)
    samples.set_ttl("running", 0)
    wait_for(lambda: due(samples) == {"brief"})
    assert expire(samples, "kept") is expire(samples, "running") is None
    assert expire(samples, "brief").freed_bytes
    assert samples.threads.find("brief") is None


def test_keep_latest_leaves_the_state_and_its_question(samples):
    for topic in "one", "two", "three?":
        samples.turn(topic=topic)
    before = samples.contents()
    samples.set_ttl("t", 0, "keep_latest")
    assert expire(samples).freed_bytes
    after = samples.contents()
    assert [namespace for namespace, _ in after].count("") == 1
    assert after == {key: before[key] for key in after}
    assert samples.summary().status == "interrupted"
    assert expire(samples) is None
    wait_for(lambda: not due(samples, days=365))
    assert len(samples.approve()["notes"]) == 3
    wait_for(lambda: due(samples) == {"t"})


def test_a_run_that_arrives_first_keeps_the_thread(configure):
    samples = configure(retention_idle_ttl="0.001ms")
    samples.turn()
    before = samples.contents()
    samples.store.hook = once("after", "list", "log/", lambda: samples.start(after_seconds=3600))
    assert expire(samples) is None
    assert samples.contents() == before


def test_a_run_that_arrives_second_is_told_that_the_thread_is_gone(configure):
    samples = configure(retention_idle_ttl="0.001ms")
    samples.turn()

    def start():
        with pytest.raises(NotFoundError, match="expired"):
            samples.start()

    samples.store.hook = once("before", "create", "log/", start)
    assert expire(samples).freed_bytes
    assert samples.threads.find("t") is None


def test_a_writer_that_beats_the_tombstone_keeps_the_thread(configure):
    samples = configure(retention_idle_ttl="0.001ms")
    samples.turn()
    samples.store.hook = once("before", "create", "log/", samples.turn)
    assert expire(samples) is None
    assert len(next(iter(samples.contents().values()))[1]["notes"]) == 2
    assert samples.start().id == samples.summary().active_run


def test_a_commit_that_temporal_never_heard_of_is_activity(configure):
    samples = configure(retention_idle_ttl="0.001ms")
    samples.turn()
    thread = samples.threads.get("t")
    thread.pointers.publish = lambda _: None
    log = thread.open_log()
    log.commit([SaveCheckpoint(Checkpoint("", "unheard", None, "test"), {})], at=log.position)
    assert expire(samples) is None
    assert samples.summary().pointer.head == "unheard"


def test_deleting_removes_the_content_at_once_and_fences_writers(configure):
    samples = configure(storage_gc_grace="1h")
    samples.turn(topic="planted")
    samples.compact()
    samples.turn(topic="planted?")
    samples.saver.copy_thread("t", "copy")
    copied, stale = samples.contents("copy"), samples.threads.get("t").open_log()
    samples.threads.delete(samples.threads.get("t"))
    assert sum(samples.stored().values()) == 0
    with pytest.raises(ConflictError):
        stale.commit([SaveCheckpoint(Checkpoint("", "late", None, "test"), {})], at=stale.position)
    assert samples.contents("copy") == copied
    assert samples.approve("copy")["verdict"] == "yes"
    assert AgentVisorCheckpointer().get_tuple(config("t")) is None
    samples.threads.create("t")
    assert samples.contents() == {}


def test_a_run_finishes_a_deletion_that_died_after_its_tombstone(samples):
    samples.turn()
    thread = samples.threads.get("t")
    log = thread.open_log()
    log.commit([Tombstone()], at=log.position)
    samples.start()
    event = samples.events.get(timeout=60)
    with pytest.raises(NotFoundError):
        samples.services.open_log(Generation.model_validate(event["ticket"]), thread.pointers)
    wait_for(lambda: not samples.stored())
    assert samples.threads.find("t") is None


def test_a_killed_writers_partial_file_goes_with_the_thread(samples, tmp_path):
    samples.turn()
    [folder] = (tmp_path / "blobs" / keys.thread_prefix("t")).glob("*/log")
    partial = folder / ".partial-0123"
    partial.write_bytes(b"content")
    os.utime(partial, (0, 0))
    samples.threads.delete(samples.threads.get("t"))
    wait_for(lambda: not (tmp_path / "blobs" / keys.thread_prefix("t")).exists())


def test_a_longer_ttl_that_arrives_second_is_refused_and_not_lost(samples):
    samples.turn()
    samples.set_ttl("t", 0)

    def extend():
        with pytest.raises(NotFoundError, match="expired"):
            samples.set_ttl("t", 3600)

    samples.store.hook = once("before", "create", "log/", extend)
    assert expire(samples).freed_bytes


@pytest.mark.parametrize("grace", [0, 3600])
def test_what_a_guest_writes_after_the_deletion_is_swept(samples, grace):
    thread, late = samples.threads.create("t"), keys.run_result("late", 1)
    sweeps = tuple(range(1, 60))
    samples.services.workflows.start_purge(
        Purge(**thread.generation.model_dump(), gc_grace=grace, sweeps=sweeps)
    )
    wait_for(lambda: keys.PROFILE not in samples.stored() and (grace or not samples.stored()))
    thread.store.put(late, b"content")
    wait_for(lambda: late not in samples.stored())
    assert (keys.DELETED in samples.stored()) == bool(grace)


def test_deleting_a_damaged_thread_fences_a_writer_that_has_it_open(configure):
    samples = configure(storage_gc_grace="1h")
    samples.turn()
    thread = samples.threads.get("t")
    log = thread.open_log()
    thread.store.put("log/000000000001", b"rubbish")
    samples.threads.delete(thread)
    with pytest.raises(ConflictError):
        log.commit([SaveCheckpoint(Checkpoint("", "late", None, "test"), {})], at=log.position)
    assert sum(samples.stored().values()) == 0


def test_a_create_that_died_goes_with_the_thread_that_took_its_place(samples):
    samples.store.hook = once("after", "put", keys.PROFILE, kill)
    with pytest.raises(Killed):
        samples.threads.create("t", {"card": "4242"})
    samples.threads.delete(samples.threads.create("t"))
    assert sum(samples.stored().values()) == 0
    assert agentvisor("verify", "--rebuild").output.startswith("Verified 0 threads")


def test_a_patch_that_outlives_a_deletion_leaves_nothing_to_rebuild(samples):
    thread = samples.threads.create("t")

    def delete(moment, operation, key):
        if (moment, operation, key) == ("before", "put", keys.PROFILE):
            AgentVisorCheckpointer().delete_thread("t")
            wait_for(lambda: not any(samples.stored().values()))

    samples.store.hook = delete
    with pytest.raises(NotFoundError):
        samples.threads.revise(thread, {"card": "4242"}, None)
    assert keys.PROFILE not in samples.stored()
