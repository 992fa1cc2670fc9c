"""`doctor --live`: one thread's whole life through the API, which only a real stack can show."""

import secrets
import time
from collections.abc import Callable
from typing import Any, TypeVar

from agentvisor.client import Api, Json, open_questions, thread_path
from agentvisor.maintenance.doctor.checks import Advice, Check
from agentvisor.model.errors import ConfigError, NotFoundError, UnavailableError
from agentvisor.model.settings import Settings
from agentvisor.project.config import PROBE

T = TypeVar("T")

_PATIENCE = 180.0
_POLL_SECONDS = 0.5
_LOG = "The stack's log group has each function's side of it, under the thread's id."


class LiveProbe:
    def __init__(self, api: Api, settings: Settings) -> None:
        self._api, self._settings = api, settings
        self._mark = {"doctor": secrets.token_hex(8)}
        self._id = f"doctor é+%#{self._mark['doctor']}"
        self._path = thread_path(self._id)
        crashes = ["crash", "lost sandbox"][: settings.temporal.run_restart.max_attempts]
        self._troubles = [*crashes, "hand-off"]
        self._attempts: list[Json] = []
        self._result: Any = None

    def checks(self) -> list[Check]:
        """In order, and the deletion whatever became of the others."""
        made, ran, answered = ("live: thread",), ("live: run",), ("live: answer",)
        return [
            Check("live: thread", self._create, _ENTRANCE),
            Check("live: preflight", self._preflight, _EMPTY_BODIES, made),
            Check("live: run", self._run, _LOG, made),
            Check("live: restarts", self._restarts, _DESTINATION, ran),
            Check("live: timer", self._timer, _SCHEDULE, ran),
            Check("live: search", self._search, _SEARCH, ("live: timer",)),
            Check("live: answer", self._answer, _STREAMING, ("live: timer",)),
            Check("live: reach", self._reach, _REACH, answered),
            Check("live: deletion", self._delete, _EMPTY_BODIES, made),
        ]

    def _create(self) -> str:
        # The time to live removes it if this process is stopped.
        self._api.post(
            "/threads", {"thread_id": self._id, "metadata": self._mark, "ttl": {"ttl": 60}}
        )
        self._api.get(self._path)
        return "an id that needs escaping reaches the API as it was sent"

    def _preflight(self) -> str:
        if (status := self._api.preflight(self._path)) not in (200, 400):  # 400 refuses the origin
            raise ConfigError(f"a browser's preflight got {status}")
        return "it is answered with no credentials"

    def _run(self) -> str:
        started = time.monotonic()
        run = self._api.post(f"{self._path}/runs", {"assistant_id": PROBE, "input": self._troubles})
        path = f"{self._path}/runs/{run['run_id']}"
        _until("the run to end", lambda: self._api.get(path)["phase"] == "ended")
        self._attempts = (run := self._api.get(path))["attempts"]
        if run["status"] != "success":
            raise ConfigError(f"it ended as {run['status']}: {run['error']}")
        return f"it made {len(self._attempts)} attempts in {time.monotonic() - started:.0f} s"

    def _restarts(self) -> str:
        begun = [each for each in self._attempts if each["kind"] != "not_started"]
        kinds = [each["kind"] for each in begun]
        if len(kinds) != len(self._troubles) + 1 or kinds[-2:] != ["handoff", "paused"]:
            raise ConfigError(f"after {', '.join(self._troubles)}, its attempts were {kinds}")
        if any("heartbeats" in each["reason"] for each in begun):
            raise ConfigError("Lambda did not report a lost sandbox, so its restart was slow")
        return f"it went on after each of: {', '.join(self._troubles)}"

    def _timer(self) -> str:
        _until("the sleep to end", lambda: open_questions(self._api.get(self._path)))
        return "it woke from a sleep, and asked its question"

    def _search(self) -> str:
        search = {"metadata": self._mark, "status": "interrupted", "select": ["thread_id"]}
        _until("a search to find it", lambda: self._api.post("/threads/search", search))
        return "the paused thread is found by its metadata"

    def _answer(self) -> str:
        answer = {"command": {"resume": self._mark}, "stream_mode": ["custom"]}
        run = self._api.post(f"{self._path}/runs", {"assistant_id": PROBE, **answer})
        times = [time.monotonic() for event, _ in self._api.events(run) if event == "custom"]
        self._result = self._api.result(run).values
        if not self._result or self._result["answer"] != self._mark or len(times) != 3:
            raise ConfigError(f"{len(times)} of 3 events came, and the result was {self._result}")
        if times[-1] - times[0] < _POLL_SECONDS:
            raise Advice("the answer was used, but the run's events came all at once")
        return "the answer was used, and the run's events came as they were made"

    def _reach(self) -> str:
        is_confined = not self._result["reads_outside"]
        if self._settings.storage.attempt_role and not is_confined:
            raise ConfigError("the agent could list other threads")
        return f"the agent {'cannot' if is_confined else 'can'} list other threads"

    def _delete(self) -> str:
        self._api.delete(self._path)
        try:
            self._api.get(self._path)
        except NotFoundError:
            return "a response with no body ends, and the thread is gone"
        raise ConfigError(f"thread {self._id!r} is still there")


def _until(what: str, look: Callable[[], T]) -> T:
    give_up_at = time.monotonic() + _PATIENCE
    while not (found := look()):
        if time.monotonic() > give_up_at:
            raise UnavailableError(f"waited {_PATIENCE:.0f} s for {what}")
        time.sleep(_POLL_SECONDS)
    return found


_ENTRANCE = (
    "Give --token where Auth is jwt or custom: this command does not sign for iam. Behind a custom "
    "domain, set gateway.base_path. A proxy must leave percent-encoding alone."
)
_EMPTY_BODIES = (
    "If the call timed out, the gateway does not end a streamed response that has no body: deploy "
    "without WebAdapterLayer."
)
_DESTINATION = "The guest's on-failure destination must be the guest-failure function. See its log."
_SCHEDULE = "The worker's one-minute schedule must be enabled, unless a worker runs long-lived."
_SEARCH = "Run `agentvisor setup`, and check that Temporal's visibility store keeps up."
_STREAMING = "A proxy or a CDN in front of the API must not buffer text/event-stream."
_REACH = "The guest's role, or the AgentPolicy, still allows s3:ListBucket on the whole bucket."
