"""A customer like the chaos run's, and writers in processes of their own."""

import itertools
import json
from contextlib import suppress
from functools import partial

from agentvisor.api.schemas.shapes import run_json, thread_json
from agentvisor.model.errors import ConflictError, NotFoundError, UnavailableError
from agentvisor.model.runs import RunSpec
from agentvisor.runs.caller import RunCaller
from agentvisor.runs.cancel import cancel_run
from agentvisor.runs.read import get_run, list_runs
from agentvisor.runs.start import start_run
from agentvisor.threads.agents import Agents
from agentvisor.threads.directory import Threads
from tests.chaos.calling import GaveUpError
from tests.simulation import kernel
from tests.simulation.guests import saving, state_in

_GATEWAY_SECONDS = 29
_PATIENCE = 3600


class Customer:
    def __init__(self, services, thread_id):
        self.id = thread_id
        self._threads, self._agents = Threads(services), Agents(services)
        self._keys = itertools.count()
        self._case = {"plan": [], "accepted_runs": [], "answers": [], "sightings": []}
        self._case["complaint"] = None

    def work(self):
        try:
            _call(partial(self._threads.get_or_create, self.id))
            while not kernel.current.is_calm:
                self._see_job_through()
                kernel.current.sleep(kernel.current.rng.choice([0, 0, 10, 300]))
        except Exception as error:
            self._case["complaint"] = repr(error)

    def testify(self):
        thread = self._threads.get(self.id)
        shown = {
            "thread": thread_json(thread, self._agents),
            "state": {"values": state_in(thread.open_log())},
            "runs": [run_json(run) for run in list_runs(thread, 100_000)],
        }
        return self._case | json.loads(json.dumps(shown, default=str))

    def _see_job_through(self):
        steps, config = self._extend_plan(), {}
        may_cancel = not any(step["raises"] for step in steps)
        run_id = self._start(input=steps)
        while True:
            if may_cancel and kernel.current.strikes("cancel run", 0.15):
                kernel.current.sleep(kernel.current.rng.random())
                self._cancel(run_id)
            run, may_cancel = self._join(run_id), False
            if (error := run["error"]) and error["error"] in ("PlannedError", "agent_error"):
                config = {"mended": int(error["message"])} if error["message"].isdigit() else config
            elif run["status"] not in ("success", "interrupted"):
                raise GaveUpError(f"run {run_id} ended as {run['status']}: {error}")
            begun = [a for a in run["attempts"] if a["started_at"] and a["kind"] != "not_started"]
            if run["status"] == "interrupted" and not begun:  # it left nothing to resume
                run_id = self._start(input=steps)
            elif run["status"] != "success":
                run_id = self._start(config=config, carries_on=True)
            elif asked := self._look(run_id):
                run_id = self._answer(asked[0], config)
            else:
                return

    def _extend_plan(self):
        plan, rng = self._case["plan"], kernel.current.rng
        numbers = range(len(plan), len(plan) + rng.randint(1, 3))
        for number in numbers:
            questions = [f"{number}{letter}" for letter in rng.choice(["", "", "a", "ab"])]
            raises = not questions and rng.random() < 0.15
            plan.append({"number": number, "questions": questions, "raises": raises, "edition": 0})
        return plan[numbers[0] :]

    def _look(self, run_id):
        thread = _call(lambda: thread_json(self._threads.get(self.id), self._agents))
        asked = [each["id"] for found in thread["interrupts"].values() for each in found]
        sighting = {"after": run_id, "planned": len(self._case["plan"]), "asked": asked}
        sighting |= {"done": len(thread["values"]["trail"]), "answered": len(self._case["answers"])}
        self._case["sightings"].append(sighting)
        return asked

    def _answer(self, question, config):
        clock = kernel.current
        delayed = clock.strikes("delay a run", 0.1) and self._start(after_seconds=86400)
        rivals = range(1 + clock.strikes("double answer", 0.2))
        tasks = [clock.spawn("caller", partial(self._approve, question, config)) for _ in rivals]
        for task in tasks:
            task.done.wait()
            if task.error:
                raise task.error
        if not (accepted := [task.result for task in tasks if task.result]):
            raise GaveUpError(f"every answer to open question {question} was refused")
        if delayed:
            self._cancel(delayed)
        return accepted[0]

    def _approve(self, question, config):
        answer = {"to": question, "by": next(self._keys)}
        with suppress(ConflictError):
            run_id = self._start({question: answer}, config=config, strategy="reject")
            self._case["answers"].append({"run_id": run_id, "answer": answer})
            return run_id
        return None

    def _start(self, answers=None, **fields):
        spec, call = RunSpec(agent="clerk", **fields), RunCaller(None, str(next(self._keys)))
        run = _call(
            lambda: start_run(self._threads.get(self.id), self._agents, spec, call, answers)
        )
        self._case["accepted_runs"].append(run.id)
        return run.id

    def _cancel(self, run_id):
        with suppress(NotFoundError):
            _call(lambda: cancel_run(get_run(self._threads.get(self.id), run_id)))

    def _join(self, run_id):
        memo, give_up_at = self._threads.services.workflows.memo, kernel.current.time + _PATIENCE
        while memo(self.id) and run_id in memo(self.id).unended_runs:
            if kernel.current.time > give_up_at:
                raise GaveUpError(f"run {run_id} did not end")
            kernel.current.sleep(2)
        return _call(lambda: run_json(get_run(self._threads.get(self.id), run_id)))


def _call(request):
    """Through the API, again and again until the outcome is known."""
    while True:
        task = kernel.current.spawn("api", request)
        if not task.done.wait(_GATEWAY_SECONDS):
            task.process.kill()
        elif task.error is None:
            return task.result
        elif not isinstance(task.error, UnavailableError | kernel.Killed):
            raise task.error
        kernel.current.sleep(1)


class Notary:
    """Two rivals add to one list. After a conflict each retries, as `ThreadState.update` does."""

    def __init__(self, services, thread_id):
        self.id, self._threads = thread_id, Threads(services)
        self._numbers, self._acknowledged, self._complaint = itertools.count(), [], None

    def work(self):
        _call(partial(self._threads.get_or_create, self.id))
        rival = kernel.current.spawn("caller", self._keep_writing)
        self._keep_writing()
        rival.done.wait()

    def _keep_writing(self):
        while not (kernel.current.is_calm or self._complaint):
            task = kernel.current.spawn("writer", self._write)
            task.done.wait()
            if not isinstance(task.error, UnavailableError | kernel.Killed | None):
                self._complaint = repr(task.error)

    def testify(self):
        stored = state_in(self._threads.get(self.id).open_log(), [])
        return {"stored": stored, "acknowledged": self._acknowledged, "complaint": self._complaint}

    def _write(self):
        log = self._threads.get(self.id).open_log()
        for number in itertools.islice(self._numbers, 5):
            kernel.current.sleep(kernel.current.rng.choice([0, 1, 30]))
            while True:
                try:
                    log.commit([saving(log, [*state_in(log, []), number])], at=log.position)
                    break
                except ConflictError:
                    log.refresh(pointer_too=True)
            self._acknowledged.append(number)
