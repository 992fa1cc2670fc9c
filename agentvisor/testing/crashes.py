"""Running an agent on a real local stack, with one SIGKILL on the way."""

import os
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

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
        kill_at: str | int,
        answers: Sequence[Any] = (),
        timeout: float = 120,
        **run_fields: Any,
    ) -> Recovery:
        """Run `agent` on a new thread, and kill it when a step has finished but is not yet saved.

        Raises `AssertionError` unless the agent restarts, repeats that step, and succeeds.

        Args:
            kill_at: A node's name, for the first time that it runs, or a step's number from 1.
            answers: Given in turn to the questions that the agent asks.
            timeout: Seconds allowed for each run.
            run_fields: Other fields of the run, such as `config` and `context`.
        """
        __tracebackhide__ = True
        api, thread_id = self._stack.api, str(uuid.uuid4())
        files = Files(self._folder, thread_id)
        files.write_plan(Plan(kill_at, dict(os.environ.items() - self._environment.items())))
        request = {"assistant_id": agent, "input": input, "if_not_exists": "create", **run_fields}
        results = [self._join(api.post(f"/threads/{thread_id}/runs", request), timeout)]
        for number, answer in enumerate(answers, 1):
            if not results[-1].questions:
                raise AssertionError(f"the agent asked no question for answer {number}")
            run = api.answer(thread_id, results[-1].questions[0]["id"], answer)
            results.append(self._join(run, timeout))
        steps = files.steps()
        _check_repeat(steps, kill_at)
        names, runs = [step.name for step in steps], [result.run for result in results]
        return Recovery(results[-1].values, names, results[-1].questions, runs, thread_id)

    def _join(self, run: dict[str, Any], timeout: float) -> "Result":
        __tracebackhide__ = True
        api, path = self._stack.api, f"/threads/{run['thread_id']}"
        self._stack.wait_until("the run ended", lambda: api.get(path)["status"] != "busy", timeout)
        result = api.result(run)
        if result.run["status"] != "success":
            attempts = result.run["attempts"]
            kinds = ", ".join(attempt["kind"] for attempt in attempts)
            cause = attempts[-1].get("error", {}).get("traceback") or attempts[-1]["reason"]
            raise AssertionError(f"the agent did not recover. Its attempts: {kinds}\n{cause}")
        return result


def _check_repeat(steps: list[PlannedStep], kill_at: str | int) -> None:
    __tracebackhide__ = True
    at = next((number for number, step in enumerate(steps) if step.is_fatal), None)
    if at is None:
        finished = ", ".join(step.name for step in steps) or "none"
        raise AssertionError(f"the agent never finished step {kill_at!r}. Its steps: {finished}")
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
        variable_for("temporal.run_restart.initial_interval"): "0.1",
    }
    with running_stack(config, folder, variables) as stack:
        yield CrashTest(stack, folder)
