"""The real API, worker, guest and Temporal, held where a test can come between them."""

import json
import os
import sys
import threading
import uuid
from collections import defaultdict
from contextlib import ExitStack, contextmanager
from pathlib import Path
from unittest import mock

import httpx

from agentvisor.api.app import create_app
from agentvisor.environment import load_settings
from agentvisor.guest.failure import handler as failure_handler
from agentvisor.local.gateway import Gateway
from agentvisor.local.lambdas import sandbox
from agentvisor.local.lambdas.context import Context
from agentvisor.local.lambdas.host import LambdaHost
from agentvisor.local.lambdas.invocations import Function
from agentvisor.local.ports import LOOPBACK, free_ports
from agentvisor.local.server import Server
from agentvisor.local.wiring import GUEST_FUNCTION, process_environment, stack_environment
from agentvisor.model.settings import variable_for
from agentvisor.storage.format.records import Checkpoint
from agentvisor.storage.log.changes import SaveCheckpoint
from agentvisor.storage.log.segment import SEGMENTS
from agentvisor.temporal.services import Services, shared_services
from agentvisor.threads.directory import Threads
from agentvisor.worker.worker import ThreadWorker
from tests.api.client import Thread, body_of
from tests.guest.forking import ForkedSandbox, preload
from tests.guest.traps import ARMED, SPRUNG, Trap
from tests.support import wait_for

PROJECT = Path(__file__).with_name("project")


class Rig:
    """`function` overrides fields of the guest's `Function`. Restarts do not back off."""

    def __init__(self, temporal_address, folder, project=PROJECT, **function):
        self.folder = folder
        self.invocations = 0
        self.events = defaultdict(list)
        """What the worker has sent to the guest, by thread."""
        self.results = defaultdict(list)
        """What the guest's invocations have returned, by thread."""
        self.diversions = {}
        """By thread, a function that gets its next event in the guest's place."""
        [self._port] = free_ports(1)
        ours = {
            "JOURNALS": str(folder),
            "AGENTVISOR_TEMPORAL_TASK_QUEUE": f"test-{uuid.uuid4().hex}",
            "AGENTVISOR_TEMPORAL_RUN_RESTART_INITIAL_INTERVAL": "0",
        }
        self._env = stack_environment(
            os.environ | ours,
            {},
            config=project / "langgraph.json",
            blobs_url=(folder / "blobs").as_uri(),
            temporal_address=temporal_address,
            lambda_url=f"http://{LOOPBACK}:{self._port}",
        )
        self._is_forked = "runtime" not in function
        handler = "agentvisor.guest.handler.handler"
        self._function = Function(GUEST_FUNCTION, handler, self._env, project, **function)

    def __enter__(self):
        with ExitStack() as parts:
            parts.enter_context(process_environment(self._env))
            _forget_connections()
            parts.callback(_forget_connections)
            if self._is_forked:
                preload()
                parts.enter_context(mock.patch.object(sandbox, "Child", ForkedSandbox))
            self.services = Services()
            parts.enter_context(self._worker())
            self._record(
                parts.enter_context(LambdaHost(self._function, failure_handler, self._port)).pool
            )
            url = parts.enter_context(Server(Gateway(create_app(self.services.settings)))).url
            self.http = parts.enter_context(httpx.Client(base_url=url, timeout=60, trust_env=False))
            self._parts = parts.pop_all()
        return self

    def __exit__(self, *_):
        self._parts.close()

    def thread(self, **fields):
        return Subject(self, body_of(self.http.post("/threads", json=fields))["thread_id"])

    def settings(self, changes):
        """While this lasts, the API has these settings, and so do the runs that it accepts."""
        variables = {variable_for(name): str(value) for name, value in changes.items()}
        return mock.patch.object(
            shared_services(), "settings", load_settings(self._env | variables)
        )

    def function_timeout(self, seconds):
        """While this lasts, invocations begin with this timeout, in warm sandboxes too."""
        return mock.patch.dict(vars(self._function), {"timeout": seconds})

    def deliver(self, event):
        """Run the guest on an event, and return the kind of its attempt if it made one."""
        return self.services.functions.ask_guest(event)["kind"]

    def give_up_on(self, event, error_type=None, condition="RetriesExhausted"):
        """Send the on-failure destination the record that Lambda would."""
        record = {"requestContext": {"condition": condition}, "requestPayload": event}
        if error_type:
            record["responsePayload"] = {"errorType": error_type, "errorMessage": "signal: killed"}
        failure_handler(record, Context.starting_now("failure", 60))

    def _record(self, pool):
        run = pool.run

        def recording(invocation):
            self.invocations += 1
            result = run(invocation)
            if ticket := json.loads(invocation.payload).get("ticket"):
                self.results[ticket["thread_id"]].append(json.loads(result.payload))
            return result

        pool.run = recording

    @contextmanager
    def _worker(self):
        send = self.services.functions.send_to_guest

        def intercept(event):
            thread_id = event["ticket"]["thread_id"]
            self.events[thread_id].append(event)
            self.diversions.pop(thread_id, send)(event)

        self.services.functions.send_to_guest = intercept
        stop = threading.Event()
        worker = threading.Thread(target=ThreadWorker(self.services).run_until, args=[stop])
        worker.start()
        try:
            yield
        finally:
            stop.set()
            worker.join()


class Subject(Thread):
    """A thread, with what only a test can see of it and do to it."""

    def __init__(self, rig, thread_id):
        super().__init__(rig.http, thread_id)
        self._rig = rig
        self._journal = rig.folder / f"{thread_id}.journal"
        self.store = Threads(rig.services).get(thread_id).store
        self.folder = Path(self.store.url.removeprefix("file://"))

    def summary(self):
        return self._rig.services.workflows.describe(self.id)

    def description(self):
        async def describe(client):
            return (await self._handle(client).describe()).raw_description

        return self._rig.services.temporal.call(describe, 60)

    def histories(self):
        """The events of the workflow, and then of each that it was continued from."""

        async def fetch(client):
            histories, run_id = [], None
            while run_id != "":
                histories.append((await self._handle(client, run_id).fetch_history()).events)
                start = histories[-1][0].workflow_execution_started_event_attributes
                run_id = start.continued_execution_run_id
            return histories

        return self._rig.services.temporal.call(fetch, 60)

    def _handle(self, client, run_id=None):
        workflow_id = self._rig.services.workflows.workflow_id(self.id)
        return client.get_workflow_handle(workflow_id, run_id=run_id)

    def join(self, run):
        def is_over():
            summary = self.summary()
            return run["run_id"] not in (summary.active_run, *summary.queued_runs)

        wait_for(is_over, 150, "the run to end")
        return self.read(f"/runs/{run['run_id']}")

    def wake(self, route, body=None, **params):
        """Approve or resume, and return the run once it has ended."""
        return self.join(body_of(self.post(route, body, params=params), 202))

    def log(self):
        return self.read("/state")["values"].get("log")

    def position(self):
        return sum(1 for _ in self.store.list(SEGMENTS))

    def objects(self):
        return {info.key: self.store.get(info.key) for info in self.store.list()}

    def journal(self):
        """Each effect that the agent has had, as its name, idempotency key and process."""
        lines = self._journal.read_text().splitlines() if self._journal.exists() else []
        return [json.loads(line) for line in lines]

    def effects(self):
        return [effect["name"] for effect in self.journal()]

    def await_effect(self, name):
        return wait_for(lambda: [e for e in self.journal() if e["name"] == name], what=name)[-1]

    def open_gate(self):
        self._journal.with_suffix(".gate").touch()

    def arm(self, action, when, commit):
        """`commit` counts from where the log stands, so the next run's `begin` is 1."""
        (self.folder / SPRUNG).unlink(missing_ok=True)
        (self.folder / ARMED).write_text(json.dumps(Trap(action, when, self.position() + commit)))

    def disarm(self):
        (self.folder / ARMED).unlink(missing_ok=True)

    def victims(self):
        """The supervisor and agent that were running when the trap sprang, if it has."""
        sprung = self.folder / SPRUNG
        return json.loads(sprung.read_text()) if sprung.exists() else []

    def commit_from_outside(self):
        log = Threads(self._rig.services).get(self.id).open_log()
        log.commit([SaveCheckpoint(Checkpoint("notes", "1", None, "test"), {})], at=log.position)

    def start_troubled(self, trouble, times=99):
        return self.start("troubled", {"log": [], "plan": [trouble, times]})


def _forget_connections():
    """A handler keeps its connections for the life of its process, and this one has many stacks."""
    for name, module in list(sys.modules.items()):
        if name.startswith(("agentvisor.api", "agentvisor.temporal.services")):
            for value in list(vars(module).values()):
                if hasattr(type(value), "cache_clear"):
                    value.cache_clear()
