"""From what a caller asks to the request that is stored: checked, bound, and with its rows."""

from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from functools import partial
from typing import Any

from agentvisor import tracing
from agentvisor.hosting.marks import check_head
from agentvisor.model.access.users import User
from agentvisor.model.approvals.agenda import Item
from agentvisor.model.errors import ConflictError, InvalidError, NotFoundError
from agentvisor.model.runs import RunRequest, RunSpec
from agentvisor.runs.caller import RunCaller
from agentvisor.runs.leftovers import find_leftovers
from agentvisor.runs.questions.answers import bind
from agentvisor.runs.questions.deciding import Decision, rows_of
from agentvisor.runs.questions.guards import guard_run
from agentvisor.runs.questions.pending import Pending, carrying_on
from agentvisor.runs.read import last_request, last_spec
from agentvisor.storage.format.records import ROOT
from agentvisor.threads.agents import Agents
from agentvisor.threads.thread import Thread

Decider = Callable[[Pending], Decision]

_SETTINGS = ("assistant_id", "assistant_version", "config", "context")


def prepare(
    thread: Thread,
    agents: Agents,
    spec: RunSpec,
    decider: Decider | None,
    run_id: str,
    call: RunCaller,
) -> RunRequest:
    busy_with = thread.summary.active_run
    if busy_with and (decider or spec.expected_head or spec.strategy == "reject"):
        raise ConflictError(f"the thread is busy with run {busy_with}")
    bound_position = resent = None
    if decider is None and (leftovers := find_leftovers(thread, agents, spec)):
        spec, answers, resent = leftovers
        if answers or spec.update is not None or spec.goto:
            call.check_may_decide()
        decider = partial(_resend, answers, resent, call) if answers else None
        bound_position = thread.log.position  # so that two resumes do not both send them
    if spec.expected_head:
        check_head(thread.log, spec.expected_head)
        bound_position = thread.log.position
    pending = _pending_at_head(thread, agents, spec) if decider else None
    if pending:
        position = pending.located.position
        bound_position = position if bound_position is None else min(position, bound_position)
        spec = spec.evolve(checkpoint_id=None)
    elif spec.checkpoint_id and not _shows(thread, spec.checkpoint_id):
        raise NotFoundError(f"checkpoint {spec.checkpoint_id!r} was not found on {thread.id!r}")
    # Before deciding, which may store a vote.
    spec, overrides = guard_run(thread, spec, call, is_answer=pending is not None)
    if pending:
        _check_deciding_at_once(spec, pending)
    elif _carries_on_under_guard(thread, spec, call):
        # It neither brings settings of its own, nor waits for a later approval to carry on from.
        spec, bound_position = _with_settings(spec, last_spec(thread) or spec), thread.log.position
    decision = decider(pending) if decider and pending else Decision({})
    answered = (
        [item for name, item in pending.items.items() if name in decision.answers]
        if pending
        else []
    )
    if any(item.policy.approvers for item in answered):  # who answer, and do not configure
        spec = _with_settings(spec, carrying_on(thread, agents))
    user, requester = _users(thread, spec, answered, call, is_resent=resent is not None)
    return RunRequest(
        run_id=run_id,
        spec=spec.evolve(answers=decision.answers),
        created_at=datetime.now(UTC),
        caller=call.caller,
        user=user,
        requester=None if requester == user else requester,
        votes=tuple(decision.votes),
        rows=(*overrides, *decision.rows),
        receipt=decision.receipt,
        is_automatic=decision.is_automatic,
        bound_position=bound_position,
        resends=resent.origin if resent else None,
        lacks_scope=None if decision.answers else call.lacks_scope,
        trace=_trace(thread, spec, run_id) if tracing.is_on() else {},
    )


def _trace(thread: Thread, spec: RunSpec, run_id: str) -> dict[str, str]:
    """A run that carries a turn on links to the one before it, which may be days old."""
    earlier = last_request(thread) if spec.input is None else None
    about = {"gen_ai.conversation.id": thread.id, "agentvisor.run_id": run_id}
    with tracing.span(f"run {spec.agent}", about, follows=earlier and earlier.trace) as span:
        return tracing.carrier(span)


def _check_deciding_at_once(spec: RunSpec, pending: Pending) -> None:
    """A vote is stored alone, and counts from when it is cast."""
    items = pending.items.values()
    if spec.after_seconds and not all(item.is_plain for item in items):
        raise InvalidError("after_seconds: an answer cannot be delayed where there is a policy")
    if (spec.update is not None or spec.goto) and any(item.policy.quorum > 1 for item in items):
        raise InvalidError("an update or a goto cannot go with a vote: edit the state first")


def _carries_on_under_guard(thread: Thread, spec: RunSpec, call: RunCaller) -> bool:
    settings = thread.services.settings
    is_guarded = spec.agent in settings.approvals.guarded
    return is_guarded and spec.input is None and not settings.auth.is_admin(call.user)


def _with_settings(spec: RunSpec, of: RunSpec) -> RunSpec:
    return spec.evolve(**{name: getattr(of, name) for name in _SETTINGS})


def _pending_at_head(thread: Thread, agents: Agents, spec: RunSpec) -> Pending:
    pending = Pending.of(thread, agents, spec.agent)
    status_view, position = pending.located
    # A guest tells of the log as it is now, where a rival's run may have asked anew.
    has_moved = position != thread.summary.pointer.position
    if has_moved and thread.again().summary.run_count != thread.summary.run_count:
        raise ConflictError("another run has begun since this answer arrived")
    if spec.checkpoint_id not in (None, status_view.checkpoint_id):
        raise ConflictError(
            f"an answer applies only at the thread's head: branch from checkpoint "
            f"{spec.checkpoint_id} first, and answer the question that it asks"
        )
    return pending


def _resend(
    answers: dict[str, Any], first: RunRequest, call: RunCaller, pending: Pending
) -> Decision:
    """They were decided when they were first sent, whoever it is that resumes."""
    items, now = pending.items, datetime.now(UTC)
    rows = [
        row
        for name, answer in bind(answers, items, require_id=False).items()
        for row in rows_of(pending.thread.id, items[name], "resend", call.caller, now, answer)
    ]
    return Decision(answers, rows, first.votes, is_automatic=first.is_automatic)


def _users(
    thread: Thread, spec: RunSpec, answered: Sequence[Item], call: RunCaller, *, is_resent: bool
) -> tuple[User | None, User | None]:
    """Whom the run acts as, and its requester. After a plain question it acts as its caller."""
    if spec.input is not None and not is_resent:
        return call.user, call.user
    if governed := next(
        (item for item in answered if not item.is_plain and not item.stand_in), None
    ):
        return governed.terms.requester, governed.terms.requester
    if earlier := last_request(thread):
        requester = earlier.requested_by
    else:  # a copy has no runs
        requester = answered[0].terms.requester if answered else call.user
    is_guarded = spec.agent in thread.services.settings.approvals.guarded
    is_governed = is_guarded or (thread.summary.is_kept and not answered)
    return requester if is_governed else call.user, requester


def _shows(thread: Thread, checkpoint_id: str) -> bool:
    return thread.open_log().read(lambda view: view.get(ROOT, checkpoint_id)) is not None
