"""Running an agent on a real local stack, with one SIGKILL on the way."""

import os
import subprocess
import sys
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import quote

from agentvisor.model.durations import parse_duration
from agentvisor.model.errors import ForbiddenError
from agentvisor.testing.moves import Event, Skip, Vote
from agentvisor.testing.plan import FOLDER_VARIABLE, Files, Plan, PlannedStep

if TYPE_CHECKING:
    from agentvisor.client import Result
    from agentvisor.local.spawned import SpawnedStack


class Recovery(NamedTuple):
    values: Any
    """What the last run left."""
    steps: list[str]
    """Each step that finished, in order. Those that the kill left unsaved are there twice."""
    questions: list[dict[str, Any]]
    """Those that are still open."""
    runs: list[dict[str, Any]]
    thread_id: str


class CrashTest:
    def __init__(self, stack: "SpawnedStack", folder: Path) -> None:
        self._stack = stack
        self._folder = folder
        self._environment = dict(os.environ)

    def __call__(
        self,
        agent: str,
        input: Any = None,
        *,
        kill_at: str | int | None,
        answers: Sequence[Any] = (),
        timeout: float = 120,
        **run_fields: Any,
    ) -> Recovery:
        """Run `agent` on a new thread, and kill it when a step has finished but is not yet saved.

        Raises `AssertionError` unless the agent restarts, repeats that step, and succeeds.

        Args:
            kill_at: A node's name, for the first time that it runs, or a step's number from 1.
                With None, nothing is killed.
            answers: Given in turn as the agent waits. Each is an answer to its question, or a
                `Vote`, a `Skip` or an `Event`.
            timeout: Seconds allowed for each run.
            run_fields: Other fields of the run, such as `config` and `context`.
        """
        __tracebackhide__ = True
        api, thread_id = self._stack.api, str(uuid.uuid4())
        files = Files(self._folder, thread_id)
        files.write_plan(Plan(kill_at, dict(os.environ.items() - self._environment.items())))
        request = {"assistant_id": agent, "input": input, "if_not_exists": "create", **run_fields}
        api.post(f"/threads/{thread_id}/runs", request)
        runs, result = self._join(thread_id, timeout)
        for number, move in enumerate(answers, 1):
            if not (isinstance(move, Skip | Event) or _questions(result)):
                raise AssertionError(f"the agent asked no question for answer {number}")
            self._make(move, thread_id, result, timeout)
            runs, result = self._join(thread_id, timeout)
        steps = files.steps()
        if kill_at is not None:
            _check_repeat(steps, kill_at, is_waiting=bool(result.questions))
        names = [step.name for step in steps]
        return Recovery(result.values, names, _questions(result), runs, thread_id)

    def _make(self, move: Any, thread_id: str, at: "Result", timeout: float) -> None:
        from agentvisor.client import Api

        api = self._stack.api
        if isinstance(move, Skip):
            self._pass_time(thread_id, parse_duration(move.duration), timeout)
        elif isinstance(move, Event):
            api.post(f"/threads/{thread_id}/events/{quote(move.name, safe='')}", move.body)
        elif isinstance(move, Vote):
            theirs = Api(self._stack.url, name=",".join([move.by, *move.groups]))
            theirs.answer(thread_id, _questions(at)[0]["id"], move.answer)
        else:
            try:
                api.answer(thread_id, _questions(at)[0]["id"], move)
            except ForbiddenError:
                raise AssertionError("the question names approvers: answer with a Vote") from None

    def _pass_time(self, thread_id: str, seconds: float, timeout: float) -> None:
        from agentvisor.environment import read_env_file

        command = [sys.executable, "-P", "-m", "agentvisor.testing.clock", thread_id, str(seconds)]
        ours = ("AGENTVISOR_", "TEMPORAL_")
        env = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
        env |= read_env_file(self._stack.env_file) | {"TEMPORAL_CONFIG_FILE": os.devnull}
        subprocess.run(command, env=env, check=True, timeout=timeout)

    def _join(self, thread_id: str, timeout: float) -> tuple[list[dict[str, Any]], "Result"]:
        """Every run so far, and what came of the last."""
        __tracebackhide__ = True
        api, path = self._stack.api, f"/threads/{thread_id}"
        self._stack.wait_until("the run ended", lambda: api.get(path)["status"] != "busy", timeout)
        if (thread := api.get(path))["waits"] or thread["status"] == "busy":
            self._pass_time(thread_id, 0, timeout)  # an event may be on its way to a wait
        runs = api.get(f"{path}/runs", limit=1000)[::-1]
        for run in runs:
            if run["status"] != "success":
                attempts = run["attempts"]
                kinds = ", ".join(attempt["kind"] for attempt in attempts)
                cause = attempts[-1].get("error", {}).get("traceback") or attempts[-1]["reason"]
                raise AssertionError(f"the agent did not recover. Its attempts: {kinds}\n{cause}")
        return runs, api.result(runs[-1])


def _questions(result: "Result") -> list[dict[str, Any]]:
    return [each for each in result.questions if "until" not in each]


def _check_repeat(steps: list[PlannedStep], kill_at: str | int, *, is_waiting: bool) -> None:
    __tracebackhide__ = True
    at = next((number for number, step in enumerate(steps) if step.is_fatal), None)
    if at is None:
        finished = ", ".join(step.name for step in steps) or "none"
        hint = ". It still waits, for an answer, a Skip or an Event" if is_waiting else ""
        raise AssertionError(
            f"the agent never finished step {kill_at!r}. Its steps: {finished}{hint}"
        )
    if steps[at]._replace(is_fatal=False) not in steps[at + 1 :]:
        raise AssertionError(
            f"step {steps[at].name!r} was not repeated as the same step, so a call that it made "
            "under an idempotency key could take effect twice"
        )


@contextmanager
def crash_testing(config: Path, folder: Path) -> Iterator[CrashTest]:
    """A stack of its own, whatever bucket the project's settings name."""
    from agentvisor.local.spawned import running_stack
    from agentvisor.model.settings import variable_for

    variables = {
        FOLDER_VARIABLE: str(folder),
        variable_for("project.preload"): "agentvisor.testing.saboteur",
        variable_for("approvals.notify"): "off",
        variable_for("temporal.run_restart.initial_interval"): "0.1",
    }
    with running_stack(config, folder, variables) as stack:
        yield CrashTest(stack, folder)
