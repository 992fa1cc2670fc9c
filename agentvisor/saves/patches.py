"""Every change that hosting on saves makes to the standard library. For an agent's process only."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, ParamSpec, TypeVar

from agentvisor.saves.inheritance import as_caller
from agentvisor.saves.running import Running

P = ParamSpec("P")
T = TypeVar("T")


def extend_to_threads() -> None:
    """Make work on any thread or pool see the `inherited` variables of the code that gave it."""
    start, submit = threading.Thread.start, ThreadPoolExecutor.submit

    def start_as_caller(thread: threading.Thread) -> None:
        thread.run = as_caller(thread.run)  # type: ignore[method-assign]
        start(thread)

    def submit_as_caller(
        pool: ThreadPoolExecutor, work: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs
    ) -> Future[T]:
        return submit(pool, as_caller(work), *args, **kwargs)

    threading.Thread.start = start_as_caller  # type: ignore[method-assign, assignment]
    ThreadPoolExecutor.submit = submit_as_caller  # type: ignore[method-assign, assignment]


def see_out_of_threads(running: Running) -> None:
    """A stop from `to_thread` waits like one from an async step, and holds no thread meanwhile."""
    loop = asyncio.get_running_loop()
    run_in_executor = loop.run_in_executor

    def run_and_see_out(*args: Any, **kwargs: Any) -> asyncio.Future[Any]:
        return loop.create_task(running.see_out(run_in_executor(*args, **kwargs)))

    loop.run_in_executor = run_and_see_out  # type: ignore[method-assign, assignment]
