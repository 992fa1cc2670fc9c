"""What the workflows ask of a worker about a thread that waits. Each is safe to repeat."""

from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import Any

from temporalio import activity

from agentvisor.approvals import notices
from agentvisor.approvals.review import review
from agentvisor.model.threads import Outlook
from agentvisor.temporal.services import Services
from agentvisor.workflow.messages import Announcement, Review

# Nobody wakes a worker for a timer, but its schedule does so within this long.
_WORTH_STAYING_FOR = timedelta(seconds=60)


class ApprovalActivities:
    def __init__(self, services: Services, stay_until: Callable[[datetime], None]) -> None:
        self._services = services
        self._stay_until = stay_until

    def all(self) -> list[Callable[..., Any]]:
        return [self.review, self.announce]

    @activity.defn(name="review", no_thread_cancel_exception=True)
    def review(self, message: Review) -> Outlook:
        outlook = review(self._services, message)
        if outlook.due_at and outlook.due_at < datetime.now(UTC) + _WORTH_STAYING_FOR:
            self._stay_until(outlook.due_at)
        return outlook

    @activity.defn(name="announce", no_thread_cancel_exception=True)
    def announce(self, announcement: Announcement) -> None:
        notices.deliver(self._services, announcement)
