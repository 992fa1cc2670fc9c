"""Eventful lives of a thread, whose histories are saved for each release and replayed."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta

import pytest

from agentvisor.hosting import marks
from agentvisor.model.access.users import User
from agentvisor.model.approvals.audit import Row
from agentvisor.model.attempts import Kind, Pulse, Report
from agentvisor.model.classify import Evidence
from agentvisor.model.errors import ConflictError, NotFoundError
from agentvisor.model.pointer import Proposal
from agentvisor.model.runs import RunSpec
from agentvisor.model.threads import ThreadTtl
from agentvisor.runs.caller import RunCaller
from agentvisor.runs.cancel import cancel_run
from agentvisor.runs.questions.deciding import Decision
from agentvisor.runs.start import start_decided
from agentvisor.storage.log.segment import segment_key
from agentvisor.temporal.tokens import Reply
from agentvisor.threads.agents import Agents
from agentvisor.workflow.amendments import (
    Archived,
    Claim,
    Compacted,
    Condemn,
    Park,
    Propose,
    Reprieve,
    Trimmed,
)
from agentvisor.workflow.messages import Announcement, Discard, Place, Purge
from tests.support import wait_for
from tests.support.workflow_harness import asking


def obey_cancel(delivery, kind=Kind.CANCELLED):
    wait_for(lambda: delivery.token.heartbeat(Pulse(at=datetime.now(UTC))) is Reply.CANCELLED)
    delivery.end(kind)


def restarts(harness, configure, monkeypatch):
    harness.start()
    harness.delivery().begin().token.fail(Evidence(lambda_error="Runtime.OutOfMemory"))
    harness.delivery().begin().save("1").end(Kind.HANDOFF)
    last, doomed = harness.delivery().begin(), harness.start()
    last.save("2").end(Kind.PAUSED)
    harness.delivery().begin().save("3")
    with monkeypatch.context() as patch:
        patch.setattr("agentvisor.workflow.thread._CANCEL_PATIENCE", 0.1)
        cancel_run(doomed, rollback=True)
        harness.join(doomed)
    run, delivery = harness.start(webhook="http://127.0.0.1/hook"), harness.delivery().begin()
    cancel_run(run)
    delivery.token.complete(Report(ending=marks.ending_of(Evidence(cut="cancel"))))
    harness.join(run)
    run = configure(temporal_heartbeat_timeout=1, temporal_run_restart_max_elapsed=0).start()
    harness.delivery().begin()
    harness.join(run)


def answers(harness, *_):
    run = harness.start(lacks_scope="approve", assistant_id="an-assistant")
    harness.delivery().begin().save("1").end(Kind.PAUSED)
    harness.join(run)
    run, delivery = harness.answer(strategy="reject"), harness.delivery().begin()
    cancel_run(run, rollback=True)
    obey_cancel(delivery)
    harness.join(run)
    run, delivery = harness.answer(), harness.delivery().begin().save("2")
    passing = harness.start(lacks_scope="approve")
    delivery.end(Kind.PAUSED)
    harness.join(passing)


def approvals(harness, configure, monkeypatch):
    """A question is announced, a nudge brings a review, and so does a timer."""
    monkeypatch.setattr("agentvisor.approvals.notices.deliver", lambda *_: None)
    monkeypatch.setattr("agentvisor.runs.questions.pending.locate", asking)
    guarded = configure(approvals_agents='{"b": {"guarded": true}}')
    run = guarded.start(user=User(identity="ann"))
    harness.delivery().begin().save("1").end(Kind.PAUSED)
    thread, workflows = harness.join(run).thread, harness.services.workflows
    target = thread.generation.model_dump()
    workflows.start_notice(Announcement(**target, interrupt_id="q", place=0, seconds=9))
    workflows.nudge("t")
    workflows.nudge("t", after=1)
    wait_for(lambda: '"EVENT_TYPE_TIMER_FIRED"' in histories_of(harness)[0].to_json())
    by_a_timer = Decision(
        {"q": None}, [Row.of(datetime.now(UTC), None, "deadline", "t")], is_automatic=True
    )
    run = start_decided(
        thread.again(),
        Agents(harness.services),
        RunSpec(agent="a"),
        RunCaller(),
        lambda _: by_a_timer,
    )
    harness.delivery().begin().save("2").end()
    harness.join(run)


def displacements(harness, *_):
    first, delivery = harness.start(), harness.delivery().begin().save("1")
    cancel_run(harness.start(agent="b"))
    harness.start(strategy="interrupt")
    last = harness.start(strategy="rollback")
    obey_cancel(delivery)
    delivery = harness.delivery().begin()
    cancel_run(last)
    obey_cancel(delivery, Kind.CRASH)
    harness.join(first), harness.join(last)
    run = harness.start()
    harness.delivery().begin().end(Kind.CRASH)
    wait_for(lambda: harness.read(run).attempts)
    with suppress(NotFoundError):
        cancel_run(run)
    harness.join(run)


def delays(harness, *_):
    run = harness.start(after_seconds=3)
    harness.delivery().begin().end()
    harness.join(run)
    cancel_run(harness.start(after_seconds=300, agent="b"))
    harness.start(after_seconds=300)
    run = harness.start(strategy="interrupt")
    harness.delivery().begin().end()
    harness.join(run)
    thread = harness.start(after_seconds=300).thread
    for number in range(55):  # past the history's limit
        thread = harness.threads.revise(thread, {"number": number}, None)


def budgets(harness, configure, _):
    run = configure(temporal_run_restart_max_elapsed=4).start()
    harness.delivery().token.fail(Evidence(lambda_error="TooManyRequestsException"))
    for number in range(6):
        harness.delivery().begin().save(str(number)).end(Kind.HANDOFF)
    harness.delivery().begin().save("last").token.fail(Evidence(lambda_error="Runtime.ExitError"))
    harness.delivery().begin().end()
    harness.join(run)
    run, delivery = harness.start(), harness.delivery().begin()
    run.thread.store.put(segment_key(delivery.log.position), b"damaged")
    delivery.token.fail(Evidence(lambda_error="Runtime.ExitError"))
    harness.join(run)


def amendments(harness, *_):
    run, workflows = harness.start(), harness.services.workflows
    harness.delivery().begin().save("1").end()
    thread = harness.join(run).thread
    pointer, target = thread.summary.pointer, thread.generation
    workflows.publish("t", Proposal(pointer=pointer, replaces=pointer.layout))
    workflows.amend(target, Propose(proposal=Proposal(pointer=pointer)))
    workflows.amend(target, Claim())
    with pytest.raises(ConflictError):
        workflows.amend(target, Claim())
    workflows.amend(target, Archived())
    workflows.amend(target, Compacted(position=pointer.position, run_count=1, sweep_at=None))
    thread = harness.threads.revise(thread, {"a": 1}, ThreadTtl(seconds=9, strategy="keep_latest"))
    workflows.amend(target, Trimmed(position=pointer.position))
    workflows.amend(target, Condemn(idle_since=thread.summary.updated_at))
    workflows.amend(target, Reprieve())
    workflows.start_discard(Discard(key="response"), after=0.1)
    workflows.start_purge(Purge(**target.model_dump(), gc_grace=1, sweeps=(0.1, 2)))
    wait_for(lambda: not thread.store.get("profile") and not list(thread.store.list()))


def background(harness, configure, monkeypatch):
    """A run waits in line, one gives up its place, and a deleted thread misses the roll call."""
    monkeypatch.setattr("agentvisor.workflow.background._ROLL_CALL", timedelta(seconds=2))
    holder = harness.start("holder", is_background=True)
    harness.delivery().begin()
    for number in range(7):
        harness.services.background.join(Place(workflow_id=f"absent-{number}", max_runs=8))
    cancel_run(cancelled := harness.start(is_background=True))
    harness.join(cancelled)
    run = harness.start(is_background=True)
    harness.delivery().begin().end()
    harness.join(run)
    harness.threads.delete(holder.thread)
    wait_for(lambda: any(_is_a_closed_line(history) for history in histories_of(harness)))


def _is_a_closed_line(history):
    is_closed = history.events[-1].HasField("workflow_execution_completed_event_attributes")
    return is_closed and history.workflow_id.endswith(":background")


def dormancy(harness, *_):
    run, workflows = harness.start(), harness.services.workflows
    harness.delivery().begin().save("1").end()
    thread = harness.join(run).thread
    done = Compacted(position=thread.summary.pointer.position, run_count=1, sweep_at=None)
    workflows.amend(thread.generation, done)
    workflows.amend(thread.generation, Park(idle_since=thread.summary.updated_at))
    wait_for(lambda: workflows.describe("t") is None)
    harness.threads.get("t")
    wait_for(lambda: not harness.services.parked.find("t"))


def awaited(harness, *_):
    for kind in Kind.FINISHED, Kind.PAUSED:
        run = harness.start(stays=True)
        harness.delivery().begin().save(kind.value).record_early(kind).end()
        harness.join(run)
    run, delivery = harness.start(stays=True), harness.delivery().begin()
    cancel_run(run, rollback=True)
    delivery.record_early().end()
    harness.join(run)
    run = harness.start(stays=True)
    harness.delivery().begin().end(Kind.HANDOFF)
    harness.delivery().begin().end()
    harness.join(run)


LIVES = [
    awaited,
    background,
    dormancy,
    restarts,
    answers,
    approvals,
    displacements,
    delays,
    budgets,
    amendments,
]


def histories_of(harness):
    """Of every workflow that the harness's worker has run, the open ones too."""
    query = f"TaskQueue = '{harness.services.settings.temporal.task_queue}'"

    async def fetch(client):
        found = [execution async for execution in client.list_workflows(query)]
        return [
            await client.get_workflow_handle(each.id, run_id=each.run_id).fetch_history()
            for each in sorted(found, key=lambda each: each.start_time)
        ]

    return wait_for(lambda: harness.services.temporal.call(fetch, 30))
