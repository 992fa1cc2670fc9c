"""What Temporal Cloud would bill for a thread's history."""

from temporalio.api.enums.v1 import EventType
from temporalio.client import Client

from agentvisor.temporal.services import Services

# One action for each of these. Continue-as-new is the next history's start.
_BILLED = (
    EventType.EVENT_TYPE_WORKFLOW_EXECUTION_STARTED,
    EventType.EVENT_TYPE_WORKFLOW_EXECUTION_UPDATE_ACCEPTED,
    EventType.EVENT_TYPE_WORKFLOW_EXECUTION_SIGNALED,
    EventType.EVENT_TYPE_ACTIVITY_TASK_SCHEDULED,
    EventType.EVENT_TYPE_TIMER_STARTED,
    EventType.EVENT_TYPE_MARKER_RECORDED,
    EventType.EVENT_TYPE_UPSERT_WORKFLOW_SEARCH_ATTRIBUTES,
)


def billed_events(services: Services, thread_id: str) -> int:
    """Over the workflow and each that it was continued from. Heartbeats leave no event."""
    workflow_id = services.workflows.workflow_id(thread_id)

    async def count(client: Client) -> int:
        total, run_id = 0, None
        while run_id != "":
            history = await client.get_workflow_handle(workflow_id, run_id=run_id).fetch_history()
            total += sum(event.event_type in _BILLED for event in history.events)
            start = history.events[0].workflow_execution_started_event_attributes
            run_id = start.continued_execution_run_id
        return total

    return services.temporal.call(count, 60)
