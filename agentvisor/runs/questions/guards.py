"""On a guarded agent's thread, what could skip a question or reuse its answer needs an admin."""

from datetime import UTC, datetime

from agentvisor.model.approvals.audit import Row
from agentvisor.model.errors import ForbiddenError
from agentvisor.model.runs import RunSpec
from agentvisor.model.threads import ThreadStatus
from agentvisor.runs.caller import RunCaller
from agentvisor.runs.questions.pending import Pending, agent_of
from agentvisor.runs.read import last_request
from agentvisor.storage.approvals.trail import Trail
from agentvisor.threads.agents import Agents
from agentvisor.threads.status_view import is_empty
from agentvisor.threads.thread import Thread


def guard(thread: Thread, agents: Agents, call: RunCaller, what: str) -> None:
    """Before a change that is not a run. Its row is written first, so that it cannot be lost."""
    if agent := guarded_agent(thread, agents):
        Trail(thread.services.store).write([_override(thread, agent, call, what)])


def guard_copy(thread: Thread, agents: Agents, call: RunCaller) -> None:
    """A copy of a thread that is past its question would act on one answer twice."""
    if thread.summary.status is ThreadStatus.IDLE or not guarded_agent(thread, agents):
        return
    last = None if thread.summary.active_run else last_request(thread)
    is_undecided = last is not None and last.spec.input is not None
    items = Pending.of(thread, agents).items.values() if is_undecided else ()
    if not (items and all(item.policy.approvers for item in items)):
        guard(thread, agents, call, "copy")


def guard_run(
    thread: Thread, spec: RunSpec, call: RunCaller, *, is_answer: bool
) -> tuple[RunSpec, list[Row]]:
    """The run as it may go ahead, and the rows of its overrides."""
    guarded, ran = thread.services.settings.approvals.guarded, thread.summary.agent
    agent = next((name for name in (ran, spec.agent) if name in guarded), None)
    if agent is None:
        return spec, []
    # Chat clients send each message with the latest checkpoint, which is no branch.
    if spec.checkpoint_id and spec.input is not None and spec.checkpoint_id == _head(thread):
        spec = spec.evolve(checkpoint_id=None)
    # An edit of a thread that no agent has run on could have been made in any agent's name.
    is_prepared = ran is None and not is_answer and not is_empty(thread)
    steering = {
        "update": spec.update is not None,
        "goto": spec.goto,
        "branch": spec.checkpoint_id,
        "rollback": spec.strategy == "rollback" and thread.summary.unended_runs,
        "change of agent": ran not in (None, spec.agent),
        "prepared state": is_prepared,
    }
    return spec, [_override(thread, agent, call, what) for what, does in steering.items() if does]


def guarded_agent(thread: Thread, agents: Agents) -> str | None:
    guarded = thread.services.settings.approvals.guarded
    if not guarded:
        return None
    names = [named] if (named := agent_of(thread)) else agents.names()
    return names[0] if len(names) == 1 and names[0] in guarded else None


def _head(thread: Thread) -> str | None:
    return None if thread.summary.unended_runs else thread.log.snapshot.head_id


def _override(thread: Thread, agent: str, call: RunCaller, what: str) -> Row:
    if not thread.services.settings.auth.is_admin(call.user):
        raise ForbiddenError(f"agent {agent!r} is guarded, so this needs an admin: {what}")
    return Row.of(datetime.now(UTC), call.caller, "override", thread.id, None, what)
