"""The life of an agent process: one attempt or one query, and then it is gone."""

import os
import time
import traceback
from collections.abc import Iterator
from importlib import import_module
from multiprocessing.connection import Connection

from agentvisor import telemetry
from agentvisor.environment import THREAD_ID_VARIABLE
from agentvisor.guest.agent import own_api
from agentvisor.guest.agent.describing import describe
from agentvisor.guest.agent.link import Link
from agentvisor.guest.agent.loading import load_agent
from agentvisor.guest.messages import (
    CLEAN_UP_SECONDS,
    OpenThread,
    QueryDone,
    QueryJob,
    RunDone,
    RunJob,
    StepSaved,
    subject,
)
from agentvisor.hosting import host as hosts
from agentvisor.hosting.events import EventWriter
from agentvisor.hosting.host import Attempt, Host
from agentvisor.hosting.leases import watch_lease
from agentvisor.hosting.pace import Pace
from agentvisor.hosting.results import write_result
from agentvisor.hosting.session import Session
from agentvisor.langgraph.hosted import allowlist
from agentvisor.langgraph.store import hosted as hosted_store
from agentvisor.model.attempts import Kind
from agentvisor.model.errors import (
    AgentVisorError,
    ConflictError,
    DamageError,
    InvalidError,
    UnavailableError,
)
from agentvisor.model.guest_calls import Answer
from agentvisor.model.runs import Failure
from agentvisor.model.settings import Settings
from agentvisor.project import config as projects
from agentvisor.storage import documents, keys
from agentvisor.storage.blobs import BlobStore
from agentvisor.storage.log.log import Log
from agentvisor.storage.log.retain import Limits
from agentvisor.storage.run_documents import require_request
from agentvisor.store import store as stores

_MAX_MESSAGE_CHARACTERS = 16 * 1024
_MAX_TRACEBACK_CHARACTERS = 256 * 1024


class AgentProcess:
    def __init__(self, connection: Connection, settings: Settings, store: BlobStore) -> None:
        self._job: RunJob | QueryJob = connection.recv()
        self._is_cancelled = False
        self._link = own_api.link = Link(connection, on_cancel=self._cancel)
        self._settings = settings
        self._store = store

    def serve(self) -> None:
        job = self._job
        projects.current = job.project
        stores.current = stores.Store(self._store)
        if isinstance(job, RunJob):
            telemetry.about_process(**job.ticket.ids)
            self._link.send(self._run(job)._replace(blocked_types=allowlist.blocked_types()))
        else:
            self._link.send(self._query(job))

    def _run(self, job: RunJob) -> RunDone:
        ticket = job.ticket
        session = self._open(job.thread, ticket.number)
        host = hosts.current = Host(session, None)
        try:
            request = require_request(session.log.store, ticket.run_id)
            allowlist.install(self._settings.serde, job.project)
            for module in self._settings.project.preload:
                import_module(module)
            agent = load_agent(job.project, request.spec.agent)
            mark = session.log.snapshot.attempt
            assert mark is not None
            pace = Pace(
                job.cut_at, job.margin, ticket.longest_step, lambda s: self._link.send(StepSaved(s))
            )
            store, spec, run_id = session.log.store, request.spec, ticket.run_id
            watch_lease(store, run_id, self._settings.streaming.rejoin_grace, self._cancel)
            with EventWriter(store, run_id, ticket.number, spec.stream_modes) as events:
                session.writer.before_commit = events.flush  # so a saved step's events are saved
                host.attempt = Attempt(
                    run_id,
                    spec,
                    pace,
                    events,
                    mark.applied,
                    mark.base,
                    request.user,
                    ticket.ordinal,
                )
                outcome = agent.run(host, host.attempt)
            if outcome.status_view:
                write_result(host, ticket.run_id, ticket.number, outcome.status_view)
            host.close()
            if host.own_cursor.failure:  # the agent may have swallowed it
                raise host.own_cursor.failure
        except BaseException as error:
            if self._is_cancelled:
                return RunDone(Kind.CANCELLED)
            return RunDone(_kind_of(error, host), failure=_failure(error))
        waiting = outcome.status_view is not None and outcome.status_view.waiting
        return RunDone(outcome.kind, waiting, _failure(outcome.error) if outcome.error else None)

    def _cancel(self) -> None:
        """On a thread of its own. An agent that unwinds in time ends the process itself."""
        self._is_cancelled = True
        if (host := hosts.current) and (unwind := host.unwind):
            # Nothing more is saved, so the thread is left as a kill would leave it.
            host.own_cursor.failure = ConflictError("the run was cancelled")
            unwind()
            time.sleep(CLEAN_UP_SECONDS)
        self._link.send(RunDone(Kind.CANCELLED))
        os._exit(0)

    def _query(self, job: QueryJob) -> QueryDone:
        try:
            if job.agent is None:
                value = hosted_store.answer(job.project, job.name, job.arguments)
                return QueryDone(documents.encode(Answer(value=value)))
            allowlist.install(self._settings.serde, job.project)
            host = hosts.current = Host(self._open(job.thread, 0), None) if job.thread else None
            agent = load_agent(job.project, job.agent, job.user)
            if host:
                value = agent.query(host, job.name, job.arguments)
            elif job.name != "check":
                value = describe(agent, job.agent, job.name, job.arguments)
            else:
                value = None
            answer = Answer(value=value, position=host.session.log.position if host else 0)
            return QueryDone(documents.encode(answer))
        except AgentVisorError as error:
            return QueryDone(None, error.code, str(error)[:_MAX_MESSAGE_CHARACTERS])
        except BaseException as error:
            problem = f"{subject(job.agent)} raised {type(error).__name__}: {error}"
            problem += allowlist.blocked_hint()
            return QueryDone(None, InvalidError.code, problem[:_MAX_MESSAGE_CHARACTERS])

    def _open(self, thread: OpenThread, attempt: int) -> Session:
        os.environ[THREAD_ID_VARIABLE] = thread.thread_id.replace("\0", "")
        prefix = keys.generation_prefix(thread.thread_id, thread.log.sighting.pointer.generation)
        limits = Limits.of_settings(self._settings)
        log = Log.take_over(self._store.under(prefix), self._link, thread.log, limits)
        return Session(
            thread.thread_id,
            log,
            self._settings,
            pending_writes=thread.pending_writes,
            attempt=attempt,
        )


def _kind_of(error: BaseException, host: Host) -> Kind:
    """An outage is not the agent's failure, however the agent's code has wrapped it."""
    failed_commit = None if error in host.own_errors else host.own_cursor.failure
    for cause in (*_causes(failed_commit), *_causes(error)):
        if isinstance(cause, UnavailableError):
            return Kind.INFRASTRUCTURE
        if isinstance(cause, DamageError):
            return Kind.DAMAGE
    return Kind.AGENT_ERROR


def _causes(error: BaseException | None, depth: int = 20) -> Iterator[BaseException]:
    if error is not None and depth:
        yield error
        for inner in (error.__cause__ or error.__context__, *getattr(error, "exceptions", ())):
            if isinstance(inner, BaseException):
                yield from _causes(inner, depth - 1)


def _failure(error: BaseException) -> Failure:
    described = traceback.TracebackException.from_exception(error)
    while isinstance(error, BaseExceptionGroup):  # whose own text names no cause
        error = error.exceptions[0]
    message = str(traceback.TracebackException.from_exception(error))
    if len(message) > _MAX_MESSAGE_CHARACTERS:
        message = f"{message[:_MAX_MESSAGE_CHARACTERS]}... ({len(message):,} characters in all)"
    lines = (line[:_MAX_MESSAGE_CHARACTERS] for line in described.format())
    return Failure(
        error=type(error).__name__,
        message=message + allowlist.blocked_hint(),
        traceback="".join(lines)[-_MAX_TRACEBACK_CHARACTERS:],
    )
