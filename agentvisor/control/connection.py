"""A connection to Temporal that blocking code can use, from any thread."""

import asyncio
import threading
from collections.abc import Awaitable, Callable
from typing import TypeVar

from temporalio.client import Client
from temporalio.contrib.pydantic import pydantic_data_converter
from temporalio.envconfig import ClientConfig
from temporalio.service import RPCError, RPCStatusCode

from agentvisor.model.errors import ConfigError, UnavailableError

T = TypeVar("T")

CALL_SECONDS = 5.0
_MISCONFIGURED = (RPCStatusCode.UNAUTHENTICATED, RPCStatusCode.PERMISSION_DENIED)


class Connection:
    """Configured by Temporal's own variables. Connects on first use, and after a failure."""

    def __init__(self) -> None:
        self._options = ClientConfig.load_client_connect_config()
        self.address = self._options.setdefault("target_host", "127.0.0.1:7233")
        self._client: Client | None = None
        self._connecting = asyncio.Lock()
        self._loop = asyncio.new_event_loop()
        threading.Thread(
            target=self._loop.run_forever, name="agentvisor-temporal", daemon=True
        ).start()

    def call(
        self, request: Callable[[Client], Awaitable[T]], timeout: float | None = CALL_SECONDS
    ) -> T:
        return asyncio.run_coroutine_threadsafe(self._call(request, timeout), self._loop).result()

    async def _call(self, request: Callable[[Client], Awaitable[T]], timeout: float | None) -> T:
        try:
            async with asyncio.timeout(timeout):
                return await request(await self._connect())
        except TimeoutError:
            problem = "no answer in time"
        except RPCError as error:
            if error.status in _MISCONFIGURED or is_unknown_namespace(error):
                raise ConfigError(f"Temporal at {self.address} refused: {error.message}") from error
            problem = error.message
        self._client = None  # its channel may have died while a Lambda sandbox was frozen
        raise UnavailableError(f"Temporal at {self.address} is unavailable: {problem}")

    async def _connect(self) -> Client:
        async with self._connecting:
            if self._client is None:
                try:
                    self._client = await Client.connect(
                        **self._options, data_converter=pydantic_data_converter
                    )
                except RuntimeError as error:
                    raise UnavailableError(f"cannot reach Temporal at {self.address}") from error
            return self._client


def is_absent(error: RPCError) -> bool:
    """The workflow or activity does not exist, or has closed."""
    return error.status is RPCStatusCode.NOT_FOUND and not is_unknown_namespace(error)


def is_unknown_namespace(error: RPCError) -> bool:
    details = error.grpc_status.details if error.raw_grpc_status else ()
    return any(detail.type_url.endswith("NamespaceNotFoundFailure") for detail in details)
