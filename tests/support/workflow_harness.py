"""The real workflow, worker and log, with the test itself in the guest's place."""

import queue
import threading
from contextlib import contextmanager
from unittest.mock import patch

from agentvisor.hosting import marks
from agentvisor.model.attempts import Kind, Report, Ticket
from agentvisor.model.classify import Evidence
from agentvisor.model.runs import Question, RunSpec, StatusView
from agentvisor.runs.read import get_run
from agentvisor.runs.start import RunCaller, start_run
from agentvisor.runs.watching import wait_for_run
from agentvisor.storage.format.records import Checkpoint
from agentvisor.storage.log.changes import SaveCheckpoint
from agentvisor.storage.run_documents import write_early_record
from agentvisor.temporal.pointers import AttemptPointers
from agentvisor.temporal.services import Services
from agentvisor.temporal.tokens import TaskToken
from agentvisor.threads.agents import Agents
from agentvisor.threads.directory import Threads
from agentvisor.threads.status_view import Located
from agentvisor.worker.worker import ThreadWorker


class Delivery:
    """One dispatch, which the test takes through the supervisor's steps."""

    def __init__(self, harness, event):
        self.ticket = Ticket.model_validate(event["ticket"])
        self.token = TaskToken(harness.services.temporal, event)
        self.pointers = AttemptPointers(harness.services.workflows, self.ticket.thread_id)
        self.log = harness.threads.get(self.ticket.thread_id).open_log(pointers=self.pointers)
        self._ending, self._is_recorded = None, False

    def begin(self):
        assert marks.begin(self.log, self.ticket)
        return self

    def save(self, checkpoint_id):
        head = self.log.snapshot.head_id
        checkpoint = Checkpoint("", checkpoint_id, head, "test", run=self.ticket.run_id)
        changes = [SaveCheckpoint(checkpoint, {})]
        self.log.commit(changes, at=self.log.position, attempt=self.ticket.number)
        return self

    def record_early(self, kind=Kind.FINISHED):
        self._ending = self._ending_as(kind)
        self._is_recorded = write_early_record(self.log.store, self.ticket, self._ending)
        return self

    def end(self, kind=Kind.FINISHED, report=True):
        ending = self._ending or self._ending_as(kind)
        position = marks.end(self.log, self.ticket, lambda _: ending).end_position
        if report:
            told = Report(ending=ending, position=position, proposal=self.pointers.proposal)
            self.token.complete(told.evolve(is_recorded=self._is_recorded))

    def _ending_as(self, kind):
        ending = marks.ending_of(Evidence(), self.log.snapshot.attempt)
        return ending.evolve(kind=kind, waiting=kind is Kind.PAUSED)


class WorkflowHarness:
    def __init__(self):
        self.services = Services()
        self.services.functions = self
        self.threads = Threads(self.services)
        self.events = queue.Queue()
        self.wakes = queue.Queue()

    def send_to_guest(self, event):
        self.events.put(event)

    def ask_guest(self, event):
        return {"error": "invalid", "message": "the test is the guest"}

    def wake_worker(self):
        self.wakes.put(True)

    def delivery(self):
        return Delivery(self, self.events.get(timeout=60))

    def start(
        self, thread_id="t", key=None, lacks_scope=None, agent="a", user=None, stays=False, **spec
    ):
        thread, agents = self.threads.get_or_create(thread_id), Agents(self.services)
        caller = RunCaller(idempotency_key=key, lacks_scope=lacks_scope, user=user, stays=stays)
        return start_run(thread, agents, RunSpec(agent=agent, **spec), caller)

    def answer(self, thread_id="t", **spec):
        """Start a run that answers a question, as if one were open where the log stands."""
        thread = self.threads.get(thread_id)
        with patch("agentvisor.runs.questions.pending.locate", asking):
            spec = RunSpec(agent="a", **spec)
            return start_run(thread, Agents(self.services), spec, RunCaller(), {"q": "yes"})

    def read(self, run):
        return get_run(run.thread.again(), run.id)

    def join(self, run):
        run = wait_for_run(run, 60)
        assert run.status.has_ended
        return run

    def summary(self, thread_id="t"):
        return self.threads.get(thread_id).summary

    def handle(self, client, thread_id="t", **options):
        return client.get_workflow_handle(self.services.workflows.workflow_id(thread_id), **options)

    @contextmanager
    def working(self):
        stop = threading.Event()
        worker = threading.Thread(target=ThreadWorker(self.services).run_until, args=[stop])
        worker.start()
        try:
            yield self
        finally:
            stop.set()
            worker.join()


def asking(thread, *_):
    """For `locate`: a question is open where the log stands."""
    return Located(StatusView(questions=[Question(id="q")]), thread.summary.pointer.position)


def kinds(run):
    return [attempt.kind for attempt in run.attempts]
