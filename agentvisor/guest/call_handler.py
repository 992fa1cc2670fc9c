"""Answering a synchronous call from the API, in an agent process of its own."""

import base64
import secrets
import time
from importlib.metadata import version
from typing import Any

from agentvisor import aws
from agentvisor.guest.conversation import listen
from agentvisor.guest.forking import ForkServers
from agentvisor.guest.messages import Exited, OpenThread, QueryDone, QueryJob, subject
from agentvisor.model.errors import (
    AgentVisorError,
    ConfigError,
    InvalidError,
    NotFoundError,
    TooLargeError,
    UnavailableError,
    error_from,
)
from agentvisor.model.guest_calls import STORE_CALL, STORE_CONFIG, STORE_EMBED, Answer, Query
from agentvisor.project.review import safe_to_host
from agentvisor.storage import documents, keys
from agentvisor.temporal.services import Services
from agentvisor.threads.thread import Thread

_MAX_INLINE_BYTES = 4 * 2**20  # in base64, within Lambda's 6 MB
_MAX_SECONDS = 24


def answer(
    services: Services, fork_servers: ForkServers, event: dict[str, Any], seconds: float
) -> dict[str, str]:
    try:
        query = documents.decode(base64.b64decode(event["query"]), "the query", Query)
        encoded = _answer(
            services, fork_servers, query, time.monotonic() + min(seconds - 0.5, _MAX_SECONDS)
        )
        if len(encoded) <= _MAX_INLINE_BYTES:
            return {"answer": base64.b64encode(encoded).decode()}
        if query.thread_id is None:
            raise TooLargeError(f"a guest's answer cannot be over {_MAX_INLINE_BYTES:,} bytes")
        thread = _find(services, query.thread_id)
        key = (
            keys.generation_prefix(thread.id, thread.generation.generation)
            + keys.SCRATCH
            + secrets.token_hex(8)
        )
        services.store.put(key, encoded)
        return {"key": key}
    except AgentVisorError as error:
        return {"error": error.code, "message": str(error)}


def _answer(services: Services, fork_servers: ForkServers, query: Query, until: float) -> bytes:
    if query.name == "version":
        return documents.encode(Answer(value=version("langgraph")))
    try:
        project = safe_to_host(services.settings)
    except ConfigError as error:
        raise InvalidError(str(error)) from None
    fork_server = fork_servers.prepared(project, query.agent)
    if query.name == STORE_CONFIG:
        return documents.encode(Answer(value=project.section("store")))
    if query.agent is not None:
        project.agent(query.agent)
    elif query.name not in (STORE_EMBED, STORE_CALL):
        return documents.encode(
            Answer(value={name: a.description for name, a in project.agents.items()})
        )
    thread = _find(services, query.thread_id) if query.thread_id else None
    opened = None
    if thread:
        log = thread.open_log(prefetch=True)
        opened = OpenThread(thread.id, thread.summary.pending_writes, log.hand_over())
    if not fork_server.preload(query.agent, lambda: time.monotonic() < until):
        raise UnavailableError(f"{subject(query.agent)} is still being imported")
    child = fork_server.fork()
    try:
        child.send(
            QueryJob(opened, query.agent, query.name, query.arguments, query.user, aws.lent_keys)
        )
        news = listen(child, thread.pointers if thread else None, until)
    finally:
        child.kill()
        child.reap()
    if thread:
        thread.pointers.flush()
    if query.agent and isinstance(news, QueryDone):
        fork_server.note(query.agent, news.libraries)
    match news:
        case QueryDone(encoded) if encoded:
            return encoded
        case QueryDone(_, code, message):
            raise error_from(code, message)
        case Exited(code) if code >= 0 or query.name == "check":
            raise InvalidError(
                f"{subject(query.agent)} ended its process as it loaded (exit status {code})"
            )
    raise UnavailableError(
        f"{subject(query.agent)} did not answer: it was killed, or took too long"
    )


def _find(services: Services, thread_id: str) -> Thread:
    if thread := Thread.find(services, thread_id, freshest=True):
        return thread
    raise NotFoundError(f"thread {thread_id!r} was not found")
