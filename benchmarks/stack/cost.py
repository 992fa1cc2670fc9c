"""The requests, Temporal actions and bytes that a run and a dormant thread cost."""

import os
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import Any
from unittest import mock

from temporalio.api.enums.v1 import EventType

from agentvisor.local.lambdas.invocations import OWN_RUNTIME
from agentvisor.local.ports import LOOPBACK, free_ports
from agentvisor.local.temporal import temporal_server
from agentvisor.maintenance.compaction import compact
from agentvisor.temporal.client import Workflows
from agentvisor.threads.directory import Threads
from agentvisor.workflow.attributes import SEARCH_ATTRIBUTES
from benchmarks.stack.hosted import PROJECT, YES
from benchmarks.support.actions import billed_events
from benchmarks.support.lab import Lab
from benchmarks.support.report import Measure, Table
from tests.api.client import body_of
from tests.guest.rig import Rig, Subject
from tests.support import wait_for
from tests.support.fake_server import Request
from tests.support.proxy import proxy_to
from tests.support.servers import fresh_s3_url

_COUNTS = (
    "S3 PUT",
    "S3 LIST",
    "S3 GET",
    "Temporal actions",
    "Describes",
    "API calls",
    "Guest invocations",
)
_TURNS = 10
_GRACE = 2
_ORDER = {"order": "17"}
_HISTORY = "Bytes of history in Temporal"
_PENDING = "Timers, activities and tasks"


def run(lab: Lab) -> Iterator[Table | Measure]:
    with ExitStack() as parts:
        till = _Till(parts, lab)
        rig = till.rig
        waiting = rig.thread()
        for agent in "steps", "refund":  # the API checks each agent once, in a guest
            waiting.run(agent, _ORDER | {"left": 1})
        paused, chat, slow = rig.thread(), rig.thread(), rig.thread()
        seconds = lab.scaled(60)

        def turns() -> None:
            for _ in range(_TURNS):
                till.run(chat, "steps", {"left": 10})

        bills = {
            "Create a thread": till.bill(None, rig.thread),
            "Run to a question": till.bill(paused, lambda: till.run(paused, "refund", _ORDER)),
        }
        asleep = till.holdings(paused)
        bills["Wait for a person"] = till.bill(paused, lambda: time.sleep(lab.scaled(30)))
        _compact(rig, paused)
        compacted = wait_for(
            lambda: (
                not paused.description().HasField("pending_workflow_task") and till.holdings(paused)
            )
        )
        bills["Answer, and finish"] = till.bill(paused, lambda: till.call(paused, "/approve", YES))
        bills[f"{_TURNS} runs of 10 steps on one thread"] = till.bill(chat, turns)
        bills["Compact that thread, and collect"] = till.bill(chat, lambda: _compact(rig, chat))
        streamed = {"assistant_id": "steps", "input": {"left": 10, "seconds": 1}}
        bills["A run of 10 steps in 10 s, streamed"] = till.bill(
            chat, lambda: chat.post("/runs/stream", streamed)
        )
        bills["A look at an inbox of one question"] = till.bill(
            waiting, lambda: body_of(rig.http.get("/approvals"))
        )
        bills[f"A run of 10 steps in {seconds} s"] = till.bill(
            slow, lambda: till.run(slow, "steps", {"left": 10, "seconds": seconds / 10})
        )

    rows = [(name, *(str(bill[count]) for count in _COUNTS)) for name, bill in bills.items()]
    yield Table("Requests", ("", *_COUNTS), rows)
    rows = [(name, f"{amount:,}", f"{compacted[name]:,}") for name, amount in asleep.items()]
    yield Table("A thread that waits for a person holds", ("", "At first", "Compacted"), rows)
    yield Measure("A dormant history", compacted[_HISTORY], " bytes", must=3000)
    yield Measure("Requests of a dormant thread", bills["Wait for a person"].total(), must=0)
    yield Measure("Timers and activities of a dormant thread", asleep[_PENDING], must=0)


def _compact(rig: Rig, thread: Subject) -> None:
    compact(Threads(rig.services).get(thread.id))
    time.sleep(_GRACE + 1)
    compact(Threads(rig.services).get(thread.id))


class _Till:
    """The real handlers, with a counting proxy in front of MinIO."""

    def __init__(self, parts: ExitStack, lab: Lab) -> None:
        self._counts: Counter[str] = Counter()
        self._heartbeats: set[int] = set()
        [port] = free_ports(1)
        parts.enter_context(temporal_server(lab.folder(), port, None, SEARCH_ATTRIBUTES))
        env = {
            "AWS_ENDPOINT_URL_S3": parts.enter_context(proxy_to(lab.minio, self._count)).url,
            "AGENTVISOR_STORAGE_URL": fresh_s3_url(),
            "AGENTVISOR_STORAGE_GC_GRACE": str(_GRACE),
        }
        parts.enter_context(mock.patch.dict(os.environ, env))
        rig = Rig(f"{LOOPBACK}:{port}", lab.folder(), PROJECT, runtime=OWN_RUNTIME)
        self.rig = parts.enter_context(rig)
        describe = Workflows.describe

        def count_describe(*arguments: Any, **options: Any) -> Any:
            self._counts["Describes"] += threading.current_thread() is not threading.main_thread()
            return describe(*arguments, **options)

        parts.enter_context(mock.patch.object(Workflows, "describe", count_describe))
        self.rig.http.event_hooks["request"] = [lambda _: self._counts.update(["API calls"])]

    def bill(self, thread: Subject | None, work: Callable[[], Any]) -> Counter[str]:
        before, invocations = self._counts.copy(), self.rig.invocations
        actions = self._actions(thread) if thread else 0
        made = work()
        bill = self._counts - before
        bill["Temporal actions"] = self._actions(thread or made) - actions
        bill["Guest invocations"] = self.rig.invocations - invocations
        return bill

    def run(self, thread: Subject, agent: str, input: Any) -> None:
        self.call(thread, "/runs", {"assistant_id": agent, "input": input})

    def call(self, thread: Subject, route: str, body: Any) -> None:
        """Start a run, and read it once when it is over, as a caller who does not poll would."""
        response = thread.post(route, body)
        run = body_of(response, 202 if route == "/approve" else 200)

        def is_over() -> bool:
            for activity in thread.description().pending_activities:
                self._heartbeats.add(activity.last_heartbeat_time.ToNanoseconds())
            return thread.summary().active_run is None

        wait_for(is_over, 300, "the run to end")
        assert thread.read(f"/runs/{run['run_id']}")["status"] == "success"

    def holdings(self, thread: Subject) -> dict[str, int]:
        objects, description = list(thread.store.list()), thread.description()
        events = Counter(event.event_type for event in thread.histories()[0])
        timers = events[EventType.EVENT_TYPE_TIMER_STARTED]
        timers -= events[EventType.EVENT_TYPE_TIMER_FIRED]
        timers -= events[EventType.EVENT_TYPE_TIMER_CANCELED]
        tasks = len(description.pending_activities) + description.HasField("pending_workflow_task")
        return {
            "Objects in S3": len(objects),
            "Bytes in S3": sum(info.size for info in objects),
            _HISTORY: description.workflow_execution_info.history_size_bytes,
            _PENDING: timers + tasks,
        }

    def _actions(self, thread: Subject) -> int:
        return billed_events(self.rig.services, thread.id) + len(self._heartbeats - {0})

    def _count(self, request: Request) -> None:
        self._counts["S3 LIST" if "list-type" in request.query else f"S3 {request.method}"] += 1
