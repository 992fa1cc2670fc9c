"""Invoking this stack's Lambda functions."""

import base64
import json
import logging
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Literal, NamedTuple
from urllib.parse import parse_qs

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from agentvisor.aws import reconnecting
from agentvisor.model.access.users import User, acting_for
from agentvisor.model.classify import WAKING
from agentvisor.model.clock import bounded
from agentvisor.model.errors import AgentVisorError, ConfigError, UnavailableError
from agentvisor.model.settings import FunctionSettings

_CALL_SECONDS = 25
_PRELUDE_END = bytes(8)

logger = logging.getLogger(__name__)


class InvokeError(UnavailableError):
    def __init__(self, error_type: str, detail: str) -> None:
        super().__init__(f"a Lambda call failed: {detail}")
        self.error_type = error_type


class ApiReply(NamedTuple):
    status: int
    headers: dict[str, str]
    body: bytes


class Functions:
    def __init__(self, settings: FunctionSettings) -> None:
        self._settings = settings
        # A retry could run one long call twice, so there are none.
        config = Config(
            connect_timeout=2,
            read_timeout=_CALL_SECONDS,
            retries={"total_max_attempts": 1},
            max_pool_connections=64,
        )
        session = (
            boto3.Session("local", "local", region_name="us-east-1")
            if settings.endpoint
            else boto3.Session()
        )
        client = session.client("lambda", endpoint_url=settings.endpoint, config=config)
        self._client = reconnecting(client)

    def send(self, function: str, event: dict[str, Any]) -> None:
        self._invoke(function, "Event", event)

    def send_to_guest(self, event: dict[str, Any]) -> None:
        self._invoke(self._guest(), "Event", event)

    def ask_guest(self, event: dict[str, Any]) -> Any:
        # A client's timeout is fixed, so the call is left behind when the request's time is up.
        pool = ThreadPoolExecutor(1, thread_name_prefix="agentvisor-guest")
        asking = pool.submit(self._invoke, self._guest(), "RequestResponse", event)
        pool.shutdown(wait=False)
        try:
            return json.loads(asking.result(bounded(2 * _CALL_SECONDS)))
        except TimeoutError:
            raise UnavailableError("the guest did not answer in time") from None

    def call_api(
        self, user: User | None, method: str, target: str, headers: Mapping[str, str], body: bytes
    ) -> ApiReply:
        """One HTTP request, made as `user` with no credential. `target` is the path and query.

        The reply is buffered: a stream comes in parts that clients rejoin, and a wait as a 303.
        """
        if not self._settings.api:
            raise ConfigError("functions.api is not set, so the API cannot be called from here")
        path, _, query = target.partition("?")
        context = {"httpMethod": method, "identity": {}, "authorizer": acting_for(user)}
        event = {
            "resource": "/{proxy+}",
            "httpMethod": method,
            "path": path,
            "multiValueQueryStringParameters": parse_qs(query, keep_blank_values=True),
            "multiValueHeaders": {name: [value] for name, value in headers.items()},
            "requestContext": context,
            "body": base64.b64encode(body).decode(),
            "isBase64Encoded": True,
        }
        return _reply(self._invoke(self._settings.api, "RequestResponse", event))

    def wake_worker(self) -> None:
        try:
            if self._settings.worker:
                self._invoke(self._settings.worker, "Event", {"wake": True})
        except AgentVisorError as error:
            logger.warning("the worker was not woken, and will start on its schedule: %s", error)

    def _guest(self) -> str:
        if not self._settings.guest:
            raise ConfigError("functions.guest is not set, so no agent can be run from here")
        return self._settings.guest

    def _invoke(
        self, name: str, kind: Literal["Event", "RequestResponse"], event: dict[str, Any]
    ) -> bytes:
        try:
            response = self._client.invoke(
                FunctionName=name, InvocationType=kind, Payload=json.dumps(event)
            )
            payload = response["Payload"].read()
        except ClientError as error:
            code = error.response["Error"]["Code"]
            waking = f"{name} is waking after a long idle time, which can take minutes"
            raise InvokeError(code, waking if code in WAKING else str(error)) from error
        except BotoCoreError as error:
            raise InvokeError(type(error).__name__, str(error)) from error
        if "FunctionError" in response:
            answer = json.loads(payload or b"{}")
            error_type = answer.get("errorType", "Unknown")
            raise InvokeError(error_type, f"{error_type}: {answer.get('errorMessage')}")
        return payload


def _reply(payload: bytes) -> ApiReply:
    """Behind Lambda Web Adapter, the body follows the JSON and is not part of it."""
    prelude, _, streamed = payload.partition(_PRELUDE_END)
    result = json.loads(prelude)
    repeated = result.get("multiValueHeaders") or {}
    headers = (result.get("headers") or {}) | {name: ", ".join(v) for name, v in repeated.items()}
    text = result.get("body") or ""
    body = base64.b64decode(text) if result.get("isBase64Encoded") else text.encode()
    return ApiReply(result["statusCode"], headers, body or streamed)
