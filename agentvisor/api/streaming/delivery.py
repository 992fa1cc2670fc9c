"""A response that lasts as long as a run does, or as long as the front door lets it."""

import logging
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress

from agentvisor.api.request import Request
from agentvisor.api.routing import Response, respond
from agentvisor.api.schemas.shapes import result_json, run_path
from agentvisor.api.streaming.body import Cut, Streamed
from agentvisor.hosting.events import encode
from agentvisor.hosting.leases import renew_lease
from agentvisor.model.errors import AgentVisorError, NotFoundError, UnavailableError
from agentvisor.runs.cancel import cancel_run
from agentvisor.runs.read import Run
from agentvisor.runs.watching import Watch

HEARTBEAT_SECONDS = 5.0
UNCACHED = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}
_LOOK_UP_SECONDS = 0.5

logger = logging.getLogger(__name__)


def sees_disconnects(request: Request) -> bool:
    return request.channel is not None and request.channel.sees_disconnects


class Delivery:
    def __init__(self, request: Request, run: Run, *, cancel_on_disconnect: bool = False) -> None:
        self.run = run
        self.cancel_on_disconnect = cancel_on_disconnect
        self.channel = request.channel
        self._request = request
        # Where a client's leaving cannot be seen, its failing to rejoin can.
        self._is_leased = cancel_on_disconnect and not sees_disconnects(request)
        if self._is_leased and not run.status.has_ended:
            grace = run.thread.services.settings.streaming.rejoin_grace
            renew_lease(run.thread.store, run.id, max(request.seconds_left, 0) + grace)

    @property
    def seconds_left(self) -> float:
        if self.channel is None or self._is_leased:
            return self._request.seconds_left
        return self.channel.seconds_left

    def headers(self, location: str) -> dict[str, str]:
        return {
            "Content-Location": run_path(self.run.thread.id, self.run.id),
            "Location": location,
            **UNCACHED,
        }

    def streamed(self, pieces: Iterable[bytes], media_type: str, location: str) -> Response:
        cancel = self._cancel if self.cancel_on_disconnect and not self._is_leased else None
        return Streamed(pieces, media_type, self.headers(location), cancel)

    def result(self) -> Response:
        """What the run comes to."""
        join = f"{run_path(self.run.thread.id, self.run.id)}/join"
        if self.channel and not self.run.status.has_ended:
            query = "?cancel_on_disconnect=1" if self.cancel_on_disconnect else ""
            return self.streamed(self._awaited(join), "application/json", join + query)
        run = Watch(self.run).wait(self.seconds_left)
        if not run.status.has_ended:
            # Not a 5xx, which the JS client would answer by starting the run again. The reference
            # is relative, since a redirect is not resolved against the gateway's stage.
            up = "../" * (self._request.raw_path.count("/") - 1)
            detail = f"run {run.id} is still going, and streaming is off here: GET {join}"
            return respond({"detail": detail, "run_id": run.id}, 303, self.headers(up + join[1:]))
        result = result_json(run)
        self.conclude()
        return respond(result, headers=self.headers(join))

    def conclude(self) -> None:
        """The client has all of the run, so a thread that was made only for it can go."""
        if self.run.request.spec.is_stateless:
            with suppress(AgentVisorError):  # the thread's time to live will remove it
                if not (thread := self.run.thread.again()).summary.is_kept:
                    self._request.threads.delete(thread)

    def _awaited(self, join: str) -> Iterator[bytes]:
        run, watch, spoke_at = self.run, Watch(self.run), time.monotonic()
        pause = _LOOK_UP_SECONDS if self.cancel_on_disconnect else HEARTBEAT_SECONDS / 2
        try:
            while not (run := watch.wait(min(pause, self.seconds_left))).status.has_ended:
                if self.seconds_left <= 0:
                    raise UnavailableError("the response has had its time")
                is_due = time.monotonic() - spoke_at >= HEARTBEAT_SECONDS
                spoke_at = time.monotonic() if is_due else spoke_at
                yield b"\n" if is_due else b""
            result = encode(result_json(run))
        except UnavailableError as error:
            rejoin = UnavailableError(f"{error}. Run {run.id} goes on: GET {join}")
            raise Cut(encode({"__error__": failure_json(rejoin) | {"run_id": run.id}})) from error
        except Exception as error:
            yield encode({"__error__": failure_json(error)})
        else:
            yield result
            self.conclude()

    def _cancel(self) -> None:
        with suppress(NotFoundError):  # the run has just ended
            cancel_run(self.run)


def failure_json(error: Exception) -> dict[str, str]:
    """For an error that comes after the status line has gone."""
    if isinstance(error, AgentVisorError):
        return {"error": type(error).__name__, "message": str(error)}
    logger.error("a response failed", exc_info=error)
    return {"error": "InternalError", "message": "internal error: see the api function's log"}
