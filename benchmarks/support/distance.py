"""A proxy that puts a bucket at a distance, and notes each request that crosses it."""

import asyncio
import re
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple
from urllib.parse import parse_qs, unquote, urlsplit

from agentvisor.local.ports import LOOPBACK
from benchmarks.support.meter import Latency
from tests.support import wait_for

_REQUEST = re.compile(rb"([A-Z]+) (\S+) HTTP/1\.1\r\n")
_FINAL_RESPONSE = re.compile(rb"(?:HTTP/1\.1 100 [^\r]*\r\n\r\n)?HTTP/1\.1 ([2-5]\d\d) ")
_QUIET_SECONDS = 0.3
_BUFFER = 1 << 18


class Exchange(NamedTuple):
    operation: str
    """The method, or LIST."""
    key: str
    status: int
    start: float
    end: float


class DistantBucket:
    """Bytes pass as they are. Half the latency falls on a request, and half on its reply."""

    url: str

    def __init__(self, endpoint: str, latency: Latency) -> None:
        self.exchanges: list[Exchange] = []
        self._upstream, self._latency = urlsplit(endpoint), latency
        self._open_requests: dict[object, tuple[str, str, float]] = {}

    def settle(self) -> None:
        """Wait until requests have stopped, for long enough that none is likely to follow."""

        def is_quiet() -> bool:
            last = self.exchanges[-1].end if self.exchanges else 0
            return not self._open_requests and time.monotonic() - last > _QUIET_SECONDS

        wait_for(is_quiet, what="the bucket to fall quiet")

    async def relay(self, requests: asyncio.StreamReader, client: asyncio.StreamWriter) -> None:
        replies, server = await asyncio.open_connection(
            self._upstream.hostname, self._upstream.port
        )

        # boto3 does not pipeline, so a connection has one open request at most.
        async def forward() -> None:
            while data := await requests.read(_BUFFER):
                if client not in self._open_requests and (head := _REQUEST.match(data)):
                    method, target = head[1].decode(), head[2].decode()
                    self._open_requests[client] = method, target, time.monotonic()
                    await asyncio.sleep(self._latency.of(method) / 2)
                server.write(data)
                await server.drain()

        async def back() -> None:
            while data := await replies.read(_BUFFER):
                if client in self._open_requests and (head := _FINAL_RESPONSE.match(data)):
                    method, target, start = self._open_requests[client]
                    await asyncio.sleep(self._latency.of(method) / 2)
                    named = _name(method, target)
                    self.exchanges.append(Exchange(*named, int(head[1]), start, time.monotonic()))
                    del self._open_requests[client]
                client.write(data)
                await client.drain()

        pumps = [asyncio.create_task(pump()) for pump in (forward, back)]
        with suppress(asyncio.CancelledError):  # which Python 3.11's server would log
            await asyncio.wait(pumps, return_when=asyncio.FIRST_COMPLETED)
        for pump in pumps:
            pump.cancel()
        await asyncio.gather(*pumps, return_exceptions=True)
        self._open_requests.pop(client, None)
        client.close()
        server.close()


@contextmanager
def distant(endpoint: str, latency: Latency) -> Iterator[DistantBucket]:
    bucket, stop = DistantBucket(endpoint, latency), asyncio.Event()
    with asyncio.Runner() as runner:
        server = runner.run(asyncio.start_server(bucket.relay, LOOPBACK, 0))
        bucket.url = f"http://{LOOPBACK}:{server.sockets[0].getsockname()[1]}"
        thread = threading.Thread(target=runner.run, args=(stop.wait(),))
        thread.start()
        try:
            yield bucket
        finally:
            runner.get_loop().call_soon_threadsafe(stop.set)
            thread.join()
            server.close()


def _name(method: str, target: str) -> tuple[str, str]:
    url = urlsplit(target)
    query = parse_qs(url.query)
    if "list-type" in query:
        return "LIST", query.get("prefix", [""])[0]
    return "DELETE" if "delete" in url.query else method, unquote(url.path)
