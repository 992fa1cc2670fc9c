"""What a run of 30 s asks of Temporal while its caller waits, as the server itself counts it."""

import os
from collections.abc import Iterator

from agentvisor.local.wiring import process_environment
from agentvisor.temporal.services import Services
from benchmarks.stack.hosted import dev_stack
from benchmarks.support.actions import billed_events
from benchmarks.support.lab import Lab
from benchmarks.support.report import Measure, Table
from benchmarks.support.server_counts import calls_to
from tests.api.client import Thread


def run(lab: Lab) -> Iterator[Table | Measure]:
    rows, work = [], {"left": 10, "seconds": lab.scaled(30) / 10}
    with dev_stack(lab, on_minio=False) as stack:
        with process_environment(os.environ | stack.env):
            services = Services()
        for route in "wait", "stream":
            thread = Thread.create(stack.http)
            thread.run("steps", {"left": 1, "seconds": 0})
            events, before = billed_events(services, thread.id), calls_to(stack.data_dir)
            reply = thread.post(f"/runs/{route}", {"assistant_id": "steps", "input": work})
            assert '"left":0' in reply.text, reply.text
            calls = calls_to(stack.data_dir) - before
            heartbeats = calls["RecordActivityTaskHeartbeatById"]
            actions = billed_events(services, thread.id) - events + heartbeats
            rows.append(
                (route, calls["DescribeWorkflowExecution"], heartbeats, calls.total(), actions)
            )
    columns = "Caller", "Describes", "Heartbeats", "All requests, less polls", "Billed actions"
    yield Table("One run", columns, [[*map(str, row)] for row in rows])
    yield Measure("Describes", max(row[1] for row in rows), must=3)
    yield Measure("Actions", max(row[4] for row in rows), must=7)
