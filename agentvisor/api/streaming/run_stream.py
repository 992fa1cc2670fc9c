"""One run's events, which end with the run."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any
from urllib.parse import urlencode

from agentvisor.api.routing import Response
from agentvisor.api.schemas.shapes import error_json, result_json, run_path
from agentvisor.api.streaming.delivery import Delivery
from agentvisor.api.streaming.sse import MEDIA_TYPE, UNFINISHED, EventStream, frame
from agentvisor.hosting.events import mode_of
from agentvisor.model.runs import RunStatus
from agentvisor.runs.follow import Event, EventId, Follower
from agentvisor.runs.read import Run

_UNFILTERED = ("metadata", "end", "error")


class RunStream(EventStream):
    """`modes` narrows what the run recorded."""

    def __init__(
        self, delivery: Delivery, after: EventId | None, modes: Sequence[str] = ()
    ) -> None:
        self._delivery = delivery
        self._modes = modes
        self._follower = Follower(delivery.run, after, _closing)
        super().__init__(None if after else self._follower.after)

    def respond(self) -> Response:
        delivery = self._delivery
        if delivery.channel:
            pieces = self._streamed(delivery.seconds_left)
            return delivery.streamed(pieces, MEDIA_TYPE, self._rejoin_at())
        body = self._buffered(delivery.seconds_left)
        return Response(body, 200, delivery.headers(self._rejoin_at()), MEDIA_TYPE)

    def _batches(self) -> Iterator[Iterable[bytes]]:
        return map(self._frames, self._follower)

    @property
    def _is_ending(self) -> bool:
        return self._follower.run.status.has_ended and not self._follower.is_stalled

    def _conclude(self) -> None:
        self._delivery.conclude()

    def _frames(self, events: Iterable[Event]) -> Iterator[bytes]:
        for event in events:
            self._is_complete |= event.name in ("end", "error")
            if not self._modes or event.name in _UNFILTERED or mode_of(event.name) in self._modes:
                yield frame(event.name, event.id, event.data)

    def _rejoin_at(self) -> str:
        is_whole = self._is_complete or self._follower.is_closing
        may_stop_early = not is_whole and self._delivery.seconds_left < math.inf
        run = self._delivery.run
        query = [("stream_mode", mode) for mode in self._modes]
        if self._delivery.cancel_on_disconnect:
            query.append(("cancel_on_disconnect", "1"))
        path = run_path(run.thread.id, run.id + UNFINISHED if may_stop_early else run.id)
        return f"{path}/stream?{urlencode(query)}".removesuffix("?")


def outcome(run: Run, has_had_values: bool) -> list[tuple[str, Any]]:
    """The error of a run that has ended, or its values if the stream still owes them."""
    if error := error_json(run):
        return [("error", error)]
    wants_values = "values" in (run.request.spec.stream_modes or ["values"])
    owes_values = run.status is RunStatus.SUCCESS and wants_values and not has_had_values
    return [("values", result_json(run))] if owes_values else []


def _closing(run: Run, has_had_values: bool) -> list[tuple[str, Any]]:
    events = outcome(run, has_had_values)
    has_failed = any(name == "error" for name, _ in events)
    return events if has_failed else [*events, ("end", {"run_id": run.id, "status": run.status})]
