"""Server-sent events: streamed, or in short responses that clients rejoin."""

import time
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator

from agentvisor.api.streaming.body import Cut
from agentvisor.api.streaming.delivery import HEARTBEAT_SECONDS, failure_json
from agentvisor.hosting.events import encode
from agentvisor.model.errors import TooLargeError, UnavailableError

UNFINISHED = "~unfinished"
"""After a run's id, it names the run as a client sees it that has not had the last event.

When a response closes, the clients fetch the run at its `Location`, and rejoin only if it is
running. A run that ended in between would lose its last events, so this one never ends. With no id
before it, it stands for all of a thread's runs.
"""

MEDIA_TYPE = "text/event-stream"
_GATHER_SECONDS = 1.0
# Lambda's 6 MB counts the body as a JSON string, in which each quote takes two bytes.
_ENOUGH_BYTES, _MAX_BUFFERED_BYTES = 2**20, 5_900_000
_NO_NEWS = b"event: heartbeat\ndata: {}\n\n"


def frame(name: str, event_id: object, data: bytes) -> bytes:
    name = " ".join(name.splitlines())  # it may hold a node's name
    return f"event: {name}\nid: {event_id}\ndata: ".encode() + data + b"\n\n"


class EventStream(ABC):
    def __init__(self, joined_at: object | None) -> None:
        """A client that joins at the present needs an id to rejoin from, even before any event."""
        self._bookmark = b"" if joined_at is None else f"id: {joined_at}\n\n".encode()
        self._is_complete = False

    @abstractmethod
    def _batches(self) -> Iterator[Iterable[bytes]]:
        """Frames. It yields at least twice a second, if only none, so that a response can end."""

    @property
    def _is_ending(self) -> bool:
        """The rest needs no waiting for."""
        return False

    def _conclude(self) -> None:  # noqa: B027 (optional)
        """The client has had every event."""

    def _streamed(self, seconds: float) -> Iterator[bytes]:
        started = spoke_at = time.monotonic()
        has_news = False
        yield self._bookmark
        try:
            for frames in map(b"".join, self._batches()):
                has_news, now = has_news or bool(frames), time.monotonic()
                if not frames and now - spoke_at >= HEARTBEAT_SECONDS:
                    frames = b": heartbeat\n\n"
                if frames:
                    spoke_at = now
                yield frames
                if now - started >= seconds and not self._is_complete:
                    yield b"" if has_news else _NO_NEWS
                    return
        except UnavailableError as error:
            raise Cut(_NO_NEWS) from error
        except Exception as error:
            yield _error_frame(error)
        else:
            self._conclude()

    def _buffered(self, seconds: float) -> bytes:
        body = bytearray()
        try:
            for frame in self._gathered(seconds):
                if body and len(body) + len(frame) > _ENOUGH_BYTES:
                    self._is_complete = False
                    return bytes(body)
                if len(frame) > _ENOUGH_BYTES and len(encode(frame.decode())) > _MAX_BUFFERED_BYTES:
                    raise TooLargeError(
                        f"an event is over the {_MAX_BUFFERED_BYTES:,} bytes that a "
                        "buffered response can hold. The run goes on: only streaming can send it"
                    )
                body += frame
        except UnavailableError:
            self._is_complete = False
            if not body:
                raise
        except Exception as error:
            return bytes(body + _error_frame(error))
        if self._is_complete:
            self._conclude()
            return bytes(body)
        # The clients give up after five responses in a row that hold no event.
        return bytes(body) or self._bookmark + _NO_NEWS

    def _gathered(self, seconds: float) -> Iterator[bytes]:
        """Wait for an event, and then a little longer, so that a short run needs no rejoining."""
        stop_at = time.monotonic() + seconds
        for frames in self._batches():
            for frame in frames:
                stop_at = min(stop_at, time.monotonic() + _GATHER_SECONDS)
                yield frame
            if time.monotonic() >= stop_at and not self._is_ending:
                return
        self._is_complete = True


def _error_frame(error: Exception) -> bytes:
    return b"event: error\ndata: " + encode(failure_json(error)) + b"\n\n"
