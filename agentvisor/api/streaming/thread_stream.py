"""The events of all of a thread's runs, and its edits. It ends only when the client leaves."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any
from urllib.parse import urlencode

from agentvisor.api.request import Request
from agentvisor.api.routing import Response
from agentvisor.api.schemas.shapes import run_path
from agentvisor.api.streaming.body import Streamed
from agentvisor.api.streaming.delivery import UNCACHED
from agentvisor.api.streaming.run_stream import outcome
from agentvisor.api.streaming.sse import MEDIA_TYPE, UNFINISHED, EventStream, frame
from agentvisor.hosting.events import encode
from agentvisor.runs.follow_thread import Edit, Place, RunEvent, ThreadFollower
from agentvisor.runs.read import Run


class ThreadStream(EventStream):
    def __init__(self, request: Request, after: Place | None, modes: Sequence[str]) -> None:
        self._request = request
        self._modes = modes
        self._follower = ThreadFollower(request.thread, after, _closing)
        super().__init__(None if after else self._follower.after)

    def respond(self) -> Response:
        request, query = self._request, urlencode({"stream_mode": self._modes}, doseq=True)
        rejoin_at = f"{run_path(request.thread.id, UNFINISHED)}/stream?{query}"
        headers = {"Location": rejoin_at, **UNCACHED}
        if request.channel:
            return Streamed(self._streamed(request.channel.seconds_left), MEDIA_TYPE, headers)
        return Response(self._buffered(request.seconds_left), 200, headers, MEDIA_TYPE)

    def _batches(self) -> Iterator[Iterable[bytes]]:
        for news in self._follower:
            yield self._edited(news) if isinstance(news, Edit) else self._frames(news)

    def _frames(self, events: Iterable[RunEvent]) -> Iterator[bytes]:
        for event in events:
            is_lifecycle = event.name == "metadata" and "lifecycle" in self._modes
            if is_lifecycle or "run_modes" in self._modes:
                yield frame(event.name, event.id, event.data)

    def _edited(self, edit: Edit) -> Iterator[bytes]:
        if "state_update" in self._modes:
            head: dict[str, Any] = {
                "namespace": "",
                "checkpoint_id": None,
                "subgraphs": False,
                "select": [],
            }
            state = self._request.agents.query(edit.thread, "state", head).value
            data = encode({"state": state, "thread_id": edit.thread.id})
            yield frame("state_update", edit.id, data)


def _closing(run: Run, has_had_values: bool) -> list[tuple[str, Any]]:
    """Not `end`, at which the clients would stop rejoining."""
    return [*outcome(run, has_had_values), ("metadata", {"status": "run_done", "run_id": run.id})]
