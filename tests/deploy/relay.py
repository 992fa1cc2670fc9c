"""What lies between a function and a server: TLS, and a NAT that forgets idle connections."""

import asyncio
import threading
from contextlib import contextmanager, suppress

from agentvisor.local.ports import LOOPBACK


class Relay:
    def __init__(self, target, tls=None):
        self._target, self._tls = target.split(":"), tls
        self._epoch = 0
        self.sent = bytearray()
        """All that clients have sent, decrypted."""

    @contextmanager
    def running(self):
        is_listening, loop, stop = threading.Event(), asyncio.new_event_loop(), asyncio.Event()

        async def serve():
            server = await asyncio.start_server(self._connect, LOOPBACK, 0, ssl=self._tls)
            self.port = server.sockets[0].getsockname()[1]
            is_listening.set()
            await stop.wait()
            server.close()

        def run():
            with asyncio.Runner(loop_factory=lambda: loop) as runner:
                runner.run(serve())

        thread = threading.Thread(target=run)
        thread.start()
        is_listening.wait()
        try:
            yield self
        finally:
            loop.call_soon_threadsafe(stop.set)
            thread.join()

    def forget_connections(self):
        """They stay open at both ends, and carry nothing more."""
        self._epoch += 1

    async def _connect(self, from_client, to_client):
        epoch = self._epoch

        async def pump(reader, writer):
            with suppress(OSError):
                while data := await reader.read(2**16):
                    if epoch == self._epoch:
                        self.sent += data if reader is from_client else b""
                        writer.write(data)
            writer.close()

        from_server, to_server = await asyncio.open_connection(*self._target)
        with suppress(asyncio.CancelledError):
            await asyncio.gather(pump(from_client, to_server), pump(from_server, to_client))
