import json
import random
import threading
from contextlib import suppress
from functools import partial
from itertools import count
from unittest.mock import patch

import pytest

from agentvisor.maintenance.compaction import rehearse
from agentvisor.maintenance.integrity.rebuild import rebuild
from agentvisor.maintenance.integrity.survey import survey
from agentvisor.maintenance.integrity.verify import damage_in
from agentvisor.model.attempts import Kind
from agentvisor.model.errors import ConflictError, DamageError, NotFoundError
from agentvisor.model.runs import Failure, RunRequest, StatusView
from agentvisor.runs.cancel import delete_run
from agentvisor.runs.follow import START, Follower
from agentvisor.runs.read import last_spec, list_runs
from agentvisor.storage import documents, keys
from agentvisor.storage.archive import Archive
from agentvisor.storage.events import Batch, EventLog
from agentvisor.storage.results import Note
from agentvisor.temporal.worker import webhooks
from agentvisor.threads.status_view import stored_state
from agentvisor.threads.usage import usage_of
from agentvisor.workflow.messages import Notice
from tests.maintenance.sample_threads import Killed, kill, once
from tests.maintenance.test_compaction import pass_time
from tests.support import wait_for

COMPACT = ["archive", "layouts", "packs", "profile"]


def finished(samples, said, thread_id="t", **spec):
    """A run with every kind of object, and its result where format version 1 kept it."""
    run = samples.start(thread_id, said, input=said, stream_modes=("custom",), **spec)
    delivery, store = samples.delivery().begin().save(said), run.thread.store
    number, events = delivery.ticket.number, EventLog(store, run.id)
    events.append(1, Batch(number, [("custom", said.encode())]))
    events.append(2, Batch(number, is_last=True))
    documents.write(store, keys.run_result(run.id, number), StatusView(values=said))
    documents.write(store, keys.run_failure(run.id, number), Failure(error="E", message=said))
    store.put(keys.run_stop(run.id), b"")
    delivery.end(Kind.FINISHED)
    return samples.join(run)


def told_of(run):
    events = [event for some in Follower(run, START, lambda *_: []) for event in some]
    failure = documents.read(run.thread.store, keys.run_failure(run.id, run.record.number), Failure)
    return run.request, run.record, run.result(), events, failure


def told(samples, thread_id="t"):
    return [told_of(run) for run in list_runs(samples.threads.get(thread_id), 100)]


def holds(samples, text, thread_id="t"):
    """Whether any run's object has the text, loose or archived."""
    store = samples.threads.get(thread_id).store.loose
    archive = Archive.load(store, must_exist=False)
    loose = [info.key for info in store.list(keys.RUNS) if info.key.endswith("/request")]
    return any(text.encode() in archive.body(key) for key in archive.keys) or any(
        text in str(documents.read(store, key, RunRequest)) for key in loose
    )


def test_archived_runs_read_as_they_did_even_to_a_reader_from_before(samples):
    first, second = finished(samples, "one"), finished(samples, "two")
    before, size, planned = told(samples), sum(samples.stored().values()), rehearse(second.thread)
    effect = samples.compact()
    assert samples.kinds_stored() == COMPACT
    assert effect.freed_bytes == planned.marked_bytes
    assert sum(samples.stored().values()) == size + effect.written_bytes - effect.freed_bytes
    assert told(samples) == before == [told_of(second), told_of(first)]
    assert samples.start(key="one", input="one", stream_modes=("custom",)).record == first.record
    assert samples.compact() == (0, 0, 0)
    thread = samples.threads.get("t")
    assert (damage_in(thread), usage_of(thread).run_bytes) == ([], samples.stored()["archive"])
    finished(samples, "three")
    assert told(samples)[1:] == before


def test_originals_wait_out_the_grace_and_the_archive_is_read_beside_them(configure, monkeypatch):
    samples = configure(storage_gc_grace="1h")
    run = finished(samples, "one")
    samples.compact()
    assert keys.run_request(run.id) in samples.stored()
    pass_time(monkeypatch, 3601)
    samples.compact()
    assert samples.kinds_stored() == COMPACT
    thread, one_round = samples.threads.get("t"), threading.Barrier(2, timeout=60)
    samples.store.counts.clear()
    samples.store.hook = lambda moment, *_: moment == "before" and one_round.wait()
    assert last_spec(thread).input == "one"
    assert samples.store.counts == {"get": 2}


def test_a_compacted_threads_layout_is_read_beside_its_note(samples):
    finished(samples, "one")
    samples.compact()
    thread, one_round = samples.threads.get("t"), threading.Barrier(2, timeout=60)
    met = []

    def hook(moment, _, key):
        if moment == "before" and key.startswith((keys.STATUS_VIEW, "layouts/")):
            met.append(one_round.wait())

    samples.store.hook = hook
    stored_state(thread)
    assert sorted(met) == [0, 1]


def test_the_history_limit_bounds_the_archive(configure):
    samples = configure(temporal_max_run_history=2)
    for said in "first", "second", "third":
        finished(samples, said)
        samples.compact()
    assert [holds(samples, said) for said in ("first", "second", "third")] == [False, True, True]


def test_deleting_an_archived_run_erases_it_at_once(samples):
    runs = [finished(samples, said) for said in ("first", "second", "third")]
    samples.compact()
    for run in runs[0], runs[2]:
        delete_run(samples.read(run))
    assert samples.kinds_stored() == COMPACT
    assert (holds(samples, "first"), [each[0].run_id for each in told(samples)]) == (
        False,
        [runs[1].id],
    )
    with pytest.raises(ConflictError, match="which is deleted"):
        samples.start(key="first")
    assert last_spec(samples.threads.get("t")).input == "third"
    finished(samples, "fourth")
    samples.compact()
    assert not holds(samples, "third")


@pytest.mark.parametrize("write", ["create", "swap"])
def test_a_compaction_that_has_read_a_run_cannot_undo_its_deletion(samples, write):
    if write == "swap":
        finished(samples, "earlier")
        samples.compact()
    run = finished(samples, "secret")
    finished(samples, "later")
    samples.store.hook = once("before", write, keys.ARCHIVE, lambda: delete_run(samples.read(run)))
    samples.compact()
    assert (holds(samples, "secret"), holds(samples, "later")) == (False, True)
    with pytest.raises(NotFoundError):
        samples.read(run)
    assert samples.kinds_stored() == COMPACT


def compact_disturbed(samples, is_counted, at, disturbance):
    """Disturb a compaction at one of the calls that count. False if it made too few."""
    calls, seen = count(), []

    def hook(*call):
        if is_counted(*call) and next(calls) == at:
            seen.append(True)
            disturbance()

    samples.store.hook = hook
    with suppress(Killed):
        samples.compact()
    samples.store.hook = lambda *_: None
    return bool(seen)


@pytest.mark.slow
def test_a_compaction_that_is_killed_or_overtaken_at_any_write_loses_no_run(samples):
    def is_ours(_, operation, key):
        return operation == "delete" or (operation != "get" and key == keys.ARCHIVE)

    def disturbed(at, disturbance):
        finished(samples, f"{disturbance.__name__} {at}")
        expected = told(samples)
        seen = compact_disturbed(samples, is_ours, at, disturbance)
        assert told(samples)[-len(expected) :] == expected
        return seen

    def rival():
        finished(samples, f"rival's {samples.summary().run_count}")
        samples.compact()

    for at in count():
        if not disturbed(at, kill):
            break
        disturbed(at, rival)
    assert at >= 4
    assert (samples.kinds_stored(), damage_in(samples.threads.get("t"))) == (COMPACT, [])


def test_a_damaged_archive_is_named_and_nothing_is_swept(samples):
    run = finished(samples, "one")
    samples.compact()
    finished(samples, "two")
    store = samples.threads.get("t").store
    for harm, words in [
        (lambda: store.put(keys.ARCHIVE, b"rubbish"), "archive is corrupt"),
        (lambda: store.delete([keys.ARCHIVE]), "archive is missing"),
    ]:
        harm()
        left = samples.stored().keys()
        for read in samples.compact, lambda: told(samples), lambda: samples.read(run):
            with pytest.raises(DamageError, match=words):
                read()
        [damage] = damage_in(samples.threads.get("t"))
        assert words in damage
        assert samples.stored().keys() >= left
    run = samples.start()
    samples.delivery().begin().end()
    assert samples.join(run).status == "success"


def test_a_damaged_original_stays_to_be_named(samples):
    key = keys.run_events(finished(samples, "one").id) + "00000001"
    samples.threads.get("t").store.put(key, b"rubbish")
    samples.compact()
    [damage] = damage_in(samples.threads.get("t"))
    assert f"{key} is corrupt" in damage


def test_a_rebuilt_thread_has_its_archived_runs(samples):
    finished(samples, "one")
    samples.compact()
    before, thread = told(samples), samples.threads.get("t")
    samples.services.workflows.terminate(thread.generation)
    assert rebuild(samples.services, next(survey(samples.services, "t")))
    summary = samples.summary()
    assert (summary.has_archive, summary.run_count, summary.agent) == (True, 1, "a")
    assert told(samples) == before


def test_a_webhook_is_told_of_an_archived_run(configure):
    samples = configure(webhooks_secret="whsec_" + "A" * 32, webhooks_allowed_hosts="hooks.test")
    with patch.object(webhooks, "post", return_value=200) as post:
        run = finished(samples, "one", webhook="https://hooks.test/")
        wait_for(lambda: post.called)
        samples.compact()
        target = run.thread.generation.model_dump()
        webhooks.notify(samples.services, Notice(**target, run_id=run.id, seconds=1))
    assert [json.loads(call.args[2])["values"] for call in post.call_args_list] == ["one"] * 2


def test_the_note_leaves_large_values_to_the_log_unless_a_run_has_replaced_it(samples):
    samples.turn()
    store, large = samples.threads.get("t").store, random.Random(0).randbytes(1000).hex()

    def note(values, **fields):
        view = StatusView(values=values, values_id="1/1")
        return Note(**{"position": 1, "state": {}, **fields}, standing=view, has_values=True)

    def after_compaction(written):
        documents.write(store, keys.STATUS_VIEW, written)
        samples.compact()
        return documents.read(store, keys.STATUS_VIEW, Note)

    assert after_compaction(note(large)) == note(None)
    for unchanged in note("tiny"), note(large, state={"values": "other"}):
        assert after_compaction(unchanged) == unchanged
    newer = note(large, position=2)
    write = partial(documents.write, store, keys.STATUS_VIEW, newer)
    samples.store.hook = once("before", "swap", keys.STATUS_VIEW, write)
    assert after_compaction(note(large)) == newer
