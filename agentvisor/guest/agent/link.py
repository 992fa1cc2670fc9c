"""The agent process's end of the socket to its supervisor."""

import itertools
import os
import queue
import signal
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from multiprocessing.connection import Connection

from agentvisor.guest.messages import (
    ApiAnswer,
    ApiCall,
    Cancel,
    FromAgent,
    PointerReply,
    Publish,
    ReadPointer,
)
from agentvisor.model.errors import UnavailableError
from agentvisor.model.pointer import Pointer, Proposal

_LULL_SECONDS = 0.25


class Link:
    """Also the log's way to its pointer, since this process has no Temporal credentials."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._replies: queue.SimpleQueue[PointerReply] = queue.SimpleQueue()
        self._api_calls: dict[int, Future[ApiAnswer]] = {}
        self._numbers = itertools.count()
        self._sending = threading.Lock()
        self._asking = threading.Lock()

    def listen(self, on_cancel: Callable[[], None], on_lull: Callable[[], None]) -> None:
        threading.Thread(
            target=self._listen, args=[on_cancel, on_lull], name="agentvisor-link", daemon=True
        ).start()

    def send(self, message: FromAgent) -> None:
        with self._sending, suppress(OSError):  # `_listen` deals with a supervisor that is gone
            self._connection.send(message)

    def publish(self, proposal: Proposal) -> None:
        self.send(Publish(proposal))

    def read(self) -> Pointer | None:
        with self._asking:
            self.send(ReadPointer())
            reply = self._replies.get()
        if reply.problem:
            raise UnavailableError(reply.problem)
        return reply.pointer

    def call_api(
        self, method: str, target: str, headers: dict[str, str], body: bytes
    ) -> Future[ApiAnswer]:
        number = next(self._numbers)
        answer = self._api_calls[number] = Future()
        answer.set_running_or_notify_cancel()  # a call that has been sent cannot be taken back
        self.send(ApiCall(number, method, target, headers, body))
        return answer

    def _listen(self, on_cancel: Callable[[], None], on_lull: Callable[[], None]) -> None:
        try:
            while True:
                while not self._connection.poll(_LULL_SECONDS):
                    on_lull()
                match self._connection.recv():
                    case ApiAnswer(number) as answer:
                        self._api_calls.pop(number).set_result(answer)
                    case Cancel():
                        on_cancel()
                    case reply:
                        self._replies.put(reply)
        finally:
            os.killpg(0, signal.SIGKILL)  # an agent, and all it started, dies with its supervisor
