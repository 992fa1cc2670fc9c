"""A connection to Temporal that blocking code can use, from any thread."""

import asyncio
import threading
from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import Future
from typing import Any, TypeVar

from temporalio.client import Client
from temporalio.contrib.aws.secrets_manager import SecretsManagerExtension
from temporalio.contrib.pydantic import pydantic_data_converter
from temporalio.envconfig import ClientConfig
from temporalio.service import RPCError, RPCStatusCode

from agentvisor import aws
from agentvisor.model.clock import bounded
from agentvisor.model.errors import ConfigError, UnavailableError

T = TypeVar("T")

CALL_SECONDS = 5.0
_MISCONFIGURED = (RPCStatusCode.UNAUTHENTICATED, RPCStatusCode.PERMISSION_DENIED)
_BAD_SECRET = (
    "access_denied",
    "decryption_failure",
    "invalid_request",
    "invalid_response",
    "resource_not_found",
)


class Connection:
    """Configured by Temporal's own variables, which may name secrets in Secrets Manager.

    Connects on first use, after a failure, and after a pause that may have been a freeze.
    """

    def __init__(self) -> None:
        secrets = SecretsManagerExtension(secrets_client=_Secrets())
        try:
            self._options = ClientConfig.load_client_connect_config(extensions=[secrets])
        except (OSError, RuntimeError, ValueError) as error:
            raise ConfigError(f"the TEMPORAL_ variables are wrong: {error}") from error
        self.address = self._options.setdefault("target_host", "127.0.0.1:7233")
        self.namespace = self._options.setdefault("namespace", "default")
        self._client: Client | None = None
        self._idleness = aws.Idleness()
        self._connecting = asyncio.Lock()
        self._loop = asyncio.new_event_loop()
        threading.Thread(
            target=self._loop.run_forever, name="agentvisor-temporal", daemon=True
        ).start()

    def call(
        self, request: Callable[[Client], Awaitable[T]], timeout: float | None = CALL_SECONDS
    ) -> T:
        return self.spawn(self._call(request, timeout and bounded(timeout))).result()

    def spawn(self, calling: Coroutine[Any, Any, T]) -> Future[T]:
        return asyncio.run_coroutine_threadsafe(calling, self._loop)

    async def _call(self, request: Callable[[Client], Awaitable[T]], timeout: float | None) -> T:
        try:
            async with asyncio.timeout(timeout):
                return await request(await self._connect())
        except TimeoutError:
            problem = "no answer in time"
        except RPCError as error:
            if error.status in _MISCONFIGURED or is_unknown_namespace(error):
                raise ConfigError(f"Temporal at {self.address} refused: {error.message}") from error
            if error.status is RPCStatusCode.RESOURCE_EXHAUSTED:  # to reconnect would add to it
                raise UnavailableError(f"Temporal at {self.address} is overloaded") from error
            problem = error.message
        self._client = None  # its channel may be dead
        raise UnavailableError(f"Temporal at {self.address} is unavailable: {problem}")

    async def _connect(self) -> Client:
        async with self._connecting:
            if self._idleness.interrupt() or self._client is None:
                self._client = None
                try:
                    self._client = await Client.connect(
                        **self._options, data_converter=pydantic_data_converter
                    )
                except RuntimeError as error:
                    raise self._explain(error) from error
            return self._client

    def _explain(self, error: RuntimeError) -> ConfigError | UnavailableError:
        # Only the error of a secret that could not be read or parsed has a reason.
        if (reason := getattr(error, "reason", None)) is None:
            return UnavailableError(
                f"cannot reach Temporal at {self.address}: see that it runs there, as it does "
                "under `agentvisor dev`, or set TEMPORAL_ADDRESS"
            )
        kind = ConfigError if reason.value in _BAD_SECRET else UnavailableError
        return kind(f"cannot load Temporal's credentials: {error}")


class _Secrets:
    """Leaves boto3 unloaded until a secret is really named."""

    def get_secret_value(self, *, SecretId: str) -> Any:
        return aws.secrets_client().get_secret_value(SecretId=SecretId)


def is_absent(error: RPCError) -> bool:
    """The workflow or activity does not exist, or has closed."""
    return error.status is RPCStatusCode.NOT_FOUND and not is_unknown_namespace(error)


def is_unknown_namespace(error: RPCError) -> bool:
    details = error.grpc_status.details if error.raw_grpc_status else ()
    return any(detail.type_url.endswith("NamespaceNotFoundFailure") for detail in details)
