"""A response whose body is sent as it is made."""

from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Mapping

import anyio
from starlette.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

from agentvisor.api.invocation import Invocation
from agentvisor.api.routing import in_thread


class Cut(Exception):
    """Raised by a body to break the connection off, which every client answers by rejoining.

    Lambda Web Adapter passes a broken response on as a whole one, so there it gets `ending`.
    """

    def __init__(self, ending: bytes = b"") -> None:
        self.ending = ending


class Streamed(StreamingResponse):
    """`pieces` yields often, if only `b""`, since that is when a client's leaving is seen."""

    def __init__(
        self,
        pieces: Iterable[bytes],
        media_type: str,
        headers: Mapping[str, str],
        on_disconnect: Callable[[], None] | None = None,
    ) -> None:
        super().__init__(self._until_left(iter(pieces)), 200, headers, media_type)
        self._on_disconnect = on_disconnect
        self._has_left = False

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self._channel = Invocation.of(scope).channel
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(self._watch, receive)
            await self.stream_response(send)
            tasks.cancel_scope.cancel()

    async def _watch(self, receive: Receive) -> None:
        await self.listen_for_disconnect(receive)
        self._has_left = True

    async def _until_left(self, pieces: Iterator[bytes]) -> AsyncIterator[bytes]:
        try:
            while (piece := await in_thread(next, pieces, None)) is not None:
                if self._has_left:
                    if self._on_disconnect:
                        await in_thread(self._on_disconnect)
                    return
                if piece:
                    yield piece
        except Cut as cut:
            if self._channel and self._channel.cut:
                self._channel.cut()
            yield cut.ending
