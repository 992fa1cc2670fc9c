"""What runs in a sandbox: `python -m agentvisor.local.lambdas.runtime module.handler`.

It does the job of `awslambdaric` with the same error bodies, and needs no C++ extension.
"""

import json
import os
import sys
import traceback
from http.client import HTTPConnection, HTTPMessage
from importlib import import_module
from typing import NoReturn

from agentvisor.local.lambdas.context import Context, Handler


class _RuntimeFault(Exception):
    """A failure that Lambda names itself, where others go by their exception's class."""

    def __init__(self, error_type: str, message: str) -> None:
        super().__init__(message)
        self.error_type = error_type


class _RuntimeApi:
    def __init__(self, address: str) -> None:
        self._connection = HTTPConnection(address)

    def call(self, method: str, path: str, body: bytes | None = None) -> tuple[HTTPMessage, bytes]:
        try:
            self._connection.request(method, f"/2018-06-01/runtime/{path}", body)
            response = self._connection.getresponse()
            return response.headers, response.read()
        except ConnectionError:
            sys.exit(1)  # the host was killed, and there is nobody left to tell


def serve(handler_name: str) -> NoReturn:
    api = _RuntimeApi(os.environ["AWS_LAMBDA_RUNTIME_API"])
    function_name = os.environ["AWS_LAMBDA_FUNCTION_NAME"]
    try:
        handler = _load(handler_name)
    except Exception as error:
        api.call("POST", "init/error", _report(error, request_id=""))
        sys.exit(1)
    while True:
        headers, event = api.call("GET", "invocation/next")
        request_id = headers["Lambda-Runtime-Aws-Request-Id"]
        context = Context(function_name, request_id, int(headers["Lambda-Runtime-Deadline-Ms"]))
        try:
            outcome, body = "response", _marshal(handler(json.loads(event), context))
        except Exception as error:
            outcome, body = "error", _report(error, request_id)
        api.call("POST", f"invocation/{request_id}/{outcome}", body)


def _load(handler_name: str) -> Handler:
    module_name, _, attribute = handler_name.rpartition(".")
    try:
        module = import_module(module_name)
    except ImportError as error:
        message = f"Unable to import module '{module_name}': {error}"
        raise _RuntimeFault("Runtime.ImportModuleError", message) from error
    except SyntaxError as error:
        message = f"Syntax error in module '{module_name}': {error}"
        raise _RuntimeFault("Runtime.UserCodeSyntaxError", message) from error
    handler: Handler | None = getattr(module, attribute, None)
    if handler is None:
        message = f"Handler '{attribute}' missing on module '{module_name}'"
        raise _RuntimeFault("Runtime.HandlerNotFound", message)
    return handler


def _marshal(result: object) -> bytes:
    try:
        return json.dumps(result).encode()
    except (TypeError, ValueError) as error:
        message = f"Unable to marshal response: {error}"
        raise _RuntimeFault("Runtime.MarshalError", message) from error


def _report(error: Exception, request_id: str) -> bytes:
    traceback.print_exception(error)
    error_type = error.error_type if isinstance(error, _RuntimeFault) else type(error).__name__
    report = {
        "errorMessage": str(error),
        "errorType": error_type,
        "requestId": request_id,
        "stackTrace": traceback.format_tb(error.__traceback__),
    }
    return json.dumps(report).encode()


if __name__ == "__main__":
    serve(sys.argv[1])
