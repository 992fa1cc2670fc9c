"""Hosting a plain function, `(input) -> result`, sync or async."""

import asyncio
import inspect
from collections.abc import Callable
from typing import Any

from agentvisor.langgraph import calls
from agentvisor.langgraph.ambient import call_on_thread
from agentvisor.model.attempts import Kind
from agentvisor.model.errors import InvalidError
from agentvisor.model.jsonable import jsonable
from agentvisor.model.runs import Standing
from agentvisor.threads import hosting
from agentvisor.threads.hosting import Attempt, Host, Outcome


class FunctionAgent:
    """After a crash the function starts again from its first line, with the same input."""

    def __init__(self, function: Callable[[Any], Any]) -> None:
        self._function = function

    def run(self, host: Host, attempt: Attempt) -> Outcome:
        def call() -> Any:
            result = self._function(attempt.spec.input)
            return asyncio.run(result) if inspect.iscoroutine(result) else result

        calls.current = calls.Calls(attempt)
        result = call_on_thread(host.session.thread_id, call)
        standing = Standing(
            checkpoint_id=host.session.log.snapshot.head_id, values=jsonable(result)
        )
        return Outcome(Kind.FINISHED, standing)

    def query(self, host: Host, name: str, arguments: dict[str, Any]) -> Any:
        if name == "standing":
            return Standing(checkpoint_id=host.session.log.snapshot.head_id)
        raise InvalidError(f"a plain function has no {name} to show: read its runs' results")


def current_step() -> list[str] | None:
    host = hosting.current
    return [host.session.thread_id, host.attempt.run_id] if host and host.attempt else None
