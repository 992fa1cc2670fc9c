"""Starting a run: everything is checked and stored before the workflow hears of it."""

import hashlib
import json
import uuid
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from agentvisor.hosting.marks import check_head
from agentvisor.hosting.stops import ask_to_stop
from agentvisor.model.errors import (
    ConflictError,
    DamageError,
    ForbiddenError,
    InvalidError,
    NotFoundError,
    UnavailableError,
)
from agentvisor.model.phases import Phase
from agentvisor.model.runs import RunOrder, RunPolicy, RunRequest, RunSpec
from agentvisor.model.threads import ThreadStatus
from agentvisor.model.users import User
from agentvisor.runs.answers import Answers, bind
from agentvisor.runs.leftovers import find_leftovers
from agentvisor.runs.read import Run, accepted_run, find_run, is_deleted
from agentvisor.storage import documents, keys
from agentvisor.storage.format.records import ROOT
from agentvisor.storage.run_documents import write_spare
from agentvisor.threads.agents import Agents
from agentvisor.threads.status_view import locate
from agentvisor.threads.thread import Thread

_NOT_IN_VERSION1 = {"assistant_id", "assistant_version", "expected_head"}


class RunCaller(NamedTuple):
    """Who is asking, and the key under which a repeat of the call is the same run."""

    caller: str | None = None
    idempotency_key: str | None = None
    lacks_scope: str | None = None
    """The approve scope, if one is set and the caller does not have it."""
    user: User | None = None

    def check_may_decide(self) -> None:
        """To answer a question, or to steer the agent past one, is to decide it."""
        if self.lacks_scope:
            raise ForbiddenError(
                f"answering a question or editing the state needs the scope {self.lacks_scope}"
            )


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
    if answers is not None or spec.update is not None or spec.goto or is_passing:
        call.check_may_decide()
    if call.idempotency_key is not None:
        return _start_once(thread, agents, spec, call, answers, intent)
    request = _prepare(thread, agents, spec, answers, str(uuid.uuid4()), call)
    documents.write(thread.store, keys.run_request(request.run_id), request)
    try:
        return _submit(thread, request, call)
    except (ConflictError, ForbiddenError, NotFoundError):
        thread.store.delete([keys.run_request(request.run_id)])
        raise


def _start_once(
    thread: Thread,
    agents: Agents,
    spec: RunSpec,
    call: RunCaller,
    answers: Answers | None,
    intent: object,
) -> Run:
    run_id = digest(thread.generation.generation, call.idempotency_key)
    key, fingerprints = keys.run_request(run_id), _fingerprints(spec, answers, intent)
    # A repeat is looked up before anything is bound, or it could answer the next question.
    stored = documents.read(thread.store, key, RunRequest)
    is_repeat = stored is not None
    if is_deleted(thread, run_id):
        raise ConflictError(f"this Idempotency-Key was used for run {run_id}, which is deleted")
    if stored is None and (run := find_run(thread, run_id)):
        stored = run.request
    if stored is None:
        try:
            stored = _prepare(thread, agents, spec, answers, run_id, call)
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
    try:
        return _submit(thread, stored, call)
    except DamageError:  # the workflow remembers more runs than a short history keeps records of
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


def _prepare(
    thread: Thread,
    agents: Agents,
    spec: RunSpec,
    answers: Answers | None,
    run_id: str,
    call: RunCaller,
) -> RunRequest:
    busy_with = thread.summary.active_run
    if busy_with and (answers is not None or spec.expected_head or spec.strategy == "reject"):
        raise ConflictError(f"the thread is busy with run {busy_with}")
    bound_position = origin = None
    if answers is None and (leftovers := find_leftovers(thread, agents, spec)):
        spec, answers, origin = leftovers
        if answers or spec.update is not None or spec.goto:
            call.check_may_decide()
        bound_position = thread.log.position  # so that two resumes do not both send them
    if spec.expected_head:
        check_head(thread.log, spec.expected_head)
        bound_position = thread.log.position
    if answers is not None:
        status_view, position = locate(thread, agents, spec.agent)
        bound_position = position if bound_position is None else min(position, bound_position)
        # A guest tells of the log as it is now, where a rival's run may have asked anew.
        has_moved = position != thread.summary.pointer.position
        if has_moved and thread.again().summary.run_count != thread.summary.run_count:
            raise ConflictError("another run has begun since this answer arrived")
        if spec.checkpoint_id not in (None, status_view.checkpoint_id):
            raise ConflictError(
                f"an answer applies only at the thread's head: branch from checkpoint "
                f"{spec.checkpoint_id} first, and answer the question that it asks"
            )
        require_id = thread.services.settings.approvals.require_interrupt_id
        bound = bind(answers, status_view.questions, require_id=require_id)
        spec = spec.evolve(answers=bound, checkpoint_id=None)
    elif spec.checkpoint_id and not _shows(thread, spec.checkpoint_id):
        raise NotFoundError(f"checkpoint {spec.checkpoint_id!r} was not found on {thread.id!r}")
    return RunRequest(
        run_id=run_id,
        spec=spec,
        created_at=datetime.now(UTC),
        caller=call.caller,
        user=call.user,
        bound_position=bound_position,
        resends=origin,
        lacks_scope=call.lacks_scope,
    )


def _shows(thread: Thread, checkpoint_id: str) -> bool:
    return thread.open_log().read(lambda view: view.get(ROOT, checkpoint_id)) is not None


def _submit(thread: Thread, request: RunRequest, call: RunCaller) -> Run:
    settings, spec = thread.services.settings.temporal, request.spec
    order = RunOrder(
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
        lacks_scope=call.lacks_scope if spec.input is None else None,
        notify_for=thread.services.settings.webhooks.max_elapsed if spec.webhook else None,
        start_at=request.created_at + timedelta(seconds=spec.after_seconds)
        if spec.after_seconds
        else None,
    )
    try:
        thread.services.workflows.update(thread.id, "submit", order, f"submit-{request.run_id}")
        thread = thread.again()
        if thread.summary.active_run and thread.summary.phase is Phase.STOPPING:
            ask_to_stop(thread.store, thread.summary.active_run)
        return accepted_run(thread, request)
    except UnavailableError as error:
        raise UnconfirmedError(request.run_id, error) from error


def digest(*parts: object) -> str:
    return str(uuid.UUID(bytes=hashlib.sha256(documents.to_json(parts)).digest()[:16], version=4))
