"""Sending the calls of an agent's `get_client()` through its supervisor."""

import asyncio
from concurrent.futures import Future

import httpx

from agentvisor.guest.agent.link import Link
from agentvisor.guest.messages import ApiAnswer
from agentvisor.project.sdk_clients import default_to

link: Link | None = None
"""Set once the agent process has its job."""


def install() -> None:
    default_to(_ThroughSupervisor())


class _ThroughSupervisor(httpx.BaseTransport, httpx.AsyncBaseTransport):
    def handle_request(self, request: httpx.Request) -> httpx.Response:
        return _response(_send(request, request.read()).result())

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        return _response(await asyncio.wrap_future(_send(request, await request.aread())))


def _send(request: httpx.Request, body: bytes) -> Future[ApiAnswer]:
    assert link is not None
    return link.call_api(request.method, request.url.raw_path.decode(), dict(request.headers), body)


def _response(answer: ApiAnswer) -> httpx.Response:
    if answer.problem:
        raise httpx.ConnectError(answer.problem)
    return httpx.Response(answer.status, headers=answer.headers, content=answer.body)
