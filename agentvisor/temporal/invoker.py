"""Invoking this stack's Lambda functions."""

import json
import logging
from typing import Any, Literal

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from agentvisor.aws import reconnecting
from agentvisor.model.errors import AgentVisorError, ConfigError, UnavailableError
from agentvisor.model.settings import FunctionSettings

_CALL_SECONDS = 25

logger = logging.getLogger(__name__)


class InvokeError(UnavailableError):
    def __init__(self, error_type: str, detail: str) -> None:
        super().__init__(f"a Lambda call failed: {detail}")
        self.error_type = error_type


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
        return self._invoke(self._guest(), "RequestResponse", event)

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
    ) -> Any:
        try:
            response = self._client.invoke(
                FunctionName=name, InvocationType=kind, Payload=json.dumps(event)
            )
            payload = response["Payload"].read()
        except ClientError as error:
            raise InvokeError(error.response["Error"]["Code"], str(error)) from error
        except BotoCoreError as error:
            raise InvokeError(type(error).__name__, str(error)) from error
        answer = json.loads(payload or b"{}")
        if "FunctionError" in response:
            error_type = answer.get("errorType", "Unknown")
            raise InvokeError(error_type, f"{error_type}: {answer.get('errorMessage')}")
        return answer
