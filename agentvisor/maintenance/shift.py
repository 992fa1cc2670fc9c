"""One invocation's part in a scheduled pass.

The first invocation pages through the threads that are due. For each page that it works on, it
hands some to other invocations, and when its time is up it hands on its own place. All that is due
is stored, so any of them can die.
"""

import logging
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from agentvisor import telemetry
from agentvisor.maintenance.passes import Job, Tally, visit_each
from agentvisor.temporal.services import Services

if TYPE_CHECKING:
    from aws_lambda_powertools.utilities.typing import LambdaContext

PAGE = 500
_RESERVE = 1 / 3
"""The share of an invocation that is kept for finishing the threads under way."""

logger = logging.getLogger(__name__)


class Shift:
    def __init__(self, services: Services, event: dict[str, Any], context: "LambdaContext") -> None:
        self.is_first = "due_by" not in event
        self.leads = "page" in event or "threads" not in event
        # What falls due later waits for the next pass, so that this one ends.
        self.due_by = (
            datetime.now(UTC) if self.is_first else datetime.fromisoformat(event["due_by"])
        )
        self._services, self._context = services, context
        self._reserve = context.get_remaining_time_in_millis() * _RESERVE
        self._threads: list[str] = event.get("threads", [])
        self._page: str | None = event.get("page", "") if self.leads else None
        self._visited = self._others_left = 0

    @property
    def left(self) -> int:
        return len(self._threads) + self._others_left

    def visit_due(self, where: str, job: Job) -> Tally:
        tally = Tally()
        while self._threads or self._page is not None:
            self._threads = self._threads or self._share_out(where)
            self._threads = self._visit(self._threads, job, tally)
            if self._threads or (self._page is not None and not self._has_time()):
                break
        return tally

    def visit_others(self, names: Sequence[str], job: Job) -> Tally:
        """What is left of these, the leader's successor lists again for itself."""
        tally = Tally()
        self._others_left = len(self._visit(names, job, tally))
        self._visited -= len(tally.failures)  # or a pass could go on failing for ever
        return tally

    def hand_on(self) -> None:
        if self._visited and (self.left or self._page is not None):
            self._send(self._threads, **({"page": self._page} if self.leads else {}))

    def _share_out(self, where: str) -> list[str]:
        pages: list[list[str]] = []
        while (
            self._page is not None and len(pages) < self._services.settings.maintenance.invocations
        ):
            threads, self._page = self._services.workflows.page(where, PAGE, self._page)
            pages.append(threads)
        for threads in filter(None, pages[1:]):
            self._send(threads)
        return pages[0]

    def _visit(self, names: Sequence[str], job: Job, tally: Tally) -> list[str]:
        """Returns those that there was no time for."""
        left = dict.fromkeys(names)
        for visit in visit_each(list(left), job, self._has_time):
            tally.add(visit)
            del left[visit.thread_id]
            self._visited += 1
            if visit.error:
                with telemetry.about(thread_id=visit.thread_id):
                    logger.error("a thread or a namespace was passed over", exc_info=visit.error)
        return list(left)

    def _has_time(self) -> bool:
        return self._context.get_remaining_time_in_millis() > self._reserve

    def _send(self, threads: list[str], **more: Any) -> None:
        event = {"due_by": self.due_by.isoformat(), "threads": threads, **more}
        self._services.functions.send(self._context.invoked_function_arn, event)
