"""Lambda's delivery, the real supervisor, and an agent that works as the clerk does."""

import base64
import hashlib
import json
import secrets
from collections import deque
from functools import partial

from agentvisor.guest.messages import (
    Cancel,
    Exited,
    PointerReply,
    Publish,
    ReadPointer,
    RunDone,
    StepSaved,
)
from agentvisor.guest.supervisor import Supervisor
from agentvisor.hosting import marks
from agentvisor.model.attempts import Kind, Report, Ticket
from agentvisor.model.classify import Evidence
from agentvisor.model.errors import DamageError, UnavailableError
from agentvisor.model.guest_calls import Answer, Query
from agentvisor.model.runs import Failure, Question, StatusView
from agentvisor.storage import documents, keys
from agentvisor.storage.format.records import ROOT, Applied, Blob, Checkpoint, End
from agentvisor.storage.log.changes import SaveCheckpoint
from agentvisor.storage.log.log import Log
from agentvisor.storage.results import result_change
from agentvisor.storage.run_documents import require_request, write_early_record
from agentvisor.threads.directory import Threads
from tests.simulation import kernel

_EMPTY = {"plan": [], "trail": [], "answers": {}, "asked": None}


def state_in(log, empty=_EMPTY):
    def read(view):
        head = view.head(ROOT)
        return json.loads(view.read([head.values["state"]])[0].data) if head else empty

    return log.read(read)


def saving(log, state, **fields):
    checkpoint = Checkpoint(ROOT, secrets.token_hex(8), log.snapshot.head_id, "sim", **fields)
    return SaveCheckpoint(checkpoint, {"state": Blob("json", json.dumps(state).encode())})


def _status_view(log, state):
    asked = [Question(id=state["asked"], value=state["asked"])] if state["asked"] else []
    left = ["work"] * (len(state["trail"]) < len(state["plan"]))
    return StatusView(checkpoint_id=log.snapshot.head_id, values=state, next=left, questions=asked)


class Lambda:
    """In the place of `Functions`, and of the fork servers."""

    def __init__(self, world):
        self._world = world

    def send_to_guest(self, event):
        clock = kernel.current
        clock.step("before", "invoke", "")
        delays = [0.01]
        if clock.strikes("lose delivery", 0.03):
            delays = []
        elif clock.strikes("delay delivery", 0.08):
            delays = [clock.rng.uniform(10, 100)]
        if clock.strikes("double delivery", 0.1):
            delays.append(clock.rng.choice([0, 0.1, 5, 60, 500]) * clock.rng.random())
        for delay in delays:
            clock.after(delay, partial(self._invoke, event))
        try:
            clock.step("after", "invoke", "")
        except UnavailableError:  # the worker then fences the attempt, wherever it has got to
            ticket = event["ticket"]
            self._world.attempts[ticket["thread_id"], ticket["number"]].append(clock.process)
            raise

    def ask_guest(self, event):
        query = documents.decode(base64.b64decode(event["query"]), "the query", Query)
        log = Threads(self._world.services).get(query.thread_id).open_log()
        answer = Answer(value=_status_view(log, state_in(log)).model_dump(), position=log.position)
        return {"answer": base64.b64encode(documents.encode(answer)).decode()}

    def prepared(self, *_):
        return self

    def preload(self, *_):
        pass

    note, is_loading = preload, False

    def fork(self):
        return _Agent(self._world)

    def _invoke(self, event):
        ticket, token = Ticket.model_validate(event["ticket"]), event["activity"]["workflow_id"]

        def supervise():
            try:
                Supervisor(self._world.services, self, ticket, token, 900).supervise()
            except Exception as error:
                self._world.judge(error)
                report(type(error).__name__)

        def report(error):
            kernel.current.spawn("destination", partial(token.fail, Evidence(lambda_error=error)))

        task = kernel.current.spawn("supervisor", supervise)
        task.process.attempt = self._world.attempts[ticket.thread_id, ticket.number]
        task.process.attempt.append(task.process)
        task.process.on_kill.append(partial(report, "Runtime.ExitError"))


class _Agent:
    """Both ends: the supervisor's `Child`, and the process."""

    def __init__(self, world):
        self._world = world
        self._said, self._has_news = deque(), kernel.Event()
        self._reply = self._is_replied = None
        self._process = process = kernel.Process(kernel.current, "agent")
        process.on_kill.append(partial(self._say, Exited(-9)))
        kernel.current.process.on_kill.append(process.kill)
        process.attempt = kernel.current.process.attempt
        process.attempt.append(process)

    def send(self, message):
        if isinstance(message, PointerReply):
            self._reply = message
            self._is_replied.set()
        elif isinstance(message, Cancel):
            self._say(RunDone(Kind.CANCELLED))
        else:
            kernel.current.spawn(self._process, partial(self._live, message))

    def receive(self, seconds):
        if not self._said:
            self._has_news = kernel.Event()
            self._has_news.wait(seconds)
        return self._said.popleft() if self._said else None

    def kill(self):
        # A signal takes a moment, and does not reach a sandbox that is frozen.
        kernel.current.sleep(0)
        self._process.is_dead = True

    reap = kill

    def publish(self, proposal):
        self._say(Publish(proposal))

    def read(self):
        self._is_replied = kernel.Event()
        self._say(ReadPointer())
        self._is_replied.wait()
        if self._reply.problem:
            raise UnavailableError(self._reply.problem)
        return self._reply.pointer

    def _say(self, message):
        self._said.append(message)
        self._has_news.set()

    def _live(self, job):
        self._ticket, services = job.ticket, self._world.services
        store = services.store.under(
            keys.generation_prefix(job.ticket.thread_id, job.ticket.generation)
        )
        handover = job.thread.log._replace(layouts=list(job.thread.log.layouts))
        self._log = Log.take_over(store, self, handover, services.limits)
        self._position = self._log.position
        try:
            done = self._work(require_request(store, job.ticket.run_id).spec)
        except Exception as error:
            self._world.judge(error)
            kinds = {UnavailableError: Kind.INFRASTRUCTURE, DamageError: Kind.DAMAGE}
            failure = Failure(error=type(error).__name__, message=str(error))
            done = RunDone(kinds.get(type(error), Kind.AGENT_ERROR), failure=failure)
        self._say(done)

    def _work(self, spec):
        run_id, state = self._ticket.run_id, state_in(self._log)
        if spec.input is not None and not self._log.snapshot.attempt.applied:
            state = self._save(state | {"plan": state["plan"] + spec.input}, Applied(run_id))
        for step in state["plan"][len(state["trail"]) :]:
            tell = partial(self._tell_bank, step["number"], state["trail"])
            if step["raises"] and spec.config.get("mended", -1) < step["number"]:
                tell(f"raise {run_id}")
                failure = Failure(error="PlannedError", message=str(step["number"]))
                return RunDone(Kind.AGENT_ERROR, failure=failure)
            for question in step["questions"]:
                if question not in state["answers"]:
                    if question not in spec.answers:
                        tell(f"ask {question}")
                        return self._end(Kind.PAUSED, self._save(state | {"asked": question}))
                    answered = {"answers": state["answers"] | spec.answers, "asked": None}
                    state = self._save(state | answered, Applied(run_id, (0,)))
                tell(f"obey {question}", state["answers"][question])
            answers = [state["answers"][question] for question in step["questions"]]
            entry = {"number": step["number"], "receipt": tell("pay"), "answers": answers}
            entry |= {"memo": secrets.token_hex(8), "edition": 0}
            state = self._save(state | {"trail": [*state["trail"], entry], "answers": {}})
            if kernel.current.rng.random() < 0.1:
                return RunDone(Kind.HANDOFF)
        return self._end(Kind.FINISHED, state)

    def _tell_bank(self, step, trail, action, note=None):
        past = hashlib.sha256(json.dumps(trail, sort_keys=True).encode()).hexdigest()[:12]
        subject = [self._ticket.thread_id, step, len(trail), past, note]
        kernel.current.sleep(kernel.current.rng.choice([0, 0, 0, 1, 15]))
        return self._world.bank(action, subject, self._process.pid)

    def _save(self, state, *marks):
        self._commit(saving(self._log, state, run=self._ticket.run_id), *marks)
        self._say(StepSaved(0))
        return state

    def _end(self, kind, state):
        log, ticket, result = self._log, self._ticket, _status_view(self._log, state)
        ending = marks.ending_of(Evidence(reported=kind), log.snapshot.attempt)
        ending = ending.evolve(waiting=result.waiting, has_result=True)
        change = log.read(lambda view: result_change(view, ticket.run_id, ticket.number, result))
        is_recorded = write_early_record(log.store, ticket, ending)
        self._commit(change, End(ticket.number, ticket.run_id, ending.model_dump_json()))
        report = Report(ending=ending, position=self._position, is_recorded=is_recorded)
        return RunDone(kind, ended=report)

    def _commit(self, *changes):
        self._position = self._log.commit(changes, at=self._position, attempt=self._ticket.number)
