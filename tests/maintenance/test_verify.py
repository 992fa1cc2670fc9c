import json
from datetime import UTC, datetime, timedelta

import pytest

from agentvisor.hosting.leases import renew_lease
from agentvisor.maintenance.verify import damage_in
from agentvisor.model.attempts import Kind
from agentvisor.model.errors import ConflictError, DamageError
from agentvisor.model.runs import Standing
from agentvisor.runs.read import get_run
from agentvisor.storage import documents, keys
from agentvisor.storage.events import Batch, EventLog
from agentvisor.storage.format.records import Checkpoint, Tombstone
from agentvisor.storage.log.changes import SaveCheckpoint
from agentvisor.temporal.pointers import AttemptPointers
from agentvisor.threads.labels import SEARCH_KEY
from agentvisor.threads.status_view import Note
from tests.maintenance.sample_threads import agentvisor, once
from tests.support import wait_for


def lose_workflow(yard, thread_id="t"):
    thread = yard.threads.get(thread_id)
    yard.services.workflows.terminate(thread.generation)
    return thread


def flip(data):
    return data[:-9] + bytes([data[-9] ^ 1]) + data[-8:]


@pytest.fixture
def store(yard):
    """A thread with every kind of object."""
    yard.turn(topic="folded")
    yard.compact()
    run = yard.start()
    yard.delivery().begin().end(Kind.AGENT_ERROR)
    yard.join(run)
    yard.turn(topic="paused?")
    thread = yard.threads.revise(run.thread.again(), {"desk": "cards"}, None)
    for number in 1, 2:
        EventLog(thread.store, run.id).append(number, Batch(1, [("custom", b"1")]))
    renew_lease(thread.store, run.id, 60)
    documents.write(
        thread.store, keys.STANDING, Note(position=0, standing=Standing(), has_values=True)
    )
    return thread.store


@pytest.mark.parametrize("harm", [flip, lambda data: data[:-1], lambda _: None])
def test_damage_to_any_object_is_named(yard, store, harm):
    assert not damage_in(yard.threads.get("t"))
    for key in yard.stored():
        whole = store.get(key)
        # Nothing else records that these were ever written.
        if harm(whole) is None and key.endswith((keys.STANDING, "lease", "events/00000002")):
            continue
        store.put(key, harm(whole)) if harm(whole) else store.delete([key])
        [line] = damage_in(yard.threads.get("t"))
        assert store.url + key in line
        store.put(key, whole)


@pytest.mark.parametrize("replacement", [None, b"short", b"k" * 32])
def test_a_search_key_that_no_longer_finds_the_thread_is_named(yard, replacement):
    thread = yard.threads.create("t", {"desk": "cards"})
    yard.blobs.put(SEARCH_KEY, replacement) if replacement else yard.blobs.delete([SEARCH_KEY])
    [line] = damage_in(thread)
    assert yard.blobs.url + SEARCH_KEY in line


def test_the_command_names_every_damaged_object_and_fails(yard, store):
    yard.turn("sound")
    yard.wait_until_listed("t", "sound")
    assert agentvisor("verify").output == "Verified 2 threads: 0 damaged.\n"
    harmed = [key for key in yard.stored() if not key.startswith("layouts/")]
    for key in harmed:
        store.put(key, flip(store.get(key)))
    result = agentvisor("verify")
    assert result.exit_code == 1
    assert all(f"t: {store.url}{key} is corrupt" in result.output for key in harmed)
    assert result.output.endswith("Verified 2 threads: 1 damaged.\n")
    assert agentvisor("verify", "sound").exit_code == 0
    assert "'nobody' was not found" in agentvisor("verify", "nobody").output


def test_an_object_that_was_only_collected_is_not_damage(yard, store):
    yard.store.hook = once("before", "get", "packs/", yard.compact)
    assert not damage_in(yard.threads.get("t"))


def test_a_lost_workflow_is_reported_and_then_rebuilt(yard, store):
    yard.threads.create("empty", {"kept": True})
    before, summary = yard.contents(), yard.summary()
    lose_workflow(yard)
    lose_workflow(yard, "empty")
    with pytest.raises(DamageError, match="verify --rebuild"):
        yard.threads.get("t")
    result = agentvisor("verify")
    assert (result.exit_code, result.output.count("has no workflow")) == (1, 2)
    result = agentvisor("verify", "--rebuild")
    assert (result.exit_code, result.output.count(": rebuilt")) == (0, 2)
    assert yard.threads.get("empty").profile.metadata == {"kept": True}
    assert yard.contents() == before
    kept = {"status", "agent", "run_count", "attempt_count", "last_run", "settled_position"}
    assert yard.summary().model_dump(include=kept) == summary.model_dump(include=kept)
    assert yard.approve()["verdict"] == "yes"


def test_a_layout_that_is_not_whole_is_passed_over(yard, store):
    before, packs = yard.contents(), set(yard.stored())
    pointers = AttemptPointers(yard.services.workflows, "t")
    yard.threads.get("t").open_log(pointers=pointers).fold(full=True)
    store.delete(key for key in yard.stored().keys() - packs if key.startswith("packs/"))
    lose_workflow(yard)
    assert agentvisor("verify", "t", "--rebuild").exit_code == 0
    assert yard.contents() == before


def test_an_older_state_is_never_passed_off_as_the_thread(yard, store):
    older = {key: store.get(key) for key in yard.stored() if key.startswith(("packs", "layouts"))}
    yard.compact()
    [pack] = [key for key in yard.stored() if key.startswith("packs/")]
    store.delete([pack])
    for key, data in older.items():
        store.put(key, data)
    lose_workflow(yard)
    result = agentvisor("verify", "t", "--rebuild")
    assert (result.exit_code, f"{pack} is missing" in result.output) == (1, True)


def test_a_run_that_was_under_way_fails_and_its_guest_is_fenced(yard):
    run = yard.start()
    guest = yard.delivery().begin().save("1")
    lose_workflow(yard)
    assert agentvisor("verify", "--rebuild").exit_code == 0
    with pytest.raises(ConflictError):
        guest.save("2")
    assert get_run(yard.threads.get("t"), run.id).status == yard.summary().status == "error"
    resumed = yard.start()
    assert yard.delivery().begin().log.snapshot.head_id == "1"
    assert resumed.status == "running"


def test_a_paused_thread_is_still_paused_if_its_answer_never_became_a_run(yard):
    run = yard.start()
    guest = yard.delivery().begin()
    asking = SaveCheckpoint(Checkpoint("", "1", None, "test", unfinished=True), {})
    guest.log.commit([asking], at=guest.log.position, attempt=guest.ticket.number)
    documents.write(run.thread.store, keys.run_result(run.id, 1), Standing(next=["ask"]))
    guest.end(Kind.PAUSED)
    yard.join(run)
    lose_workflow(yard).store.put(keys.run_request("answer"), b"request")
    assert agentvisor("verify", "--rebuild").exit_code == 0
    assert yard.summary().status == "interrupted"


def test_a_rebuilt_threads_ttl_counts_from_when_it_was_set(yard):
    run = yard.start()
    yard.delivery().begin().end(Kind.AGENT_ERROR)
    yard.join(run)
    set_at = datetime.now(UTC)
    yard.set_ttl("t", 3600)
    lose_workflow(yard)
    assert agentvisor("verify", "--rebuild").exit_code == 0
    assert yard.summary().expires_at >= set_at + timedelta(hours=1)


def test_a_rebuild_that_overtakes_a_create_leaves_the_thread_whole(yard):
    yard.store.hook = once("after", "put", keys.PROFILE, lambda: agentvisor("verify", "--rebuild"))
    yard.threads.create("t", {"desk": "cards"})
    assert yard.threads.get("t").profile.metadata == {"desk": "cards"}


def test_a_rebuild_takes_up_the_removals_that_temporal_lost(yard):
    yard.turn()
    lose_workflow(yard).store.put(keys.DELETED, b"")
    yard.blobs.put(keys.RESPONSES + "copy", b"content")
    for _ in range(2):
        assert agentvisor("verify", "--rebuild").output.startswith("Verified 0 threads")
    assert sum(yard.stored().values()) == 0
    discard = f"{yard.services.settings.temporal.task_queue}:discard/{keys.RESPONSES}copy"
    found = yard.services.temporal.call(lambda c: c.get_workflow_handle(discard).describe())
    assert found.status.name == "RUNNING"


def test_a_deleted_thread_is_not_brought_back(yard):
    yard.turn()
    log = yard.threads.get("t").open_log()
    log.commit([Tombstone()], at=log.position)
    lose_workflow(yard)
    assert agentvisor("verify", "--rebuild").output.startswith("Verified 0 threads")
    wait_for(lambda: not yard.stored())


def test_a_thread_without_a_workflow_is_not_taken_for_deleted(yard):
    yard.turn()
    before = yard.stored()
    yard.store.hook = once("before", "put", "packs/", lambda: lose_workflow(yard))
    assert yard.compact() is None
    assert before.items() <= yard.stored().items()
    assert keys.DELETED not in yard.stored()


def test_usage_accounts_for_every_byte(yard):
    for number in range(20):
        yard.turn("a\x1b[2J", f"topic {number:03}")
    yard.wait_until_listed("a\x1b[2J")
    [usage] = json.loads(agentvisor("usage", "--json").output)
    assert usage["stored_bytes"] == sum(yard.stored("a\x1b[2J").values())
    assert usage["checkpoints"] == len(yard.contents("a\x1b[2J")) == 60
    trail = usage["channels"]["trail"]
    assert trail["logical_bytes"] > 20 * trail["distinct_bytes"] >= 20 * 20 * 270
    shares = sum(channel["stored_bytes"] for channel in usage["channels"].values())
    assert shares == pytest.approx(usage["log_bytes"], abs=len(usage["channels"]))
    table = agentvisor("usage").output
    assert "trail" in table
    assert "\x1b" not in table
