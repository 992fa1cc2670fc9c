"""A dormant thread's history, and `retention.archive_after`."""

import json

import pytest

from agentvisor.maintenance.customers import Holdings
from agentvisor.maintenance.parking import park_if_due
from agentvisor.model.access.users import User
from agentvisor.model.runs import RunSpec
from agentvisor.runs.start import RunCaller, start_run
from agentvisor.storage import keys
from agentvisor.storage.parking import ParkedThreads
from agentvisor.threads.agents import Agents
from agentvisor.threads.directory import Threads
from agentvisor.threads.search import Filter, Order, search
from tests.maintenance.sample_threads import agentvisor
from tests.support import wait_for


@pytest.fixture
def samples(configure):
    return configure(retention_archive_after=0.01)


def settled(samples, thread_id="t"):
    wait_for(lambda: samples.compact(thread_id) and not samples.summary(thread_id).compact_at)


def is_parked(samples, thread_id="t"):
    return samples.services.workflows.describe(thread_id) is None


def park(samples, thread_id="t"):
    settled(samples, thread_id)
    wait_for(lambda: park_if_due(samples.services, thread_id))
    wait_for(lambda: is_parked(samples, thread_id))


def test_a_dormant_history_is_under_3_kb_however_many_runs_there_were(samples):
    for _ in range(3):
        run = samples.start()
        samples.delivery().begin().end()
        samples.join(run)
    settled(samples)

    def history():
        found = samples.services.temporal.call(lambda client: samples.handle(client).describe())
        return found.history_length == 4 and found.raw_description.workflow_execution_info

    assert wait_for(history).history_size_bytes <= 3000


def test_an_idle_thread_leaves_temporal_and_comes_back_whole(samples):
    samples.turn()
    samples.threads.revise(samples.threads.get("t"), {"order": 17}, None)
    samples.turn("paused", "why?")
    for thread_id in "t", "paused":
        settled(samples, thread_id)
    before = samples.summary().evolve(last_record=None), samples.contents()

    wait_for(lambda: agentvisor("expire") and is_parked(samples))
    samples.wait_until_listed("paused")
    assert "Verified 2 threads: 0 damaged" in agentvisor("verify", "--rebuild").output
    assert is_parked(samples)

    assert (samples.summary(), samples.contents()) == before
    wait_for(
        lambda: (
            not [*samples.blobs.list(keys.PARKED_INDEX)] and not samples.services.parked.find("t")
        )
    )


@pytest.mark.parametrize("use", ["run", "open checkpointer", "search by id"])
def test_any_use_brings_it_back(samples, use):
    samples.turn()
    seen = samples.threads.get("t")
    park(samples)

    if use == "run":  # by a caller who had read the thread before it left
        start_run(seen, Agents(samples.services), RunSpec(agent="a", input={}), RunCaller())
        assert samples.delivery().ticket.pointer.position == seen.summary.pointer.position
    elif use == "open checkpointer":
        assert len(samples.turn()["notes"]) == 2
    else:
        assert search(samples.threads, Filter(ids=["t"]), Order(), 10).total == 1
    assert not is_parked(samples)


def test_a_report_reads_it_where_it_is(samples, tmp_path):
    samples.turn()
    park(samples)

    assert "Exported 1 thread" in agentvisor("export", str(tmp_path / "out.db")).output
    assert [each["thread_id"] for each in json.loads(agentvisor("usage", "--json").stdout)] == ["t"]
    assert is_parked(samples)


def test_a_run_that_comes_as_it_is_leaving_keeps_it(samples, monkeypatch):
    samples.turn()
    settled(samples)
    add, runs = ParkedThreads.add, []
    monkeypatch.setattr(
        ParkedThreads, "add", lambda *given: (add(*given), runs.append(samples.start()))
    )

    wait_for(lambda: park_if_due(samples.services, "t"))
    samples.delivery().begin().end()

    assert samples.join(runs[0]).status == "success"
    wait_for(lambda: not samples.services.parked.find("t"))


def test_a_worker_that_was_given_up_for_lost_leaves_a_later_copy_alone(samples):
    parked, copies = samples.services.parked, []
    for _ in range(2):
        samples.turn()
        park(samples)
        copies.append(parked.find("t"))
        samples.threads.get("t")
    park(samples)
    latest = parked.find("t")

    parked.add(copies[0])
    assert parked.find("t") == latest
    parked.remove(keys.generation_prefix("t", latest.thread.pointer.generation), copies[1].at)
    assert (parked.find("t"), [*parked.oldest_first()]) == (latest, [latest.thread])


def test_erasing_a_customer_finds_what_is_archived(samples):
    Threads(samples.services, User(identity="ann")).create("hers")
    samples.threads.create("about her", {"customer": "ann", "kind": "loan"})
    samples.threads.create("another's", {"customer": "bo", "kind": "loan"})
    for thread_id in "hers", "about her", "another's":
        park(samples, thread_id)
    samples.wait_until_listed()

    holdings = Holdings.of(samples.services, "ann", {"customer": "ann", "kind": "loan"})
    holdings.erase(samples.services)

    assert [thread.id for thread in holdings.threads] == ["about her", "hers"]
    assert [each.thread_id for each in samples.services.parked.oldest_first()] == ["another's"]
    assert samples.threads.find("hers") is None


def test_an_archived_thread_is_found_by_its_assistant(samples):
    run = samples.start(assistant_id="its-own")
    samples.delivery().begin().end()
    samples.join(run)
    park(samples)
    assert [each.thread_id for each in samples.services.parked.labelled("its-own")] == ["t"]


def test_an_archived_thread_still_expires(samples, monkeypatch):
    samples.turn()
    park(samples)
    monkeypatch.setenv("AGENTVISOR_RETENTION_IDLE_TTL", "0.01")

    assert "Expired 1 thread" in agentvisor("expire").output
    assert samples.threads.find("t") is None
    assert not [*samples.blobs.list(keys.PARKED_INDEX)]
