import json
from datetime import UTC, datetime, timedelta

import pytest

from agentvisor.hosting.leases import renew_lease
from agentvisor.maintenance.integrity.verify import damage_in
from agentvisor.model.attempts import Kind
from agentvisor.model.errors import ConflictError, DamageError
from agentvisor.model.runs import StatusView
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


def lose_workflow(samples, thread_id="t"):
    thread = samples.threads.get(thread_id)
    samples.services.workflows.terminate(thread.generation)
    return thread


def flip(data):
    return data[:-9] + bytes([data[-9] ^ 1]) + data[-8:]


@pytest.fixture
def store(samples):
    """A thread with every kind of object."""
    samples.turn(topic="folded")
    samples.compact()
    run = samples.start()
    samples.delivery().begin().end(Kind.AGENT_ERROR)
    samples.join(run)
    samples.turn(topic="paused?")
    thread = samples.threads.revise(run.thread.again(), {"desk": "cards"}, None)
    for number in 1, 2:
        EventLog(thread.store, run.id).append(number, Batch(1, [("custom", b"1")]))
    renew_lease(thread.store, run.id, 60)
    documents.write(
        thread.store, keys.STATUS_VIEW, Note(position=0, standing=StatusView(), has_values=True)
    )
    return thread.store


@pytest.mark.parametrize("harm", [flip, lambda data: data[:-1], lambda _: None])
def test_damage_to_any_object_is_named(samples, store, harm):
    assert not damage_in(samples.threads.get("t"))
    for key in samples.stored():
        whole = store.get(key)
        # Nothing else records that these were ever written.
        if harm(whole) is None and key.endswith((keys.STATUS_VIEW, "lease", "events/00000002")):
            continue
        store.put(key, harm(whole)) if harm(whole) else store.delete([key])
        [line] = damage_in(samples.threads.get("t"))
        assert store.url + key in line
        store.put(key, whole)


@pytest.mark.parametrize("replacement", [None, b"short", b"k" * 32])
def test_a_search_key_that_no_longer_finds_the_thread_is_named(samples, replacement):
    thread = samples.threads.create("t", {"desk": "cards"})
    samples.blobs.put(SEARCH_KEY, replacement) if replacement else samples.blobs.delete(
        [SEARCH_KEY]
    )
    [line] = damage_in(thread)
    assert samples.blobs.url + SEARCH_KEY in line


def test_the_command_names_every_damaged_object_and_fails(samples, store):
    samples.turn("sound")
    samples.wait_until_listed("t", "sound")
    assert agentvisor("verify").output == "Verified 2 threads: 0 damaged.\n"
    harmed = [key for key in samples.stored() if not key.startswith("layouts/")]
    for key in harmed:
        store.put(key, flip(store.get(key)))
    result = agentvisor("verify")
    assert result.exit_code == 1
    assert all(f"t: {store.url}{key} is corrupt" in result.output for key in harmed)
    assert result.output.endswith("Verified 2 threads: 1 damaged.\n")
    assert agentvisor("verify", "sound").exit_code == 0
    assert "'nobody' was not found" in agentvisor("verify", "nobody").output


def test_an_object_that_was_only_collected_is_not_damage(samples, store):
    samples.store.hook = once("before", "get", "packs/", samples.compact)
    assert not damage_in(samples.threads.get("t"))


def test_a_lost_workflow_is_reported_and_then_rebuilt(samples, store):
    samples.threads.create("empty", {"kept": True})
    before, summary = samples.contents(), samples.summary()
    lose_workflow(samples)
    lose_workflow(samples, "empty")
    with pytest.raises(DamageError, match="verify --rebuild"):
        samples.threads.get("t")
    result = agentvisor("verify")
    assert (result.exit_code, result.output.count("has no workflow")) == (1, 2)
    result = agentvisor("verify", "--rebuild")
    assert (result.exit_code, result.output.count(": rebuilt")) == (0, 2)
    assert samples.threads.get("empty").profile.metadata == {"kept": True}
    assert samples.contents() == before
    kept = {"status", "agent", "run_count", "attempt_count", "last_run", "settled_position"}
    assert samples.summary().model_dump(include=kept) == summary.model_dump(include=kept)
    assert samples.approve()["verdict"] == "yes"


def test_a_layout_that_is_not_whole_is_passed_over(samples, store):
    before, packs = samples.contents(), set(samples.stored())
    pointers = AttemptPointers(samples.services.workflows, "t")
    samples.threads.get("t").open_log(pointers=pointers).fold(full=True)
    store.delete(key for key in samples.stored().keys() - packs if key.startswith("packs/"))
    lose_workflow(samples)
    assert agentvisor("verify", "t", "--rebuild").exit_code == 0
    assert samples.contents() == before


def test_an_older_state_is_never_passed_off_as_the_thread(samples, store):
    older = {
        key: store.get(key) for key in samples.stored() if key.startswith(("packs", "layouts"))
    }
    samples.compact()
    [pack] = [key for key in samples.stored() if key.startswith("packs/")]
    store.delete([pack])
    for key, data in older.items():
        store.put(key, data)
    lose_workflow(samples)
    result = agentvisor("verify", "t", "--rebuild")
    assert (result.exit_code, f"{pack} is missing" in result.output) == (1, True)


def test_a_run_that_was_under_way_fails_and_its_guest_is_fenced(samples):
    run = samples.start()
    guest = samples.delivery().begin().save("1")
    lose_workflow(samples)
    assert agentvisor("verify", "--rebuild").exit_code == 0
    with pytest.raises(ConflictError):
        guest.save("2")
    assert get_run(samples.threads.get("t"), run.id).status == samples.summary().status == "error"
    resumed = samples.start()
    assert samples.delivery().begin().log.snapshot.head_id == "1"
    assert get_run(samples.threads.get("t"), resumed.id).status == "running"


@pytest.mark.parametrize(("has_committed", "status"), [(True, "success"), (False, "error")])
def test_a_rebuild_believes_an_early_record_only_if_the_log_does(samples, has_committed, status):
    run = samples.start()
    guest = samples.delivery().begin().save("1").record_early()
    documents.write(run.thread.store, keys.run_result(run.id, 1), StatusView())
    if has_committed:
        guest.end(report=False)
    for _ in range(2):  # the second meets the fence that the first put for this request
        lose_workflow(samples).store.put(keys.run_request("queued"), b"request")
        assert agentvisor("verify", "--rebuild").exit_code == 0
        assert get_run(samples.threads.get("t"), run.id).status == status


def test_a_paused_thread_is_still_paused_if_its_answer_never_became_a_run(samples):
    run = samples.start()
    guest = samples.delivery().begin()
    asking = SaveCheckpoint(Checkpoint("", "1", None, "test", unfinished=True), {})
    guest.log.commit([asking], at=guest.log.position, attempt=guest.ticket.number)
    documents.write(run.thread.store, keys.run_result(run.id, 1), StatusView(next=["ask"]))
    guest.end(Kind.PAUSED)
    samples.join(run)
    lose_workflow(samples).store.put(keys.run_request("answer"), b"request")
    assert agentvisor("verify", "--rebuild").exit_code == 0
    assert samples.summary().status == "interrupted"


def test_a_rebuilt_threads_ttl_counts_from_when_it_was_set(samples):
    run = samples.start()
    samples.delivery().begin().end(Kind.AGENT_ERROR)
    samples.join(run)
    set_at = datetime.now(UTC)
    samples.set_ttl("t", 3600)
    lose_workflow(samples)
    assert agentvisor("verify", "--rebuild").exit_code == 0
    assert samples.summary().expires_at >= set_at + timedelta(hours=1)


def test_a_rebuild_that_overtakes_a_create_leaves_the_thread_whole(samples):
    samples.store.hook = once(
        "after", "put", keys.PROFILE, lambda: agentvisor("verify", "--rebuild")
    )
    samples.threads.create("t", {"desk": "cards"})
    assert samples.threads.get("t").profile.metadata == {"desk": "cards"}


def test_a_rebuild_takes_up_the_removals_that_temporal_lost(samples):
    samples.turn()
    lose_workflow(samples).store.put(keys.DELETED, b"")
    samples.blobs.put(keys.RESPONSES + "copy", b"content")
    for _ in range(2):
        assert agentvisor("verify", "--rebuild").output.startswith("Verified 0 threads")
    assert sum(samples.stored().values()) == 0
    discard = f"{samples.services.settings.temporal.task_queue}:discard/{keys.RESPONSES}copy"
    found = samples.services.temporal.call(lambda c: c.get_workflow_handle(discard).describe())
    assert found.status.name == "RUNNING"


def test_a_deleted_thread_is_not_brought_back(samples):
    samples.turn()
    log = samples.threads.get("t").open_log()
    log.commit([Tombstone()], at=log.position)
    lose_workflow(samples)
    assert agentvisor("verify", "--rebuild").output.startswith("Verified 0 threads")
    wait_for(lambda: not samples.stored())


def test_a_thread_without_a_workflow_is_not_taken_for_deleted(samples):
    samples.turn()
    before = samples.stored()
    samples.store.hook = once("before", "put", "packs/", lambda: lose_workflow(samples))
    assert samples.compact() is None
    assert before.items() <= samples.stored().items()
    assert keys.DELETED not in samples.stored()


def test_usage_accounts_for_every_byte(samples):
    for number in range(20):
        samples.turn("a\x1b[2J", f"topic {number:03}")
    samples.wait_until_listed("a\x1b[2J")
    [usage] = json.loads(agentvisor("usage", "--json").output)
    assert usage["stored_bytes"] == sum(samples.stored("a\x1b[2J").values())
    assert usage["checkpoints"] == len(samples.contents("a\x1b[2J")) == 60
    trail = usage["channels"]["trail"]
    assert trail["logical_bytes"] > 20 * trail["distinct_bytes"] >= 20 * 20 * 270
    shares = sum(channel["stored_bytes"] for channel in usage["channels"].values())
    assert shares == pytest.approx(usage["log_bytes"], abs=len(usage["channels"]))
    table = agentvisor("usage").output
    assert "trail" in table
    assert "\x1b" not in table
