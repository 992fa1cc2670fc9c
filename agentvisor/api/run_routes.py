"""Runs: starting, reading, cancelling, and waking a thread that waits."""

import re
from typing import Any

from aws_lambda_powertools.event_handler import Response

from agentvisor.api.errors import refuse_unsupported
from agentvisor.api.models import Paging, check_routable
from agentvisor.api.request import Request
from agentvisor.api.routing import Routes, respond
from agentvisor.api.run_models import AnswerOptions, CancelOptions, Resume, RunCreate
from agentvisor.api.shapes import assistant_id, result_json, run_json, run_path
from agentvisor.model.errors import ConflictError, InvalidError, NotFoundError
from agentvisor.model.runs import RunSpec
from agentvisor.threads.answers import Answers, Unaddressed
from agentvisor.threads.launch import start_run
from agentvisor.threads.runs import Run, cancel_run, get_run, last_spec, list_runs, wait_for_run
from agentvisor.threads.standing import is_empty

routes = Routes()

_INTERRUPT_ID = re.compile(r"[0-9a-f]{32}")
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


@routes.add("POST", "/threads/<thread_id>/runs")
def create_run(request: Request) -> Response[str]:
    body = request.body(RunCreate)
    refuse_unsupported(webhook=body.webhook, checkpoint_ns=body.checkpoint.checkpoint_ns)
    thread_id = request.path["thread_id"]
    thread = request.thread if body.if_not_exists == "reject" else None
    spec = _spec(body, _agent(request, body.assistant_id))
    answers = _answers(body.command.resume)
    if thread is None:
        # Only a run that needs nothing of a thread may bring one into being.
        is_fresh = answers is None and spec.checkpoint_id is None
        thread = (
            request.threads.get_or_create(check_routable(thread_id)) if is_fresh else request.thread
        )
    run = start_run(thread, request.agents, spec, request.call, answers)
    return respond(run_json(run), headers=_location(run))


@routes.add("GET", "/threads/<thread_id>/runs")
def get_runs(request: Request) -> Response[str]:
    paging = request.query(Paging)
    return respond(
        [run_json(run) for run in list_runs(request.thread, paging.limit, paging.offset)]
    )


@routes.add("GET", "/threads/<thread_id>/runs/<run_id>")
def get_one_run(request: Request) -> Response[str]:
    return respond(run_json(get_run(request.thread, request.path["run_id"])))


@routes.add("POST", "/threads/<thread_id>/runs/<run_id>/cancel")
def cancel(request: Request) -> Response[str]:
    options = request.query(CancelOptions)
    run = get_run(request.thread, request.path["run_id"])
    if run.status.has_ended:
        raise NotFoundError(f"run {run.id} has ended, so there is nothing to cancel")
    cancel_run(run, rollback=options.action == "rollback")
    has_ended = options.wait and wait_for_run(run, request.seconds_left).status.has_ended
    return Response(200 if has_ended else 202, body="")


@routes.add("POST", "/threads/<thread_id>/approve")
def approve(request: Request) -> Response[str]:
    options = request.query(AnswerOptions)
    if not request.raw_body.strip():
        raise InvalidError('the body is the answer, such as {"approved": true}, and it is empty')
    answer = request.json()
    answers: Answers = (
        {options.interrupt_id: answer} if options.interrupt_id else Unaddressed(answer)
    )
    return _wake(request, options, answers, None)


@routes.add("POST", "/threads/<thread_id>/resume")
def resume(request: Request) -> Response[str]:
    options, body = request.query(AnswerOptions), request.body(Resume)
    if options.interrupt_id:
        raise InvalidError('resume takes its interrupt ids in the body: {"answers": {id: value}}')
    return _wake(request, options, body.answers, body.checkpoint_id)


def _wake(
    request: Request, options: AnswerOptions, answers: Answers | None, checkpoint_id: str | None
) -> Response[str]:
    """Start a run that carries on where the last one stopped, with that one's config."""
    thread = request.thread
    if thread.summary.active_run is None and is_empty(thread):
        raise ConflictError(
            "the thread has never run, so it has no open question and nothing to resume"
        )
    earlier = last_spec(thread) or RunSpec(agent=request.agents.of(thread))
    spec = earlier.continued().evolve(checkpoint_id=checkpoint_id)
    run = start_run(
        thread, request.agents, spec, request.call, answers, intent=("wake", checkpoint_id)
    )
    if options.wait and (run := wait_for_run(run, request.seconds_left)).status.has_ended:
        return respond(result_json(run), headers=_location(run))
    return respond(run_json(run), 202, _location(run))


def _agent(request: Request, name: str) -> str:
    if _UUID.fullmatch(name):
        name = next(
            (agent for agent in request.agents.names() if assistant_id(agent) == name), name
        )
    request.agents.check(name)
    return name


def _spec(body: RunCreate, agent: str) -> RunSpec:
    checkpoint_id = (
        body.checkpoint_id
        or body.checkpoint.checkpoint_id
        or body.config.configurable.get("checkpoint_id")
    )
    return RunSpec(
        agent=agent,
        input=body.input,
        update=body.command.update,
        goto=body.command.goto or None,
        checkpoint_id=str(checkpoint_id) if checkpoint_id else None,
        config=body.config.model_dump(exclude_defaults=True),
        context=body.context,
        metadata=body.metadata,
        interrupt_before=body.interrupt_before,
        interrupt_after=body.interrupt_after,
        durability=body.durability,
        strategy=body.multitask_strategy,
        after_seconds=body.after_seconds,
    )


def _answers(resume: Any) -> Answers | None:
    """`command.resume` is a map by interrupt id if it looks like one, or else the answer."""
    if resume is None or resume == {}:
        return None
    if isinstance(resume, dict) and all(map(_INTERRUPT_ID.fullmatch, resume)):
        return resume
    return Unaddressed(resume)


def _location(run: Run) -> dict[str, str]:
    return {"Content-Location": run_path(run.thread.id, run.id)}
