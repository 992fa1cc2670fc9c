"""Temporal: the connection, the search attributes, and whether any worker takes a task."""

import asyncio
import re
from datetime import timedelta

from temporalio.api.workflowservice.v1 import GetSystemInfoRequest
from temporalio.client import Client, WorkflowFailureError
from temporalio.service import RPCError, RPCStatusCode

from agentvisor.maintenance.doctor.checks import Advice
from agentvisor.model.errors import ConfigError, UnavailableError
from agentvisor.storage.keys import new_generation
from agentvisor.temporal.connection import Connection
from agentvisor.temporal.services import Services
from agentvisor.workflow.attributes import SEARCH_ATTRIBUTES
from agentvisor.workflow.messages import Purge

CONNECT = (
    "Check TEMPORAL_ADDRESS, TEMPORAL_NAMESPACE and the API key or certificate. On Temporal Cloud "
    "the namespace reads NAME.ACCOUNT."
)
WORKER = (
    "Start `agentvisor worker` with these settings. If the worker is a function, its log says why "
    "it cannot reach Temporal or the bucket."
)

WORKER_SECONDS = 40.0

UPGRADE = "Upgrade Temporal, or use a long-lived worker."

_OLDEST_SERVER = (1, 28)


def answers(temporal: Connection) -> str:
    async def count(client: Client) -> str:
        await client.count_workflows("WorkflowType = 'ThreadWorkflow'")
        return f"namespace {client.namespace} at {temporal.address}"

    return temporal.call(count)


def reports_backlogs(services: Services) -> str:
    """Without that, the schedule has to poll for ten seconds in every minute."""
    request = GetSystemInfoRequest()
    info = services.temporal.call(lambda client: client.workflow_service.get_system_info(request))
    version = tuple(map(int, re.findall(r"\d+", info.server_version)[:2]))
    if version and version < _OLDEST_SERVER and services.settings.functions.worker:
        raise Advice(
            f"server {info.server_version} is before 1.28, so the worker never sleeps long"
        )
    return f"server {info.server_version or 'of Temporal Cloud'}"


def missing_attributes(temporal: Connection) -> dict[str, str]:
    """Found by querying with each, since Temporal Cloud may refuse to list them."""

    async def is_missing(client: Client, name: str) -> bool:
        try:
            await client.count_workflows(f"{name} IS NOT NULL")
        except RPCError as error:
            if error.status is RPCStatusCode.INVALID_ARGUMENT:
                return True
            raise
        return False

    async def find(client: Client) -> dict[str, str]:
        wanted = SEARCH_ATTRIBUTES.items()
        return {name: kind for name, kind in wanted if await is_missing(client, name)}

    return temporal.call(find, timeout=30)


def has_attributes(temporal: Connection) -> str:
    if missing := missing_attributes(temporal):
        raise ConfigError(f"the namespace lacks {', '.join(missing)}")
    return f"all {len(SEARCH_ATTRIBUTES)} are registered"


def has_worker(services: Services) -> str:
    """Purge a thread that does not exist, which exercises a worker, Temporal and the bucket."""
    task_queue, generation = services.settings.temporal.task_queue, new_generation()

    async def purge(client: Client) -> None:
        handle = await client.start_workflow(
            "PurgeWorkflow",
            Purge(thread_id=f"doctor-{generation}", generation=generation, gc_grace=0, sweeps=()),
            id=f"{task_queue}:doctor/{generation}",
            task_queue=task_queue,
            execution_timeout=timedelta(seconds=WORKER_SECONDS),
        )
        if services.settings.functions.worker:
            await asyncio.to_thread(services.functions.wake_worker)
        await handle.result()

    try:
        services.temporal.call(purge, timeout=WORKER_SECONDS + 20)
    except WorkflowFailureError:
        raise UnavailableError(
            f"no worker finished a task on the queue {task_queue} in {WORKER_SECONDS:g} s"
        ) from None
    return f"it finished a task on the queue {task_queue}"
