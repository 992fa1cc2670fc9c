"""The API behind Lambda Web Adapter, which turns each invocation into a request on loopback."""

import json
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from agentvisor.api.channel import Channel
from agentvisor.web.proxy import event_from, response_from
from agentvisor.web.server import Request, Response

_TIME_TO_FINISH = 10.0
_READINESS_SECONDS = 30.0


@dataclass(frozen=True)
class _Invocation:
    """A Lambda context, from the adapter's header."""

    given: Mapping[str, Any]
    deadline: float

    @property
    def aws_request_id(self) -> str:
        return str(self.given.get("request_id", ""))

    def get_remaining_time_in_millis(self) -> int:
        return max(0, int((self.deadline - time.monotonic()) * 1000))


class Adapted:
    """The adapter overwrites both context headers, so a caller cannot name an identity in them.

    Its readiness check has neither, and so is nobody.
    """

    def __init__(self, handler: Callable[[Any, Any], Any]) -> None:
        self._handler = handler

    def __call__(self, request: Request) -> Response:
        given = _context(request, "x-amzn-lambda-context")
        seconds = given["deadline"] / 1000 - time.time() if given else _READINESS_SECONDS
        invocation = _Invocation(given, time.monotonic() + seconds)
        # Lambda runs an invocation to its end whether or not the client is still there.
        finish_by = invocation.deadline - min(_TIME_TO_FINISH, seconds / 2)
        channel = Channel(finish_by, sees_disconnects=False)
        event = event_from(request, _context(request, "x-amzn-request-context"), channel)
        return response_from(self._handler(event, invocation), channel)


def _context(request: Request, header: str) -> dict[str, Any]:
    return dict(json.loads(request.headers.get(header, "{}").encode("latin-1")))
