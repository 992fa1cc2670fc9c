"""One execution environment: a process, and the Runtime API that only it talks to."""

import threading
import time
from queue import Empty, SimpleQueue

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from agentvisor.local.lambdas.context import MEMORY_MB, function_arn
from agentvisor.local.lambdas.invocations import (
    MAX_RESPONSE_BYTES,
    Function,
    LambdaInvocation,
    LambdaResult,
)
from agentvisor.local.processes import Child, describe_exit
from agentvisor.local.server import Server, refusal

_API = "/2018-06-01/runtime"
# Lambda gives initialisation this long for free. The rest counts against the first invocation.
_INIT_SECONDS = 10

_TOO_LARGE = LambdaResult.error(
    "Function.ResponseSizeTooLarge",
    f"Response payload size exceeded maximum allowed payload size ({MAX_RESPONSE_BYTES} bytes).",
)


class Sandbox:
    """Runs one invocation at a time, until it is closed, dies or overruns a deadline."""

    def __init__(self, function: Function) -> None:
        self.alive = True
        self.initialised = False
        self._function = function
        self._init_ended = threading.Event()
        self._request_id: str | None = None
        self._deliveries: SimpleQueue[Response] = SimpleQueue()
        self._outcomes: SimpleQueue[LambdaResult | int] = SimpleQueue()  # an int is an exit status
        self._server = Server(
            Starlette(
                routes=[
                    Route(f"{_API}/invocation/next", self._next),
                    Route(f"{_API}/invocation/{{id}}/{{outcome}}", self._end, methods=["POST"]),
                    Route(f"{_API}/init/error", self._fail_init, methods=["POST"]),
                ]
            )
        )
        env = {
            **function.env,
            "AWS_LAMBDA_RUNTIME_API": self._server.address,
            "AWS_LAMBDA_FUNCTION_NAME": function.name,
            "AWS_LAMBDA_INITIALIZATION_TYPE": "on-demand",
            "AWS_LAMBDA_FUNCTION_MEMORY_SIZE": str(MEMORY_MB),
            "AWS_LAMBDA_FUNCTION_VERSION": "$LATEST",
            "PYTHONUNBUFFERED": "1",
        }
        try:
            self._child = Child([*function.runtime, function.handler], env, cwd=function.cwd)
        except OSError:
            self._server.close()
            raise
        threading.Thread(target=self._watch, daemon=True).start()

    def wait_for_init(self) -> None:
        if not self._init_ended.wait(_INIT_SECONDS):
            self.initialised = True

    def invoke(self, invocation: LambdaInvocation) -> LambdaResult:
        timeout = self._function.timeout
        self._request_id = invocation.request_id
        headers = {
            "Content-Type": "application/json",
            "Lambda-Runtime-Aws-Request-Id": invocation.request_id,
            "Lambda-Runtime-Deadline-Ms": str(int((time.time() + timeout) * 1000)),
            "Lambda-Runtime-Invoked-Function-Arn": function_arn(self._function.name),
        }
        self._deliveries.put(Response(invocation.payload, headers=headers))
        try:
            outcome = self._outcomes.get(timeout=timeout)
        except Empty:
            self.close()
            return self._fault("Sandbox.Timedout", f"Task timed out after {timeout:.2f} seconds")
        if isinstance(outcome, LambdaResult):
            return outcome
        how = f"with error: {describe_exit(outcome)}" if outcome else "without providing a reason"
        return self._fault("Runtime.ExitError", f"Runtime exited {how}")

    def close(self) -> None:
        """Kill the process and its whole group. An invocation in flight ends as a crash."""
        self.alive = False
        self._child.kill()

    def _fault(self, error_type: str, message: str) -> LambdaResult:
        return LambdaResult.error(error_type, f"RequestId: {self._request_id} Error: {message}")

    def _watch(self) -> None:
        status = self._child.wait()
        self.close()
        self._outcomes.put(status)
        self._init_ended.set()
        self._deliveries.put(
            Response(status_code=410)
        )  # frees the thread that was holding `next` open
        self._server.close()

    def _next(self, _: Request) -> Response:
        self.initialised = True
        self._init_ended.set()
        return self._deliveries.get()

    async def _end(self, request: Request) -> Response:
        body, path = await request.body(), request.path_params
        if path["id"] != self._request_id:
            return refusal(400, "Invalid request ID")
        if len(body) > MAX_RESPONSE_BYTES:
            return self._finish(_TOO_LARGE, fatal=True)
        return self._finish(LambdaResult(body, failed=path["outcome"] == "error"))

    async def _fail_init(self, request: Request) -> Response:
        return self._finish(LambdaResult(await request.body(), failed=True), fatal=True)

    def _finish(self, result: LambdaResult, *, fatal: bool = False) -> Response:
        if fatal:
            self.alive = False
        self._outcomes.put(result)
        self._init_ended.set()
        return Response(status_code=202)
