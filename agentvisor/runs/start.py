"""Starting a run: everything is checked and stored before the workflow hears of it."""

import hashlib
import json
import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from functools import partial

from agentvisor.hosting.stops import ask_to_stop
from agentvisor.model.clock import now
from agentvisor.model.errors import (
    ConflictError,
    DamageError,
    ForbiddenError,
    InvalidError,
    NotFoundError,
    UnavailableError,
)
from agentvisor.model.runs import RunOrder, RunPolicy, RunRequest, RunSpec
from agentvisor.model.threads import ThreadStatus
from agentvisor.runs.caller import RunCaller
from agentvisor.runs.preparing import Decider, prepare
from agentvisor.runs.questions.answers import Answers
from agentvisor.runs.questions.deciding import Receipted, decide
from agentvisor.runs.questions.late_votes import leave_to_review
from agentvisor.runs.read import News, Run, accepted_run, find_run, is_deleted
from agentvisor.storage import documents, keys
from agentvisor.storage.approvals.trail import Trail
from agentvisor.storage.blobs import in_parallel
from agentvisor.storage.run_documents import write_spare
from agentvisor.threads.agents import Agents
from agentvisor.threads.directory import FirstRun
from agentvisor.threads.thread import Thread
from agentvisor.workflow.state import REMEMBERED_RUNS

_NOT_IN_VERSION1 = {"assistant_id", "assistant_version", "expected_head", "is_background"}


class UnconfirmedError(UnavailableError):
    def __init__(self, run_id: str, cause: UnavailableError) -> None:
        super().__init__(
            f"{cause}. Run {run_id} may still start: look it up, or repeat the call with the same "
            "Idempotency-Key"
        )
        self.run_id = run_id


def start_run(
    thread: Thread,
    agents: Agents,
    spec: RunSpec,
    call: RunCaller,
    answers: Answers | None = None,
    intent: object = None,
) -> Run:
    """`intent` stands for `spec` in telling a repeat, if the caller did not choose it all."""
    # A run with no input passes a breakpoint, so it needs the approve scope. This is only the
    # prompt refusal: the workflow decides again when the run's turn comes.
    is_passing = spec.input is None and thread.summary.status is ThreadStatus.INTERRUPTED
    # Approvers need no scope, and only the question knows who they are.
    may_have_approvers = (
        call.is_outsider or spec.agent in thread.services.settings.approvals.guarded
    )
    needs_scope = is_passing if answers is None else not may_have_approvers
    if needs_scope or spec.update is not None or spec.goto:
        call.check_may_decide()
    decider = None if answers is None else partial(decide, answers=answers, call=call)
    if call.idempotency_key is None:
        return start_decided(thread, agents, spec, call, decider)
    return _start_once(thread, agents, spec, call, decider, _fingerprints(spec, answers, intent))


def start_with_thread(
    create: Callable[[FirstRun], Thread],
    agents: Agents,
    spec_for: Callable[[Thread], RunSpec],
    call: RunCaller,
    intent: object,
) -> Run:
    """Make a thread and its first run in one call of Temporal, which waits for no worker."""
    stored: list[RunRequest] = []

    def first_run(thread: Thread) -> RunOrder:
        spec, key = spec_for(thread), call.idempotency_key
        run_id = keyed_run_id(thread, key) if key else str(uuid.uuid4())
        request = prepare(thread, agents, spec, None, run_id, call)
        stored.append(request.evolve(fingerprint=_fingerprints(spec, None, intent)[0]))
        documents.write(thread.store, keys.run_request(run_id), stored[0])
        return _order(thread, request, call)

    return accepted_run(create(first_run), stored[0])


def start_decided(
    thread: Thread, agents: Agents, spec: RunSpec, call: RunCaller, decider: Decider | None
) -> Run:
    request = prepare(thread, agents, spec, decider, str(uuid.uuid4()), call)
    documents.write(thread.store, keys.run_request(request.run_id), request)
    try:
        return _submit(thread, request, call)
    except (ConflictError, ForbiddenError, NotFoundError, Receipted):
        thread.store.delete([keys.run_request(request.run_id)])
        raise


def _start_once(
    thread: Thread,
    agents: Agents,
    spec: RunSpec,
    call: RunCaller,
    decider: Decider | None,
    fingerprints: tuple[str, str],
) -> Run:
    run_id = keyed_run_id(thread, call.idempotency_key)
    key = keys.run_request(run_id)
    # A repeat is looked up before anything is bound, or it could answer the next question.
    stored = documents.read(thread.store, key, RunRequest)
    is_repeat = stored is not None
    if is_deleted(thread, run_id):
        raise ConflictError(f"this Idempotency-Key was used for run {run_id}, which is deleted")
    if stored is None and (run := find_run(thread, run_id)):
        stored = run.request
    if stored is None:
        try:
            stored = prepare(thread, agents, spec, decider, run_id, call)
            stored = stored.evolve(fingerprint=fingerprints[0])
        except ConflictError:
            if thread.store.get(key) is None:  # else a twin of this call has just got in
                raise
        if stored is None or not thread.store.create(key, documents.encode(stored)):
            stored = documents.require(thread.store, key, RunRequest)
    if stored.fingerprint not in fingerprints:
        raise InvalidError("this Idempotency-Key was already used for a different request")
    if run := find_run(thread.again(), run_id):
        return run
    if is_repeat:
        write_spare(thread.store, stored)
    # The workflow remembers more runs than a short history keeps records of, and only the summary
    # that comes with an unawaited verdict shows that this is one of them.
    kept = thread.services.settings.temporal.max_run_history
    may_be_forgotten = 0 < kept < min(thread.summary.run_count, REMEMBERED_RUNS)
    try:
        return _submit(thread, stored, call._replace(stays=call.stays and not may_be_forgotten))
    except DamageError:
        raise ConflictError(
            f"this Idempotency-Key was used for run {run_id}, which is no longer kept"
        ) from None


def _fingerprints(spec: RunSpec, answers: Answers | None, intent: object) -> tuple[str, str]:
    """Today's, which ignores the order of keys, and the one that format version 1 stored."""
    if isinstance(intent, RunSpec):
        spec, intent = intent, None
    asked = documents.to_json([intent or spec.model_dump(exclude_defaults=True), answers])
    in_order = json.dumps(json.loads(asked), sort_keys=True)
    in_version1 = intent or spec.model_dump(exclude=_NOT_IN_VERSION1)
    return digest(in_order), digest(in_version1, answers)


def _order(thread: Thread, request: RunRequest, call: RunCaller) -> RunOrder:
    settings, spec = thread.services.settings.temporal, request.spec
    is_admin = thread.services.settings.auth.is_admin(call.user)
    return RunOrder(
        run_id=request.run_id,
        generation=thread.generation.generation,
        agent=spec.agent,
        assistant_id=spec.assistant_id,
        strategy=spec.strategy,
        policy=RunPolicy(
            restart=settings.run_restart,
            run_timeout=settings.run_timeout,
            heartbeat_timeout=settings.heartbeat_timeout,
        ),
        bound_position=request.bound_position,
        has_rows=bool(request.rows),
        is_background=spec.is_background,
        is_automatic=request.is_automatic,
        is_awaited=call.stays
        and not (thread.summary.unended_runs or spec.is_background or spec.after_seconds),
        lacks_scope=call.lacks_scope if spec.input is None and not spec.answers else None,
        guarded=() if is_admin else thread.services.settings.approvals.guarded,
        notify_for=thread.services.settings.webhooks.max_elapsed if spec.webhook else None,
        start_at=request.created_at + timedelta(seconds=spec.after_seconds)
        if spec.after_seconds
        else None,
    )


def _submit(thread: Thread, request: RunRequest, call: RunCaller) -> Run:
    order = _order(thread, request, call)
    try:
        return (_submit_awaited if order.is_awaited else _submit_order)(thread, request, order)
    except ConflictError:
        if request.receipt and request.receipt.quorum > 1:
            raise Receipted(leave_to_review(thread, request.receipt, request.created_at)) from None
        raise
    except UnavailableError as error:
        raise UnconfirmedError(request.run_id, error) from error


def _submit_order(thread: Thread, request: RunRequest, order: RunOrder) -> Run:
    services, asked_at = thread.services, now()
    summary = services.workflows.update(thread.id, "submit", order, f"submit-{order.run_id}")
    _record(thread, request)
    # A worker of format version 1 returns no summary.
    thread = Thread(services, summary, asked_at) if summary else thread.again()
    if order.strategy in ("interrupt", "rollback"):
        displaced = [each for each in thread.summary.unended_runs if each != order.run_id]
        in_parallel(thread.store, partial(ask_to_stop, thread.store), displaced)
    return accepted_run(thread, request)


def _submit_awaited(thread: Thread, request: RunRequest, order: RunOrder) -> Run:
    """The update has an id of its own, or a repeat that does not wait would be made to."""
    services, asked_at = thread.services, now()
    summary = services.workflows.start_update(thread.id, "submit", order, f"await-{order.run_id}")
    _record(thread, request)
    queued = Thread(services, thread.summary.evolve(queued_runs=(order.run_id,)), thread.asked_at)
    return replace(accepted_run(queued, request), news=News(summary, asked_at))


def _record(thread: Thread, request: RunRequest) -> None:
    with suppress(UnavailableError):  # the review at the run's end writes them too
        Trail(thread.services.store).write(request.rows)


def keyed_run_id(thread: Thread, key: str | None) -> str:
    return digest(thread.generation.generation, key)


def digest(*parts: object) -> str:
    return str(uuid.UUID(bytes=hashlib.sha256(documents.to_json(parts)).digest()[:16], version=4))
