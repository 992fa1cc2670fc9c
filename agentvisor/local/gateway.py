"""API Gateway's REST proxy integration: HTTP in, a Lambda event to the handler, HTTP out."""

import logging
import threading
import uuid
from datetime import UTC, datetime
from queue import Empty, SimpleQueue
from typing import Any

from agentvisor.api.channel import Channel
from agentvisor.local.lambdas.context import ACCOUNT, Context, Handler
from agentvisor.local.lambdas.invocations import MAX_SYNC_BYTES
from agentvisor.local.ports import LOOPBACK
from agentvisor.web.proxy import event_from, resource_of, response_from
from agentvisor.web.server import Request, Response

log = logging.getLogger(__name__)

_FUNCTION = "agentvisor-api"
_STAGE = "local"


class Gateway:
    """Keeps AWS's limits on time and size, so that what works here works there.

    With `streams`, a route may also send a body that has neither limit, as behind the adapter.
    """

    def __init__(self, handler: Handler, timeout: float = 29, *, streams: bool = False) -> None:
        self._streams = streams
        self._handler = handler
        self._timeout = timeout

    def __call__(self, request: Request) -> Response:
        if len(request.body) > MAX_SYNC_BYTES:
            return Response.message(413, f"The request body is over {MAX_SYNC_BYTES} bytes.")
        answer: SimpleQueue[Response] = SimpleQueue()
        threading.Thread(target=lambda: answer.put(self._integrate(request)), daemon=True).start()
        try:
            return answer.get(timeout=self._timeout)
        except Empty:
            return Response.message(504, "Endpoint request timed out")

    def _integrate(self, request: Request) -> Response:
        try:
            context = Context.starting_now(_FUNCTION, self._timeout)
            channel = Channel() if self._streams else None
            result = self._handler(event_from(request, _request_context(request), channel), context)
            response = response_from(result, channel)
            if len(response.body) > MAX_SYNC_BYTES:
                raise ValueError(f"the response is over Lambda's limit of {MAX_SYNC_BYTES} bytes")
            return response
        except Exception:
            log.exception("The API failed on %s %s.", request.method, request.path)
            return Response.message(502, "Internal server error")


def _request_context(request: Request) -> dict[str, Any]:
    now = datetime.now(UTC)
    return {
        "accountId": ACCOUNT,
        "apiId": _STAGE,
        "stage": _STAGE,
        "requestId": str(uuid.uuid4()),
        "requestTime": now.strftime("%d/%b/%Y:%H:%M:%S %z"),
        "requestTimeEpoch": int(now.timestamp() * 1000),
        "domainName": request.headers["Host"],
        "httpMethod": request.method,
        "path": request.path,
        "resourcePath": resource_of(request),
        "protocol": "HTTP/1.1",
        "identity": {"sourceIp": LOOPBACK, "userAgent": request.headers["User-Agent"]},
    }
