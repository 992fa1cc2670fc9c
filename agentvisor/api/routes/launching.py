"""From the body that every way of starting a run shares, to the run."""

import re
import uuid
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from contextvars import Context, copy_context
from functools import partial
from typing import Any, TypeVar

from agentvisor.api.errors import refuse_unsupported
from agentvisor.api.request import Request
from agentvisor.api.routes.assistants import runnable
from agentvisor.api.routes.outsiders import or_as_approver
from agentvisor.api.routes.run_auth import authorized, with_headers
from agentvisor.api.schemas.common import check_routable
from agentvisor.api.schemas.runs import RunCreate
from agentvisor.assistants.inheritance import inheriting, intent_of
from agentvisor.model.errors import AgentVisorError, InvalidError, UnavailableError
from agentvisor.model.runs import RunSpec, StreamMode
from agentvisor.model.threads import ThreadTtl
from agentvisor.runs.caller import RunCaller
from agentvisor.runs.questions.answers import Answers, Unaddressed
from agentvisor.runs.questions.pending import read_pending_ahead
from agentvisor.runs.read import Run, find_run
from agentvisor.runs.start import digest, keyed_run_id, start_run, start_with_thread
from agentvisor.runs.stateless import disposable_ttl
from agentvisor.storage.blobs import beside
from agentvisor.threads.directory import FirstRun, ThreadExistsError
from agentvisor.threads.thread import Thread

T = TypeVar("T")

_AT_ONCE = 16
_INTERRUPT_ID = re.compile(r"[0-9a-f]{32}")


def launch(
    request: Request,
    body: RunCreate,
    modes: Sequence[StreamMode],
    *,
    wait: bool = False,
    stream: bool = False,
) -> Run:
    command, call = body.command, request.call._replace(stays=wait or stream)
    answers = None if command.update is not None or command.goto else _answers(command.resume)
    with or_as_approver(request, call, answers, wait=wait):
        checked = Launch(request, body, modes)
        if not body.background:
            return checked.start(call)
        return _start_in_background(request, [(checked, call)])[0]


def launch_batch(
    request: Request, bodies: Sequence[RunCreate], modes: Callable[[RunCreate], list[StreamMode]]
) -> list[Run]:
    """None starts unless every body is acceptable."""
    call, key = request.call, request.call.idempotency_key
    in_background = [body.model_copy(update={"background": True}) for body in bodies]
    launches = _at_once([partial(Launch, request, body, modes(body)) for body in in_background])
    starts = [
        (each, call._replace(idempotency_key=key and f"{key}/{place}"))
        for place, each in enumerate(launches)
    ]
    try:
        return _start_in_background(request, starts)
    except UnavailableError as error:
        raise UnavailableError(
            f"{error}. Some of the runs may have started: to start only the others, a batch needs "
            "an Idempotency-Key, and is sent again with it"
        ) from error


def _start_in_background(
    request: Request, starts: Sequence[tuple["Launch", RunCaller]]
) -> list[Run]:
    services = request.threads.services
    services.background.check_room(
        len(starts),
        services.settings.background.max_waiting,
        is_repeat=lambda: any(launch.is_repeat(call) for launch, call in starts[:1]),
    )
    try:
        return _at_once([partial(launch.start, call) for launch, call in starts])
    finally:
        services.ensure_worker()


def _at_once(calls: Sequence[Callable[[], T]]) -> list[T]:
    """Each keeps the request's deadline. After a failure, no further one is made."""
    with ThreadPoolExecutor(_AT_ONCE, thread_name_prefix="agentvisor-batch") as pool:
        return list(pool.map(Context.run, [copy_context() for _ in calls], calls))


class Launch:
    """Making one checks the body and changes nothing. A path with no thread means stateless."""

    def __init__(self, request: Request, body: RunCreate, modes: Sequence[StreamMode]) -> None:
        self._request = request
        self._body = body
        self._has_thread = "thread_id" in request.path
        with beside(self._look_ahead) as found:
            self._assistant = runnable(request, body.assistant_id)
        self._found = found.result()
        self._spec = checked_spec(request, body, self._assistant.current.agent, modes)
        self._answers = _answers(body.command.resume)
        self._intent = intent_of(self._spec, self._assistant)
        self._spec, self._allowed = authorized(
            request,
            self._spec,
            self._answers,
            assistant_id=self._assistant.id,
            if_not_exists=body.if_not_exists if self._has_thread else "create",
        )
        self._is_fresh = self._answers is None and not (
            self._spec.checkpoint_id or body.expected_head
        )
        if self._has_thread and body.on_completion == "delete":
            raise InvalidError(
                "on_completion=delete is for stateless runs: delete the thread itself"
            )
        if body.background and self._answers is not None:
            raise InvalidError("background: an answer does not wait in line")
        if not self._has_thread and not self._is_fresh:
            raise InvalidError(
                "a stateless run has no question to answer or checkpoint to start at"
            )

    def start(self, call: RunCaller) -> Run:
        request, spec = self._request, self._spec
        if not self._has_thread:
            return self._start_stateless(call)
        if self._body.if_not_exists == "create" and self._is_fresh and not self._found:
            # Only a run that needs nothing of a thread may bring one into being.
            thread = self._found_or_made(check_routable(request.path["thread_id"]))
        else:
            thread = request.thread_named(
                request.path["thread_id"], self._allowed, found=self._found
            )
        spec = self._inheriting(spec, thread)
        return start_run(thread, request.agents, spec, call, self._answers, self._intent)

    def is_repeat(self, call: RunCaller) -> bool:
        if (key := call.idempotency_key) is None:
            return False
        if not self._has_thread:
            return self._request.threads.find(digest(call.caller, key)) is not None
        return bool(self._found and find_run(self._found, keyed_run_id(self._found, key)))

    def _start_stateless(self, call: RunCaller) -> Run:
        request, key = self._request, call.idempotency_key
        thread_id = digest(call.caller, key) if key else str(uuid.uuid4())
        is_kept = self._body.on_completion == "keep"
        ttl = None if is_kept else disposable_ttl(request.threads.services.settings, self._spec)
        # A repeat of the call, or a webhook, needs the run later: then it waits for its ttl.
        spec = self._spec.evolve(is_stateless=not (is_kept or key or self._spec.webhook))
        spec_for = partial(self._inheriting, spec)

        def create(first_run: FirstRun) -> Thread:
            return request.threads.create(thread_id, spec.metadata, ttl=ttl, first_run=first_run)

        if spec.is_background and spec.input is not None:
            with suppress(ThreadExistsError):  # it is a repeat
                return start_with_thread(create, request.agents, spec_for, call, self._intent)
        thread = self._found_or_made(thread_id, ttl=ttl)
        return start_run(thread, request.agents, spec_for(thread), call, None, self._intent)

    def _inheriting(self, spec: RunSpec, thread: Thread) -> RunSpec:
        request = self._request
        return with_headers(request, inheriting(spec, request.assistants, self._assistant, thread))

    def _look_ahead(self) -> Thread | None:
        """The thread, with what `start` will read of it. No error shows before authorization."""
        with suppress(AgentVisorError):
            if self._has_thread:
                thread = self._request.threads.get(self._request.path["thread_id"])
                if self._body.input is None:
                    read_pending_ahead(thread)
                _ = thread.metadata
                return thread
        return None

    def _found_or_made(self, thread_id: str, ttl: ThreadTtl | None = None) -> Thread:
        threads = self._request.threads
        if threads.find(thread_id) is None:
            with suppress(ThreadExistsError):
                return threads.create(thread_id, self._spec.metadata, ttl=ttl)
        return self._request.thread_named(thread_id, self._allowed)


def checked_spec(
    request: Request, body: RunCreate, agent: str, modes: Sequence[StreamMode]
) -> RunSpec:
    refuse_unsupported(
        checkpoint_ns=body.checkpoint.checkpoint_ns
        or body.config.configurable.get("checkpoint_ns"),
        feedback_keys=body.feedback_keys,
        langsmith_tracer=body.langsmith_tracer,
        **{"command.graph": body.command.graph},
    )
    webhooks = request.threads.services.settings.webhooks
    if body.webhook and (problem := webhooks.problem_with(body.webhook)):
        raise InvalidError(f"webhook: {problem}")
    at = body.checkpoint.with_id(body.checkpoint_id)
    checkpoint_id = at.checkpoint_id or body.config.configurable.get("checkpoint_id")
    return RunSpec(
        agent=agent,
        input=body.input,
        update=body.command.update,
        goto=body.command.goto or None,
        checkpoint_id=str(checkpoint_id) if checkpoint_id else None,
        expected_head=body.expected_head,
        config=body.config.model_dump(exclude_defaults=True),
        context=body.context,
        metadata=body.metadata,
        interrupt_before=body.interrupt_before,
        interrupt_after=body.interrupt_after,
        durability=body.durability or ("exit" if body.checkpoint_during is False else "sync"),
        strategy=body.multitask_strategy,
        after_seconds=body.after_seconds,
        is_background=body.background,
        webhook=body.webhook or None,
        stream_modes=tuple(dict.fromkeys(modes)),
        stream_subgraphs=body.stream_subgraphs and bool(modes),
    )


def _answers(resume: Any) -> Answers | None:
    """`command.resume` is a map by interrupt id if it looks like one, or else the answer."""
    if resume is None or resume == {}:
        return None
    if isinstance(resume, dict) and all(map(_INTERRUPT_ID.fullmatch, resume)):
        return resume
    return Unaddressed(resume)
