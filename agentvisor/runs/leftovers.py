"""What a run that failed left unused, for the run that carries on after it to send again."""

from typing import Any, NamedTuple

from agentvisor.model.attempts import Kind
from agentvisor.model.runs import RunRequest, RunSpec, RunStatus
from agentvisor.runs.read import Run, unsuccessful_run
from agentvisor.threads.agents import Agents
from agentvisor.threads.status_view import locate
from agentvisor.threads.thread import Thread


class Leftovers(NamedTuple):
    spec: RunSpec
    answers: dict[str, Any] | None
    of: RunRequest


def find_leftovers(thread: Thread, agents: Agents, spec: RunSpec) -> Leftovers | None:
    """`spec` with them added. None if there are none, or if it brings something of its own."""
    brings = spec.input is not None or spec.update is not None or spec.goto or spec.checkpoint_id
    run = None if brings else unsuccessful_run(thread)
    if run is None or run.request.spec.agent != spec.agent:
        return None
    unsent = _unsent(run) if spec.carries_on else {}
    answers = _unused_answers(run, agents)
    if run.request.spec.answers and not answers:
        return None  # an update that came with an answer was meant to apply with it
    if not (unsent or answers):
        return None
    return Leftovers(spec.evolve(**unsent), answers or None, run.request)


def _unsent(run: Run) -> dict[str, Any]:
    """Nothing once the thread has moved, whether the run moved it or an edit did."""
    spec, snapshot = run.request.spec, run.thread.log.snapshot
    mark = snapshot.attempt
    if mark and mark.run == run.id:
        if snapshot.head_id != mark.base or (mark.applied and spec.input is None):
            return {}
    elif any(a.started_at and a.kind is not Kind.NOT_STARTED for a in run.attempts):
        return {}
    if run.request.lacks_scope and spec.input is None:
        return {}  # a branch that was refused must not be made by whoever resumes next
    parts = {name: getattr(spec, name) for name in ("input", "update", "goto", "checkpoint_id")}
    return {name: part for name, part in parts.items() if part is not None}


def _unused_answers(run: Run, agents: Agents) -> dict[str, Any]:
    """To cancel an answer's run is to take the answer back."""
    spec = run.request.spec
    if not spec.answers or run.record is None or run.status is RunStatus.INTERRUPTED:
        return {}
    used = run.record.used(spec.answers)
    asked = locate(run.thread, agents, spec.agent).status_view.questions
    return {q.id: spec.answers[q.id] for q in asked if used.get(q.id) is False}
