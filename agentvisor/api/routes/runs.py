"""Runs: starting, reading, cancelling, and waking a thread that waits."""

from contextlib import suppress

from agentvisor.api.errors import UnsupportedError
from agentvisor.api.request import Request
from agentvisor.api.routes.launching import launch, launch_batch
from agentvisor.api.routes.outsiders import or_as_approver
from agentvisor.api.routes.run_auth import authorized, with_headers
from agentvisor.api.routing import Response, Routes, no_content, respond
from agentvisor.api.schemas.runs import (
    AnswerOptions,
    Approval,
    CancelAction,
    CancelMany,
    CancelOptions,
    Resume,
    RunBatch,
    RunCreate,
    RunListing,
)
from agentvisor.api.schemas.shapes import result_json, run_json, run_path
from agentvisor.api.streaming.sse import UNFINISHED
from agentvisor.model.errors import ConflictError, InvalidError, NotFoundError
from agentvisor.model.runs import RunStatus, StreamMode
from agentvisor.runs.caller import RunCaller
from agentvisor.runs.cancel import cancel_run, delete_run
from agentvisor.runs.questions.answers import Answers, Unaddressed
from agentvisor.runs.questions.guards import guard
from agentvisor.runs.questions.pending import carrying_on, read_pending_ahead
from agentvisor.runs.read import Run, get_run, last_spec, list_runs
from agentvisor.runs.start import start_run
from agentvisor.runs.watching import wait_for_run
from agentvisor.storage.blobs import in_parallel
from agentvisor.threads.status_view import is_empty
from agentvisor.threads.thread import Thread

routes = Routes()


@routes.add("POST", "/threads/<thread_id>/runs")
@routes.add("POST", "/runs")
def create_run(request: Request, body: RunCreate) -> Response:
    run = launch(request, body, _background_modes(body))
    return respond(run_json(run), headers=_location(run))


@routes.add("POST", "/runs/batch")
def create_runs(request: Request, body: RunBatch) -> Response:
    """Stateless runs, in the background. None starts unless every body is acceptable."""
    return respond([run_json(run) for run in launch_batch(request, body.root, _background_modes)])


@routes.add("GET", "/threads/<thread_id>/runs")
def get_runs(request: Request, options: RunListing) -> Response:
    thread = request.thread_to("search", {"metadata": {}})
    listed = list_runs(thread, options.limit, options.offset, options.status)
    runs = in_parallel(thread.store, run_json, listed)
    return respond([{name: run[name] for name in options.select or run} for run in runs])


@routes.add("GET", "/threads/<thread_id>/runs/<run_id>")
def get_one_run(request: Request) -> Response:
    run_id = request.path["run_id"].removesuffix(UNFINISHED)
    if run_id == request.path["run_id"]:
        return respond(run_json(get_run(request.thread, run_id)))
    thread = request.thread
    if run_id:
        get_run(thread, run_id, even_if_hidden=True)
    return respond({"run_id": run_id, "status": RunStatus.RUNNING})


@routes.add("DELETE", "/threads/<thread_id>/runs/<run_id>")
def delete_one_run(request: Request) -> Response:
    run_id = request.path["run_id"]
    delete_run(get_run(request.thread_to("delete", {"run_id": run_id}), run_id))
    return no_content()


@routes.add("POST", "/threads/<thread_id>/runs/<run_id>/cancel")
def cancel(request: Request, options: CancelOptions) -> Response:
    thread = request.thread_to("update", {"action": options.action, "metadata": {}})
    run = get_run(thread, request.path["run_id"])
    if run.status.has_ended:
        raise NotFoundError(f"run {run.id} has ended, so there is nothing to cancel")
    _guard_rollback(request, thread, options)
    cancel_run(run, rollback=options.action == "rollback")
    if options.wait and (run := wait_for_run(run, request.seconds_left)).status.has_ended:
        return respond(run_json(run))
    return respond(None, 202)  # with a body: behind the adapter, an empty one may never end


@routes.add("POST", "/runs/cancel")
def cancel_many(request: Request, options: CancelAction, body: CancelMany) -> Response:
    if not body.run_ids and body.status is None:
        raise InvalidError("say which runs to cancel, by run_ids or by status")
    if body.thread_id is None:
        raise UnsupportedError("cancelling runs across threads is not supported: give a thread_id")
    value = {"thread_id": body.thread_id, "action": options.action, "metadata": {}}
    thread = request.thread_to("update", value)
    runs = [get_run(thread, run_id) for run_id in body.run_ids or thread.summary.unended_runs]
    _guard_rollback(request, thread, options)
    # The last first, or cancelling one would start the next.
    for run in sorted(runs, key=lambda run: run.request.created_at, reverse=True):
        if not run.status.has_ended and body.status in (None, "all", run.status):
            with suppress(NotFoundError):  # the run has just ended
                cancel_run(run, rollback=options.action == "rollback")
    return no_content()


@routes.add("POST", "/threads/<thread_id>/approve")
def approve(request: Request, options: AnswerOptions, body: Approval) -> Response:
    if not request.raw_body.strip():
        raise InvalidError('the body is the answer, such as {"approved": true}, and it is empty')
    answer = body.root
    answers: Answers = (
        {options.interrupt_id: answer} if options.interrupt_id else Unaddressed(answer)
    )
    return _wake(request, options, answers, Resume())


@routes.add("POST", "/threads/<thread_id>/resume")
def resume(request: Request, options: AnswerOptions, body: Resume) -> Response:
    if options.interrupt_id:
        raise InvalidError('resume takes its interrupt ids in the body: {"answers": {id: value}}')
    return _wake(request, options, body.answers, body)


def _wake(
    request: Request, options: AnswerOptions, answers: Answers | None, at: Resume
) -> Response:
    call = request.call._replace(note=options.note, stays=options.wait)
    if options.note and answers is None:
        raise InvalidError("note: it is a comment on an answer, and there is none")
    with or_as_approver(request, call, answers, wait=options.wait):
        run = _carry_on(request, call, answers, at)
    if options.wait and (run := wait_for_run(run, request.seconds_left)).status.has_ended:
        return respond(result_json(run), headers=_location(run))
    return respond(run_json(run), 202, _location(run))


def _carry_on(request: Request, call: RunCaller, answers: Answers | None, at: Resume) -> Run:
    """Start a run that carries on where the last one stopped, with that one's config."""
    thread = request.thread
    if not (thread.summary.active_run or thread.summary.last_run) and is_empty(thread):
        raise ConflictError(
            "the thread has never run, so it has no open question and nothing to resume"
        )
    read_pending_ahead(thread)
    earlier = last_spec(thread) or carrying_on(thread, request.agents)
    spec = earlier.continued().evolve(
        checkpoint_id=at.checkpoint_id, expected_head=at.expected_head
    )
    spec, allowed = authorized(request, spec, answers)
    if allowed:
        request.thread_named(thread.id, allowed)
    spec = with_headers(request, spec)
    return start_run(thread, request.agents, spec, call, answers, intent=("wake", at.checkpoint_id))


def _guard_rollback(request: Request, thread: Thread, options: CancelAction) -> None:
    if options.action == "rollback":
        guard(thread, request.agents, request.call, "rollback")


def _background_modes(body: RunCreate) -> list[StreamMode]:
    if body.on_disconnect == "cancel":
        raise InvalidError("on_disconnect=cancel is for stream and wait: this run has no client")
    return body.background_modes


def _location(run: Run) -> dict[str, str]:
    return {"Content-Location": run_path(run.thread.id, run.id)}
