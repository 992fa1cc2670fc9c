"""A scheduled pass with 10 changed threads, among 100 dormant ones and among 2,000."""

import os
import uuid
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from typing import Any
from unittest import mock

from temporalio.service import ServiceClient

from agentvisor.local.lambdas.context import Context
from agentvisor.maintenance import handlers
from agentvisor.maintenance.compaction import due_for_compaction
from agentvisor.storage.blobs.s3 import S3Store
from agentvisor.storage.format.records import ROOT, Blob, Checkpoint
from agentvisor.storage.log.changes import SaveCheckpoint
from agentvisor.temporal.services import Services, shared_services
from agentvisor.threads.directory import Threads
from agentvisor.threads.thread import Thread
from benchmarks.support.lab import Lab
from benchmarks.support.meter import Meter
from benchmarks.support.report import Measure, Table
from tests.support import wait_for
from tests.support.workflow_harness import WorkflowHarness

_CHANGED = 10


def run(lab: Lab) -> Iterator[Table | Measure]:
    lab.connect()
    apart = {
        "AGENTVISOR_TEMPORAL_TASK_QUEUE": f"schedule-{uuid.uuid4().hex}",
        "AGENTVISOR_STORAGE_GC_GRACE": "0",
        "AGENTVISOR_RETENTION_IDLE_TTL": "30d",
    }
    shared_services.cache_clear()
    rows, totals, dormant = [], [], 1
    with mock.patch.dict(os.environ, apart), WorkflowHarness().working():
        services = Services()
        [original] = _add_threads(services, 1)
        _pass(expected=1)
        for wanted in lab.scaled(100), lab.scaled(2000):
            _add_copies(original.again(), wanted - dormant)
            _add_threads(services, _CHANGED)
            s3, temporal = _pass(expected=_CHANGED)
            rows.append((f"{wanted:,}", str(s3), str(temporal)))
            totals.append(s3 + temporal)
            dormant = wanted + _CHANGED
    shared_services.cache_clear()
    yield Table("Retention, then compaction", ("Dormant", "S3 requests", "Temporal calls"), rows)
    yield Measure("requests among 20 times the dormant threads", totals[1] / totals[0], "x", 1)


def _add_copies(original: Thread, count: int) -> None:
    """A copy is born compact, with a workflow and objects of its own."""
    threads, log = Threads(original.services), original.open_log()

    def add(_: int) -> None:
        profile = original.profile.evolve(thread_id=uuid.uuid4().hex)
        threads.create_from(log, profile, None, original.summary.status)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add, range(count)))


def _add_threads(services: Services, count: int) -> list[Thread]:
    def add(_: int) -> Thread:
        thread = Threads(services).create(uuid.uuid4().hex)
        checkpoint = Checkpoint(ROOT, "first", None, "benchmark")
        thread.open_log().commit([SaveCheckpoint(checkpoint, {"note": Blob("text", b"a")})], at=0)
        thread.pointers.flush()
        return thread

    with ThreadPoolExecutor(4) as pool:
        return list(pool.map(add, range(count)))


def _pass(expected: int) -> tuple[int, int]:
    """Run both scheduled functions. Returns their requests to S3, and their calls to Temporal."""
    services, calls = shared_services(), Counter[str]()

    def wait_until_due(count: int) -> None:
        wait_for(lambda: len(due_for_compaction(services, datetime.now(UTC))) == count, 600)

    wait_until_due(expected)
    assert isinstance(services.store, S3Store)
    meter = Meter(services.store.client)
    client = services.temporal.call(_service_client)
    send = client._rpc_call

    def counted(rpc: str, *arguments: Any, **options: Any) -> Any:
        calls[rpc] += 1
        return send(rpc, *arguments, **options)

    # Unwrapped, or this process would go on printing metrics.
    with mock.patch.object(client, "_rpc_call", counted):
        handlers.retention.__wrapped__({}, Context.starting_now("retention", 3600))
        done = handlers.compaction.__wrapped__({}, Context.starting_now("compaction", 3600))
    if (done["threads"], done["failed"]) != (expected, 0) or not calls:
        raise AssertionError(f"the pass did {done}, with {calls.total()} calls to Temporal")
    requests = len(meter.requests)
    wait_until_due(0)
    return requests, calls.total()


async def _service_client(client: Any) -> ServiceClient:
    return client.service_client
