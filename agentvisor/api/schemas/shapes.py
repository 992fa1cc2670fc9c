"""Threads and runs as the wire protocol's JSON."""

from typing import Any
from urllib.parse import quote

from agentvisor.model.approvals.forms import summary_of, verdict_of
from agentvisor.model.approvals.terms import Terms
from agentvisor.model.display.secrets import is_secret
from agentvisor.model.errors import DamageError
from agentvisor.model.runs import AttemptRecord, RunStatus, StatusView
from agentvisor.model.threads import NEVER, ThreadStatus, assistant_id
from agentvisor.runs.read import Run, unsuccessful_run
from agentvisor.storage import documents
from agentvisor.storage.run_documents import read_failure
from agentvisor.threads.agents import Agents
from agentvisor.threads.search import agent_metadata
from agentvisor.threads.status_view import status_view_to_show, values_of
from agentvisor.threads.thread import Thread

_MAX_ECHO_BYTES = 256 * 1024


def thread_json(thread: Thread, agents: Agents, *, with_values: bool = True) -> dict[str, Any]:
    summary, ttl = thread.summary, thread.summary.ttl
    metadata, status = thread.profile.metadata | agent_metadata(summary), summary.status
    status_view = (
        status_view_to_show(thread, agents, with_values=with_values)
        if with_values or status is not ThreadStatus.BUSY
        else StatusView()
    )
    if status in (ThreadStatus.IDLE, ThreadStatus.INTERRUPTED) and status_view.checkpoint_id:
        # A writer outside any run moves the thread without the workflow knowing where to.
        status = ThreadStatus.INTERRUPTED if status_view.waiting else ThreadStatus.IDLE
    last_run = unsuccessful_run(thread) if status is not ThreadStatus.IDLE else None
    interrupts: dict[str, list[dict[str, Any]]] = {}
    paused_on = status_view.questions if status is not ThreadStatus.BUSY else []
    if last_run and last_run.request.is_automatic:  # their time has come, and only resume helps
        paused_on = [each for each in paused_on if each.id not in last_run.request.spec.answers]
    for question in (each for each in paused_on if not each.is_wait):
        interrupts.setdefault(question.task_id or question.id, []).append(question.shown())
    return {
        "thread_id": thread.id,
        "created_at": summary.created_at,
        "updated_at": summary.updated_at,
        "state_updated_at": summary.updated_at,
        "metadata": metadata,
        "status": status,
        "config": {},
        "values": values_of(thread, status_view) if with_values else None,
        "interrupts": interrupts,
        "headlines": {each.id: summary_of(each.value) for each in paused_on if not each.is_wait},
        "waits": [
            _wait_json(each.id, each.terms) for each in paused_on if each.terms and each.is_wait
        ],
        "error": error_json(last_run) if last_run else None,
        "ttl": ttl
        and {
            "strategy": ttl.strategy,
            "ttl_minutes": ttl.seconds / 60,
            "expires_at": summary.expires_at if summary.expires_at != NEVER else None,
        },
    }


def damaged_thread_json(thread: Thread, error: DamageError) -> dict[str, Any]:
    """What Temporal alone knows of a thread."""
    summary = thread.summary
    return {
        "thread_id": thread.id,
        "created_at": summary.created_at,
        "updated_at": summary.updated_at,
        "state_updated_at": summary.updated_at,
        "metadata": agent_metadata(summary),
        "status": summary.status,
        "config": {},
        "values": None,
        "interrupts": {},
        "headlines": {},
        "waits": [],
        "error": {"error": type(error).__name__, "message": str(error)},
        "ttl": None,
    }


def _wait_json(wait_id: str, terms: Terms) -> dict[str, Any]:
    return {"id": wait_id, "kind": terms.kind, "event": terms.event, "until": terms.due_at}


def run_json(run: Run) -> dict[str, Any]:
    request, spec = run.request, run.request.spec
    was_cancelled = run.status is RunStatus.INTERRUPTED
    answers = {name: _echo(answer) for name, answer in spec.answers.items()}
    command = {"resume": answers or None, "update": spec.update, "goto": spec.goto}
    answered, asked = request.answered(run.record), run.questions()
    recorded = {row.interrupt_id: row.verdict for row in request.rows}
    return {
        "run_id": run.id,
        "thread_id": run.thread.id,
        "assistant_id": spec.assistant_id or assistant_id(spec.agent),
        "created_at": request.created_at,
        "updated_at": run.record.updated_at if run.record else request.created_at,
        "status": run.status,
        "metadata": spec.metadata,
        "multitask_strategy": spec.strategy,
        "kwargs": {
            "input": spec.input,
            "command": {name: part for name, part in command.items() if part is not None} or None,
            "config": redacted(spec.config),
            "context": redacted(spec.context),
            "checkpoint_id": spec.checkpoint_id,
            "interrupt_before": spec.interrupt_before,
            "interrupt_after": spec.interrupt_after,
            "durability": spec.durability,
            "stream_mode": spec.stream_modes,
            "subgraphs": spec.stream_subgraphs,
        },
        "graph_id": spec.agent,
        "phase": run.phase,
        "created_by": request.caller,
        "attempts": [_attempt_json(run, n, attempt) for n, attempt in enumerate(run.attempts, 1)],
        "blocked_types": sorted({name for a in run.attempts for name in a.blocked_types}),
        "error": error_json(run),
        "cancel_reason": run.record.reason if run.record and was_cancelled else None,
        "asked": [{"id": each.id, "value": _echo(each.value)} for each in asked],
        "headlines": {each.id: summary_of(each.value) for each in asked},
        "verdicts": {
            name: recorded.get(name) or verdict_of(None, answer)
            for name, answer in spec.answers.items()
        },
        "answered": answered and answered | {"answers": answers},
        "resends": request.resends and request.resends.run_id,
    }


def result_json(run: Run) -> Any:
    """What waiting for a run that has ended gives: its values, its questions, or its error."""
    if run.status is not RunStatus.SUCCESS:
        return {
            "__error__": error_json(run)
            or {"error": "Cancelled", "message": "the run was cancelled"}
        }
    status_view = run.result()
    values = status_view.output(values_of(run.thread, status_view))
    if not status_view.questions:
        return values
    asked = {"__interrupt__": [question.shown() for question in status_view.questions]}
    return values | asked if isinstance(values, dict) else asked


def error_json(run: Run) -> dict[str, str] | None:
    if run.status not in (RunStatus.ERROR, RunStatus.TIMEOUT) or run.record is None:
        return None
    return read_failure(run.thread.store, run.record).model_dump(exclude={"traceback"})


def run_path(thread_id: str, run_id: str) -> str:
    return f"/threads/{quote(thread_id, safe='')}/runs/{run_id}"


def _attempt_json(run: Run, number: int, attempt: AttemptRecord) -> dict[str, Any]:
    shown = attempt.model_dump(exclude={"has_result", "used_answers"}) | {"number": number}
    return shown | {"error": failure.model_dump()} if (failure := run.failure(attempt)) else shown


def _echo(answer: Any) -> Any:
    """A run must fit in Lambda's response, with its questions, and its answers twice."""
    size = len(documents.to_json(answer))
    return answer if size <= _MAX_ECHO_BYTES else f"[{size:,} bytes, not shown]"


def redacted(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    return {k: "[redacted]" if is_secret(k, v) else redacted(v) for k, v in value.items()}
