"""Deciding, at each step boundary, whether another step fits before Lambda's deadline."""

import threading
import time
from collections.abc import Callable, Sequence

_STEP_ALLOWANCE = 1.5


class Pace:
    """`cut_at` is on the monotonic clock. `margin` is the least time that a step is allowed."""

    def __init__(
        self,
        cut_at: float,
        margin: float,
        longest_step: float,
        on_progress: Callable[[float], None],
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._cut_at = cut_at
        self._margin = margin
        self._longest_step = longest_step
        self._on_progress = on_progress
        self._clock = clock
        self._progressed = False
        self._last_boundary = {"": clock()}
        self._lock = threading.Lock()

    def boundary(self, scopes: Sequence[str] = ("",), *, after_work: bool = True) -> bool:
        """Note a save, and say whether to hand off now.

        `scopes` are the graph that saved and those around it, so that a parent's step is not
        counted as one long step when its subgraph could have stopped in between. The answer is
        never yes before some work is saved, so every invocation gets somewhere.
        """
        with self._lock:
            now = self._clock()
            took = now - self._last_boundary.get(scopes[-1], now)
            self._last_boundary.update(dict.fromkeys(scopes, now))
            if not after_work:
                return False
            self._note(took)
            return now + max(self._margin, _STEP_ALLOWANCE * self._longest_step) >= self._cut_at

    @property
    def longest_step(self) -> float:
        return self._longest_step

    def run_out(self) -> None:
        """Hand off at the next boundary, as if the deadline were near."""
        self._cut_at = self._clock()

    def work_saved(self) -> None:
        """Note a save that is not a place where the agent can stop."""
        with self._lock:
            self._note(0)

    def _note(self, took: float) -> None:
        if took > self._longest_step or not self._progressed:
            self._progressed, self._longest_step = True, max(took, self._longest_step)
            self._on_progress(self._longest_step)
