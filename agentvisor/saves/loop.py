"""The event loop of an async function, which lasts until its running steps have ended."""

import asyncio
from collections.abc import Awaitable
from typing import TypeVar

from agentvisor.saves.patches import see_out_of_threads
from agentvisor.saves.running import Running

T = TypeVar("T")

_PATIENCE = 3
"""Seconds for a stop to reach the top, through the function's own cleanup, once no step runs."""


async def attend(running: Running, function: Awaitable[T]) -> T:
    see_out_of_threads(running)
    task = asyncio.ensure_future(running.see_out(function, ends_the_loop=True))
    while not task.done():
        # A stop that ends a task which nobody awaits, such as a queue's worker, never arrives.
        if running.is_stopping and running.idle_for > _PATIENCE:
            running.is_closed = True
            running.stop()
        await asyncio.wait([task], timeout=_PATIENCE / 10)
    return task.result()
