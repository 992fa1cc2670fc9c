"""Run as `python -m agentvisor.testing.clock THREAD SECONDS`, with a stack's variables.

It lets that much time pass for the thread, and ends once every run that falls due has ended. It is
a process of its own, so that a user's tests need load no Temporal client.
"""

import sys
import time
from datetime import UTC, datetime

from agentvisor.approvals.events import skip_time
from agentvisor.approvals.timers import next_moment
from agentvisor.runs.questions.pending import agenda_of
from agentvisor.temporal.services import Services
from agentvisor.threads.directory import Threads
from agentvisor.threads.thread import Thread

_POLL_SECONDS = 0.05


def pass_time(thread: Thread, seconds: float) -> None:
    """One timer at a time, since each may wake the agent, which may then set the next."""
    while (until_due := _await_quiet(thread)) and seconds > 0:
        skip_time(thread, min(seconds, until_due))
        seconds -= until_due


def _await_quiet(thread: Thread) -> float | None:
    """Returns the seconds until something is next due."""
    while True:
        thread = thread.again()
        due = next_moment(agenda_of(thread))
        left = (due - datetime.now(UTC)).total_seconds() if due else None
        is_still = not thread.summary.unended_runs and thread.again().summary == thread.summary
        if is_still and (left is None or left > 0):
            return left
        time.sleep(_POLL_SECONDS)


if __name__ == "__main__":
    pass_time(Threads(Services()).get(sys.argv[1]), float(sys.argv[2]))
