"""An update in two halves: its acceptance, and one long poll for its result."""

import asyncio
from contextlib import suppress
from typing import Any

from temporalio.api.enums.v1 import UpdateWorkflowExecutionLifecycleStage as Stage
from temporalio.api.workflowservice.v1 import UpdateWorkflowExecutionRequest
from temporalio.client import (
    Client,
    WorkflowHandle,
    WorkflowUpdateFailedError,
    WorkflowUpdateHandle,
)
from temporalio.exceptions import TemporalError

from agentvisor.model.base import Frozen
from agentvisor.model.threads import ThreadSummary

_ACCEPTED = Stage.UPDATE_WORKFLOW_EXECUTION_LIFECYCLE_STAGE_ACCEPTED
_POLL_SECONDS = 60.0
"""Nobody cancels the poll when its caller leaves, so it has to end by itself."""


async def accept(
    client: Client, workflow: WorkflowHandle[Any, Any], name: str, argument: Frozen, request_id: str
) -> WorkflowUpdateHandle[Any]:
    """The SDK's `start_update` would keep a refusal to itself until asked for the result."""
    request = UpdateWorkflowExecutionRequest(namespace=client.namespace)
    request.workflow_execution.workflow_id = workflow.id
    request.wait_policy.lifecycle_stage = _ACCEPTED
    request.request.meta.update_id, request.request.meta.identity = request_id, client.identity
    request.request.input.name = name
    request.request.input.args.payloads.extend(await client.data_converter.encode([argument]))
    while True:
        reply = await client.workflow_service.update_workflow_execution(request, retry=True)
        if reply.outcome.HasField("failure"):
            cause = await client.data_converter.decode_failure(reply.outcome.failure)
            raise WorkflowUpdateFailedError(cause)
        if reply.stage >= _ACCEPTED:
            execution = reply.update_ref.workflow_execution.run_id
            return workflow.get_update_handle(request_id, workflow_run_id=execution)


async def summary_after(update: WorkflowUpdateHandle[Any]) -> ThreadSummary | None:
    """None if it is long in coming, or the poll fails, or a worker of version 1 answered."""
    with suppress(TimeoutError, TemporalError):
        async with asyncio.timeout(_POLL_SECONDS):
            result = await update.result()
        return ThreadSummary.model_validate(result) if result else None
    return None
