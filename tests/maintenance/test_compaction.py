import json
import time
from datetime import UTC, datetime, timedelta
from itertools import chain, repeat
from types import SimpleNamespace

import pytest

from agentvisor.langgraph import AgentVisorCheckpointer
from agentvisor.langgraph.saver.codec import Codec
from agentvisor.maintenance import garbage, handlers
from agentvisor.maintenance.compaction import compact_if_due, due_for_compaction
from agentvisor.maintenance.garbage import collect
from agentvisor.model.errors import ConflictError, DamageError
from agentvisor.model.metrics import Metric
from agentvisor.runs.cancel import cancel_run, delete_run
from agentvisor.runs.read import list_runs
from agentvisor.storage import keys
from agentvisor.temporal.pointers import AttemptPointers
from agentvisor.workflow.amendments import LEASE, Claim, Propose
from tests.maintenance.sample_threads import agentvisor, once
from tests.support import wait_for

COMPACT = ["layouts", "packs", "profile"]


def pass_time(monkeypatch, seconds):
    monkeypatch.setattr(garbage, "time", SimpleNamespace(time=lambda: time.time() + seconds))


def schedule(samples, monkeypatch, event=None, millis=None):
    monkeypatch.setattr(handlers, "shared_services", lambda: samples.services)
    remaining = millis or repeat(900_000)
    context = SimpleNamespace(
        invoked_function_arn="arn", get_remaining_time_in_millis=lambda: next(remaining)
    )
    return handlers.compaction.__wrapped__(event or {}, context)


def test_only_what_the_pointer_reaches_is_left_and_no_value_is_decoded(samples, monkeypatch):
    for topic in "one", "two", "three?":
        samples.turn(topic=topic)
    before, size = samples.contents(), sum(samples.stored().values())
    with monkeypatch.context() as patch:
        patch.delattr(Codec, "load")
        patch.delattr(Codec, "decode")
        effect = samples.compact()
    assert samples.kinds_stored() == COMPACT
    assert sum(samples.stored().values()) == size + effect.written_bytes - effect.freed_bytes < size
    assert samples.contents() == before
    assert samples.compact() == (0, 0, 0)
    assert samples.approve()["verdict"] == "yes"


def test_history_limits_remove_bytes_and_stale_namespaces_but_not_state(configure):
    samples = configure(temporal_max_checkpoint_history=3)
    samples.turn(topic="first?")
    samples.approve()
    for number in range(9):
        state = samples.turn(topic=f"topic {number}")
    before = samples.contents()
    samples.compact()
    held = list(samples.threads.get("t").open_log().view().all_stored())
    assert {entry.checkpoint.namespace for entry in held} == {""}
    assert 3 < len(held) < 20  # what is shown, and the ancestors that its delta channel needs
    assert samples.contents() == before
    assert next(iter(before.values()))[1]["notes"] == state["notes"]
    assert len(state["notes"]) == 10


def test_a_lowered_limit_applies_to_a_thread_that_is_already_compact(configure):
    samples = configure()
    for number in range(12):
        samples.turn(topic=f"topic {number}")
    samples.compact()
    effect = configure(temporal_max_checkpoint_history=1).compact()
    assert effect.freed_bytes > effect.written_bytes > 0


def test_garbage_waits_out_the_grace_period(configure, monkeypatch):
    samples = configure(storage_gc_grace="1h")
    samples.turn()
    segments = {key for key in samples.stored() if key.startswith("log/")}
    first = samples.compact()
    assert (first.freed_bytes, segments - samples.stored().keys()) == (0, set())
    assert (
        timedelta(minutes=59)
        < samples.summary().compact_at - datetime.now(UTC)
        <= timedelta(hours=1)
    )
    pass_time(monkeypatch, 3500)
    assert samples.compact().freed_bytes == 0
    pass_time(monkeypatch, 3601)
    assert samples.compact().freed_bytes == first.marked_bytes > 0
    assert samples.kinds_stored() == COMPACT
    assert samples.summary().compact_at is None


def test_corrupt_marks_only_start_the_wait_again(configure, monkeypatch):
    samples = configure(storage_gc_grace="1h")
    samples.turn()
    marked = samples.compact().marked_bytes
    samples.threads.get("t").store.put(keys.MARKS, b"rubbish")
    pass_time(monkeypatch, 3601)
    assert samples.compact()[:2] == (0, marked)


def unpublished_fold(samples):
    thread = samples.threads.get("t")
    pointers = AttemptPointers(samples.services.workflows, "t")
    thread.open_log(pointers=pointers).fold(full=True)
    proposal = Propose(proposal=pointers.proposal)
    return lambda: samples.services.workflows.amend(thread.generation, proposal)


def test_a_fold_whose_packs_were_swept_is_refused(samples):
    samples.turn()
    before, publish = samples.contents(), unpublished_fold(samples)
    assert collect(samples.threads.get("t")).freed_bytes
    publish()
    assert samples.summary().pointer.layout.name is None
    assert samples.contents() == before


def test_a_fold_that_is_published_before_the_sweep_is_kept(samples):
    samples.turn()
    before = samples.contents()
    samples.store.hook = once("before", "get", keys.MARKS, unpublished_fold(samples))
    assert collect(samples.threads.get("t")).freed_bytes == 0
    assert samples.summary().pointer.layout.name
    assert samples.contents() == before


def test_nothing_is_swept_from_a_thread_that_has_lost_a_pack(samples):
    samples.turn()
    unpublished_fold(samples)()
    [pack] = [key for key in samples.stored() if key.startswith("packs/")]
    samples.threads.get("t").store.delete([pack])
    left = samples.stored()
    with pytest.raises(DamageError, match=pack):
        collect(samples.threads.get("t"))
    assert samples.stored() == left


def test_old_runs_go_and_those_in_use_stay(configure, monkeypatch):
    samples = configure(temporal_max_run_history=3)
    runs = []
    for number in range(5):
        runs.append(samples.start())
        delivery = samples.delivery().begin().save(str(number))
        if number == 3:
            cancel_run(runs[-1], rollback=True)
        delivery.end()
        samples.join(runs[-1])
    active, delivery, queued = samples.start(), samples.delivery().begin(), samples.start()
    store = active.thread.store
    store.put(keys.run_request("never-accepted"), b"request")

    def held():
        return {info.key for info in store.list(keys.RUNS)} | store.archived_keys()

    def run_ids():
        return set(map(keys.run_of, held()))

    samples.compact()
    assert run_ids() == {runs[3].id, runs[4].id, active.id, queued.id, "never-accepted"}
    assert [key for key in held() if runs[3].id in key] == [keys.run_record(runs[3].id)]
    pass_time(monkeypatch, garbage.UNCLAIMED_SECONDS + 1)
    samples.compact()
    assert run_ids() - {runs[3].id} == {run.id for run in list_runs(active.thread.again(), 10)}
    assert len(run_ids()) == 4
    delivery.save("5").end()
    assert samples.join(active).status == "success"


def test_a_deleted_runs_key_is_still_refused_after_collection(samples):
    runs = []
    for key in "first", "second":
        runs.append(samples.start(key=key))
        samples.delivery().begin().end()
        samples.join(runs[-1])
    delete_run(samples.read(runs[0]))
    samples.compact()
    with pytest.raises(ConflictError, match="which is deleted"):
        samples.start(key="first")


def test_the_key_of_a_run_that_was_collected_is_refused_and_is_not_damage(configure):
    samples = configure(temporal_max_run_history=1)
    for key in "first", "second":
        run = samples.start(key=key)
        samples.delivery().begin().end()
        samples.join(run)
    samples.compact()
    for stays in True, False, True:
        with pytest.raises(ConflictError, match="no longer kept"):
            samples.start(key="first", stays=stays)


def test_a_fold_that_outlives_a_deletion_leaves_nothing_behind(samples):
    samples.turn()

    def delete():
        AgentVisorCheckpointer().delete_thread("t")
        wait_for(lambda: not samples.stored())

    samples.store.hook = once("before", "put", "packs/", delete)
    assert samples.compact() is None
    wait_for(lambda: not samples.stored())
    assert samples.threads.find("t") is None


def test_the_schedule_visits_only_threads_that_have_changed(samples, monkeypatch):
    samples.threads.create("empty")
    for thread_id in "a", "b":
        samples.turn(thread_id)
    wait_for(lambda: samples.due() == {"a", "b"})
    assert schedule(samples, monkeypatch)["threads"] == 2
    wait_for(lambda: not samples.due())
    samples.store.counts.clear()
    assert schedule(samples, monkeypatch)["threads"] == 0
    assert samples.store.counts == {"list": 2}  # the audit trail, and the store's reminders
    samples.turn("b")
    wait_for(lambda: samples.due() == {"b"})


def test_a_commit_during_compaction_leaves_the_thread_due(samples):
    samples.turn()
    samples.store.hook = once("after", "put", "packs/", samples.turn)
    compact_if_due(samples.services, "t")
    assert samples.summary().compact_at <= datetime.now(UTC)
    assert len(next(iter(samples.contents().values()))[1]["notes"]) == 2


def test_a_thread_whose_claimant_died_comes_back(samples):
    samples.turn()
    samples.services.workflows.amend(samples.threads.get("t").generation, Claim())
    assert compact_if_due(samples.services, "t") is None
    wait_for(lambda: not samples.due())
    assert due_for_compaction(samples.services, datetime.now(UTC) + LEASE) == ["t"]


def test_a_bad_thread_is_counted_and_stops_no_other(samples, monkeypatch):
    for thread_id in "abc":
        samples.turn(thread_id)
    samples.threads.get("b").store.put("log/000000000002", b"rubbish")
    measured = []
    monkeypatch.setattr("agentvisor.telemetry.measure", measured.append)
    wait_for(lambda: len(samples.due()) == 3)
    summary = schedule(samples, monkeypatch)
    assert (summary["threads"], summary["failed"]) == (2, 1)
    assert measured == [
        {
            Metric.THREADS_COMPACTED: 2,
            Metric.BYTES_FREED: summary["freed_bytes"],
            Metric.MAINTENANCE_FAILURES: 1,
        }
    ]
    assert samples.kinds_stored("a") == samples.kinds_stored("c") == COMPACT


def test_what_one_invocation_cannot_do_the_next_does(samples, monkeypatch):
    for thread_id in "abc":
        samples.turn(thread_id)
    wait_for(lambda: len(samples.due()) == 3)
    first = schedule(samples, monkeypatch, millis=chain([900_000] * 2, repeat(1)))
    assert (first["threads"], first["left"]) == (1, 2)
    [(function, event)] = samples.invoked
    assert function == "arn"
    assert schedule(samples, monkeypatch, json.loads(json.dumps(event)))["threads"] == 2
    assert len(samples.invoked) == 1


def test_a_long_list_is_paged_and_spread_over_invocations(configure, monkeypatch):
    monkeypatch.setattr("agentvisor.maintenance.shift.PAGE", 2)
    samples = configure(maintenance_invocations=2)
    for thread_id in "abcdefg":
        samples.turn(thread_id)
    wait_for(lambda: len(samples.due()) == 7)

    assert schedule(samples, monkeypatch)["threads"] == 4
    others = [json.loads(json.dumps(event)) for _, event in samples.invoked]
    assert [schedule(samples, monkeypatch, event)["threads"] for event in others] == [2, 1]
    assert len(samples.invoked) == 2


def test_the_command_rehearses_and_then_does_as_it_said(samples):
    for thread_id in "a", "b":
        samples.turn(thread_id)
    samples.wait_until_listed("a", "b")
    before = samples.stored("a")
    rehearsal = agentvisor("compact", "a", "--dry-run").output
    assert samples.stored("a") == before
    done = agentvisor("compact", "a").output
    assert done.startswith("Compacted 1 thread: wrote ")
    assert rehearsal.partition("and free ")[2] == done.partition("freed ")[2] != ""
    assert samples.kinds_stored("b") != COMPACT
    # Compaction has renewed the workflow of "a", which Temporal's list may lack for a moment.
    wait_for(lambda: agentvisor("compact", "--all").output.startswith("Compacted 2 threads"))
    assert samples.kinds_stored("b") == COMPACT


def test_the_command_names_what_is_wrong(samples):
    samples.turn()
    samples.threads.get("t").store.delete(["log/000000000001"])
    wait_for(samples.due)
    for arguments, status, words in [
        (["nobody"], 1, "'nobody' was not found"),
        (["t", "--all"], 2, "not both"),
        ([], 1, "log/000000000001 is missing"),
    ]:
        result = agentvisor("compact", *arguments)
        assert (result.exit_code, words in result.output) == (status, True)
