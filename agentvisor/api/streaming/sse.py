"""A run's events as server-sent events: streamed, or in short responses that clients rejoin."""

import math
import time
from collections.abc import Iterable, Iterator, Sequence
from typing import Any
from urllib.parse import urlencode

from agentvisor.api.routing import Response
from agentvisor.api.schemas.shapes import error_json, result_json, run_path
from agentvisor.api.streaming.body import Cut
from agentvisor.api.streaming.delivery import HEARTBEAT_SECONDS, Delivery, failure_json
from agentvisor.hosting.events import encode, mode_of
from agentvisor.model.errors import TooLargeError, UnavailableError
from agentvisor.model.runs import RunStatus
from agentvisor.runs.follow import Event, EventId, Follower
from agentvisor.runs.read import Run

UNFINISHED = "~unfinished"
"""After a run's id, it names the run as a client sees it that has not had the last event.

When a response closes, the clients fetch the run at its `Location`, and rejoin only if it is
running. A run that ended in between would lose its last events, so this one never ends.
"""

_MEDIA_TYPE = "text/event-stream"
_GATHER_SECONDS = 1.0
# Lambda's 6 MB counts the body as a JSON string, in which each quote takes two bytes.
_ENOUGH_BYTES, _MAX_BUFFERED_BYTES = 2**20, 5_900_000
_UNFILTERED = ("metadata", "end", "error")
_NO_NEWS = b"event: heartbeat\ndata: {}\n\n"


class EventStream:
    """`modes` narrows what the run recorded."""

    def __init__(
        self, delivery: Delivery, after: EventId | None, modes: Sequence[str] = ()
    ) -> None:
        self._delivery = delivery
        self._modes = modes
        self._follower = Follower(delivery.run, after, self._closing)
        # A client that joins at the present needs a place to rejoin from, even before any event.
        self._bookmark = b"" if after else f"id: {self._follower.after}\n\n".encode()
        self._is_complete = False

    def respond(self) -> Response:
        delivery = self._delivery
        if delivery.channel:
            pieces = self._streamed(delivery.seconds_left)
            return delivery.streamed(pieces, _MEDIA_TYPE, self._rejoin_at())
        body = self._buffered()
        return Response(body, 200, delivery.headers(self._rejoin_at()), _MEDIA_TYPE)

    def _streamed(self, seconds: float) -> Iterator[bytes]:
        started = spoke_at = time.monotonic()
        has_news = False
        yield self._bookmark
        try:
            for frames in map(b"".join, map(self._frames, self._follower)):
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
            self._delivery.conclude()

    def _buffered(self) -> bytes:
        body = bytearray()
        try:
            for frame in self._gathered(self._delivery.seconds_left):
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
            self._delivery.conclude()
            return bytes(body)
        # The clients give up after five responses in a row that hold no event.
        return bytes(body) or self._bookmark + _NO_NEWS

    def _gathered(self, seconds: float) -> Iterator[bytes]:
        """Wait for an event, and then a little longer, so that a short run needs no rejoining."""
        stop_at = time.monotonic() + seconds
        for events in self._follower:
            for frame in self._frames(events):
                stop_at = min(stop_at, time.monotonic() + _GATHER_SECONDS)
                yield frame
            if time.monotonic() >= stop_at and not self._follower.run.status.has_ended:
                return
        self._is_complete = True

    def _frames(self, events: Iterable[Event]) -> Iterator[bytes]:
        for event in events:
            self._is_complete |= event.name in ("end", "error")
            if not self._modes or event.name in _UNFILTERED or mode_of(event.name) in self._modes:
                name = " ".join(event.name.splitlines())  # it may hold a node's name
                yield f"event: {name}\nid: {event.id}\ndata: ".encode() + event.data + b"\n\n"

    def _closing(self, run: Run, has_had_values: bool) -> list[tuple[str, Any]]:
        if error := error_json(run):
            return [("error", error)]
        wants_values = "values" in (run.request.spec.stream_modes or ["values"])
        owes_values = run.status is RunStatus.SUCCESS and wants_values and not has_had_values
        end = ("end", {"run_id": run.id, "status": run.status})
        return [("values", result_json(run)), end] if owes_values else [end]

    def _rejoin_at(self) -> str:
        is_whole = self._is_complete or self._follower.is_closing
        may_stop_early = not is_whole and self._delivery.seconds_left < math.inf
        run = self._delivery.run
        query = [("stream_mode", mode) for mode in self._modes]
        if self._delivery.cancel_on_disconnect:
            query.append(("cancel_on_disconnect", "1"))
        path = run_path(run.thread.id, run.id + UNFINISHED if may_stop_early else run.id)
        return f"{path}/stream?{urlencode(query)}".removesuffix("?")


def _error_frame(error: Exception) -> bytes:
    return b"event: error\ndata: " + encode(failure_json(error)) + b"\n\n"
