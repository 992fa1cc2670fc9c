"""The life of an agent process: one attempt or one query, and then it is gone."""

import os
from functools import partial
from multiprocessing.connection import Connection

from agentvisor import aws, telemetry, tracing
from agentvisor.environment import THREAD_ID_VARIABLE
from agentvisor.guest.agent import own_api
from agentvisor.guest.agent.attempt import AttemptRunner
from agentvisor.guest.agent.describing import describe
from agentvisor.guest.agent.failures import MAX_MESSAGE_CHARACTERS
from agentvisor.guest.agent.link import Link
from agentvisor.guest.agent.loading import Loader
from agentvisor.guest.messages import (
    OpenThread,
    QueryDone,
    QueryJob,
    RunDone,
    RunJob,
    subject,
)
from agentvisor.guest.preloading import ImportWatch
from agentvisor.hosting import host as hosts
from agentvisor.hosting.host import Host
from agentvisor.hosting.session import Session
from agentvisor.langgraph.hosted import allowlist
from agentvisor.langgraph.store import hosted as hosted_store
from agentvisor.model.errors import (
    AgentVisorError,
    InvalidError,
)
from agentvisor.model.guest_calls import Answer
from agentvisor.storage import documents, keys
from agentvisor.storage.log.log import Log
from agentvisor.storage.log.retain import Limits


def serve(loader: Loader, watch: ImportWatch, connection: Connection) -> None:
    try:
        job: RunJob | QueryJob = connection.recv()
    except EOFError:  # it was forked ahead of a job, and its supervisor has gone
        return
    aws.lent_keys = job.lent_keys
    loader.version.start()
    link = own_api.link = Link(connection)
    done: RunDone | QueryDone
    if isinstance(job, RunJob):
        telemetry.about_process(**job.ticket.ids)
        runner = AttemptRunner(
            loader, job, _host(loader, link, job.thread, job.ticket.number), link
        )
        link.listen(on_cancel=runner.cancel, on_lull=partial(_tell_of_imports, link, watch))
        done = runner.run()._replace(blocked_types=allowlist.blocked_types())
        if job.trace:
            tracing.flush()
    else:
        link.listen(on_cancel=lambda: None, on_lull=lambda: None)
        done = _query(loader, link, job)
    link.send(done._replace(libraries=watch.libraries()))


def _tell_of_imports(link: Link, watch: ImportWatch) -> None:
    if libraries := watch.news():
        link.send(libraries)


def _query(loader: Loader, link: Link, job: QueryJob) -> QueryDone:
    try:
        if job.agent is None:
            value = hosted_store.answer(loader.project, job.name, job.arguments)
            return QueryDone(documents.encode(Answer(value=value)))
        host = _host(loader, link, job.thread, 0) if job.thread else None
        agent = loader.load(job.agent, job.user)
        if host:
            value = agent.query(host, job.name, job.arguments)
        elif job.name != "check":
            value = describe(agent, job.agent, job.name, job.arguments)
        else:
            value = None
        answer = Answer(value=value, position=host.session.log.position if host else 0)
        return QueryDone(documents.encode(answer))
    except AgentVisorError as error:
        return QueryDone(None, error.code, str(error)[:MAX_MESSAGE_CHARACTERS])
    except BaseException as error:
        problem = f"{subject(job.agent)} raised {type(error).__name__}: {error}"
        problem += allowlist.blocked_hint()
        return QueryDone(None, InvalidError.code, problem[:MAX_MESSAGE_CHARACTERS])


def _host(loader: Loader, link: Link, thread: OpenThread, attempt: int) -> Host:
    os.environ[THREAD_ID_VARIABLE] = thread.thread_id.replace("\0", "")
    prefix = keys.generation_prefix(thread.thread_id, thread.log.sighting.pointer.generation)
    settings = loader.settings
    log = Log.take_over(loader.store.under(prefix), link, thread.log, Limits.of_settings(settings))
    session = Session(
        thread.thread_id, log, settings, pending_writes=thread.pending_writes, attempt=attempt
    )
    host = hosts.current = Host(session, None)
    return host
