"""One function behind Lambda's Invoke API, with retries off and an on-failure destination."""

import json
import logging
import re
import threading
import time
from contextlib import suppress
from queue import SimpleQueue
from typing import Self
from urllib.parse import unquote

from agentvisor.local.lambdas.context import Context, Handler, function_arn
from agentvisor.local.lambdas.invocations import (
    MAX_EVENT_BYTES,
    MAX_SYNC_BYTES,
    Function,
    LambdaInvocation,
    failure_record,
)
from agentvisor.local.lambdas.pool import Pool
from agentvisor.local.server import Request, Response, Server
from agentvisor.model.errors import UnavailableError

log = logging.getLogger(__name__)

_INVOKE_PATH = re.compile(r"/2015-03-31/functions/([^/]+)/invocations")
_PAYLOAD_LIMITS = {
    "RequestResponse": MAX_SYNC_BYTES,
    "Event": MAX_EVENT_BYTES,
    "DryRun": MAX_SYNC_BYTES,
}
_DESTINATION_TIMEOUT = 60
_CALL_TIMEOUT = 25
_CLOSE_SECONDS = 5


class LambdaHost:
    """Serves at `url`, which is an `endpoint_url` for boto3. `on_failure` runs in this process."""

    def __init__(self, function: Function, on_failure: Handler, port: int = 0) -> None:
        self._function = function
        self._on_failure = on_failure
        self.in_process: dict[str, Handler] = {}
        """Other functions by name, which need no sandbox and answer at once."""
        self._server = Server(self._invoke_api, port)
        self.url = self._server.url
        self.pool = Pool(function)
        self._calls = threading.Semaphore(function.max_calls)
        self._events: SimpleQueue[LambdaInvocation | None] = SimpleQueue()
        self._runners = [
            threading.Thread(target=self._run_events, daemon=True)
            for _ in range(function.max_events)
        ]
        for runner in self._runners:
            runner.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Kill every sandbox, and tell the destination of each event that this cuts short."""
        self._server.server_close()
        self.pool.close()
        for _ in self._runners:
            self._events.put(None)
        deadline = time.monotonic() + _CLOSE_SECONDS
        while self._runners:
            self._runners.pop().join(max(0, deadline - time.monotonic()))

    def _invoke_api(self, request: Request) -> Response:
        route = _INVOKE_PATH.fullmatch(request.path)
        if route is None or request.method != "POST":
            return _error(404, "UnknownOperationException", "Only Invoke is offered")
        name = unquote(route[1])
        if handler := self.in_process.get(name):
            result = handler(json.loads(request.body), Context.starting_now(name, _CALL_TIMEOUT))
            return Response(200, json.dumps(result).encode())
        if name not in (self._function.name, function_arn(self._function.name)):
            return _error(404, "ResourceNotFoundException", f"Function not found: {name}")
        mode = request.headers.get("X-Amz-Invocation-Type", "RequestResponse")
        if mode not in _PAYLOAD_LIMITS:
            return _error(400, "InvalidParameterValueException", f"No invocation type {mode}")
        if len(request.body) > (limit := _PAYLOAD_LIMITS[mode]):
            message = f"Request must be smaller than {limit} bytes for this invocation type"
            return _error(413, "RequestTooLargeException", message)
        invocation = LambdaInvocation(request.body or b"{}")
        try:
            json.loads(invocation.payload)
        except (ValueError, RecursionError) as error:
            message = f"Could not parse request body into json: {error}"
            return _error(400, "InvalidRequestContentException", message)

        if mode == "DryRun":
            return Response(204)
        if mode == "Event":
            self._events.put(invocation)
            return Response(202, headers=[("x-amzn-RequestId", invocation.request_id)])
        return self._call(invocation)

    def _call(self, invocation: LambdaInvocation) -> Response:
        try:
            with self._calls:
                result = self.pool.run(invocation)
        except UnavailableError as error:
            return _error(500, "ServiceException", str(error))
        headers = [
            ("Content-Type", "application/json"),
            ("x-amzn-RequestId", invocation.request_id),
            ("X-Amz-Executed-Version", "$LATEST"),
        ]
        if result.failed:
            headers.append(("X-Amz-Function-Error", "Unhandled"))
        return Response(200, result.payload, headers)

    def _run_events(self) -> None:
        while invocation := self._events.get():
            result = None
            if time.monotonic() - invocation.received <= self._function.max_event_age:
                with suppress(UnavailableError):
                    result = self.pool.run(invocation)
            if result is not None and not result.failed:
                continue
            context = Context.starting_now(f"{self._function.name}-failure", _DESTINATION_TIMEOUT)
            try:
                self._on_failure(failure_record(self._function, invocation, result), context)
            except Exception:
                log.exception("The on-failure destination of %s failed.", self._function.name)


def _error(status: int, error_type: str, message: str) -> Response:
    return Response.message(status, message, ("x-amzn-ErrorType", error_type))
