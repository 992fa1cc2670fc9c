"""The steps that are running, which a pause or a hand-off must not cut short.

A stop never blocks where it is raised, since it may hold a lock or a thread that another step
needs. Instead the others are sheltered from its unwinding, and it waits for them level by level.
"""

import asyncio
import threading
import time
from collections.abc import Awaitable, Iterator
from concurrent import futures
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import NamedTuple, NoReturn, TypeVar

from agentvisor.saves.inheritance import inherited

T = TypeVar("T")

_End = futures.Future[None]
"""Stands for a step, and is done once that step has ended or a stop has been raised in it."""

_enclosing: ContextVar[tuple[_End, ...]] = inherited("agentvisor_enclosing", ())


class Stop(BaseException):
    """Unwinds the agent for a pause or a hand-off. `except Exception` lets it through."""


class _Place(NamedTuple):
    around: tuple[_End, ...]
    is_async: bool


class Running:
    def __init__(self) -> None:
        self.is_stopping = False
        self.is_closed = False
        """No further step may begin."""
        self.failure: Exception | None = None
        """What an outermost step raised after closing, when nobody may be left to catch it."""
        self._steps: dict[_End, _Place] = {}
        self._released_at = time.monotonic()
        self._lock = threading.RLock()

    @property
    def is_idle(self) -> bool:
        return not self._steps

    @property
    def idle_for(self) -> float:
        """Seconds since a step last ran, or a stop was raised."""
        return time.monotonic() - self._released_at if self.is_idle else 0

    @property
    def is_beside_async_steps(self) -> bool:
        return any(place.is_async for place in self._beside().values())

    @property
    def would_cut_others_short(self) -> bool:
        """Sync code on an event loop cannot hold back a stop for the steps beside it."""
        try:
            asyncio.get_running_loop()
        except RuntimeError:
            return False
        return bool(self._beside())

    @contextmanager
    def step(self, *, is_async: bool) -> Iterator[None]:
        end, around = _End(), _enclosing.get()
        with self._lock:
            if self.is_closed and (is_async or not self.would_cut_others_short):
                self.stop()
            self._steps[end] = _Place(around, is_async)
        token = _enclosing.set((*around, end))
        try:
            yield
        except Exception as error:
            if self.is_closed and all(each.done() for each in around):
                self.failure = self.failure or error
            raise
        finally:
            _enclosing.reset(token)
            self._release(end)

    def stop(self) -> NoReturn:
        self.is_stopping = True
        self._release(*_enclosing.get())
        raise Stop

    def stop_if_swallowed(self) -> None:
        """Stop again if the step caught a stop, since its result is then incomplete."""
        if _enclosing.get()[-1].done():
            self.stop()

    async def shelter(self, work: Awaitable[T]) -> T:
        """While the agent is stopping, a cancellation takes effect only once `work` has ended."""
        task, cancellation = asyncio.ensure_future(work), None
        while not task.done():
            try:
                await asyncio.wait([task])
            except asyncio.CancelledError as error:
                cancellation = error
                if not self.is_stopping:
                    task.cancel()
        result = task.result()
        if cancellation:
            raise cancellation
        return result

    async def see_out(self, work: Awaitable[T], *, ends_the_loop: bool = False) -> T:
        """Hold back a stop that leaves `work`, until the steps beside it have ended.

        Further up it could close what they use, or their event loop.
        """
        try:
            return await work
        except (Stop, BaseExceptionGroup) as error:
            if isinstance(error, Stop) or error.subgroup(Stop):
                while others := self._beside(or_close=ends_the_loop):
                    with suppress(asyncio.CancelledError):  # a timeout must not hide the stop
                        await asyncio.wait([asyncio.wrap_future(end) for end in others])
            raise

    def close(self) -> None:
        """Wait until no step is running, and let none begin after that."""
        while others := self._beside(or_close=True):
            futures.wait(others)

    def _beside(self, *, or_close: bool = False) -> dict[_End, _Place]:
        """The steps, at any depth, inside the step that the caller is in."""
        around = _enclosing.get()
        with self._lock:
            found = {e: at for e, at in self._steps.items() if at.around[: len(around)] == around}
            if or_close and not (found or around):
                self.is_closed = True
        return found

    def _release(self, *ends: _End) -> None:
        with self._lock:
            self._released_at = time.monotonic()
            for end in ends:
                if self._steps.pop(end, None):
                    end.set_result(None)
