"""One function behind Lambda's Invoke API, with retries off and an on-failure destination."""

import json
import logging
import threading
import time
from contextlib import suppress
from queue import SimpleQueue
from typing import Self

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from agentvisor.api.routing import in_thread
from agentvisor.local.lambdas.context import Context, Handler, function_arn
from agentvisor.local.lambdas.invocations import (
    MAX_EVENT_BYTES,
    MAX_SYNC_BYTES,
    Function,
    LambdaInvocation,
    failure_record,
)
from agentvisor.local.lambdas.pool import Pool
from agentvisor.local.server import Server, refusal
from agentvisor.model.errors import UnavailableError

log = logging.getLogger(__name__)

_INVOKE_PATH = "/2015-03-31/functions/{name}/invocations"
_PAYLOAD_LIMITS = {
    "RequestResponse": MAX_SYNC_BYTES,
    "Event": MAX_EVENT_BYTES,
    "DryRun": MAX_SYNC_BYTES,
}
_DESTINATION_TIMEOUT = 60
_CALL_TIMEOUT = 29
_CLOSE_SECONDS = 5


class LambdaHost:
    """Serves at `url`, which is an `endpoint_url` for boto3. `on_failure` runs in this process."""

    def __init__(self, function: Function, on_failure: Handler, port: int = 0) -> None:
        self._function = function
        self._on_failure = on_failure
        self.in_process: dict[str, Handler] = {}
        """Other functions by name, which need no sandbox and answer at once."""
        self._server = Server(
            Starlette(routes=[Route(_INVOKE_PATH, self._serve, methods=["POST"])]), port
        )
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
        self._server.close()
        self.pool.close()
        for _ in self._runners:
            self._events.put(None)
        deadline = time.monotonic() + _CLOSE_SECONDS
        while self._runners:
            self._runners.pop().join(max(0, deadline - time.monotonic()))

    async def _serve(self, request: Request) -> Response:
        mode = request.headers.get("X-Amz-Invocation-Type", "RequestResponse")
        return await in_thread(
            self._invoke, request.path_params["name"], mode, await request.body()
        )

    def _invoke(self, name: str, mode: str, body: bytes) -> Response:
        if handler := self.in_process.get(name):
            context = Context.starting_now(name, _CALL_TIMEOUT)
            return JSONResponse(handler(json.loads(body), context))
        if name not in (self._function.name, function_arn(self._function.name)):
            return _error(404, "ResourceNotFoundException", f"Function not found: {name}")
        if mode not in _PAYLOAD_LIMITS:
            return _error(400, "InvalidParameterValueException", f"No invocation type {mode}")
        if len(body) > (limit := _PAYLOAD_LIMITS[mode]):
            message = f"Request must be smaller than {limit} bytes for this invocation type"
            return _error(413, "RequestTooLargeException", message)
        invocation = LambdaInvocation(body or b"{}")
        try:
            json.loads(invocation.payload)
        except (ValueError, RecursionError) as error:
            message = f"Could not parse request body into json: {error}"
            return _error(400, "InvalidRequestContentException", message)

        if mode == "DryRun":
            return Response(status_code=204)
        if mode == "Event":
            self._events.put(invocation)
            return Response(status_code=202, headers={"x-amzn-RequestId": invocation.request_id})
        return self._call(invocation)

    def _call(self, invocation: LambdaInvocation) -> Response:
        try:
            with self._calls:
                result = self.pool.run(invocation)
        except UnavailableError as error:
            return _error(500, "ServiceException", str(error))
        headers = {"x-amzn-RequestId": invocation.request_id, "X-Amz-Executed-Version": "$LATEST"}
        if result.failed:
            headers["X-Amz-Function-Error"] = "Unhandled"
        return Response(result.payload, 200, headers, "application/json")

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
    return refusal(status, message, {"x-amzn-ErrorType": error_type})
