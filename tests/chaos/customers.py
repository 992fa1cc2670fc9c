"""The clerk's callers, who plan its steps and answer its questions."""

import random
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from tests.chaos.calling import Caller, GaveUpError

_SHAPES = [
    [("alone", 0)],
    [("alone", 0), ("alone", 0)],
    [("alone", 1)],
    [("alone", 2)],
    [("together", 0)] * 3,
    [("together", 1), ("together", 0)],
    [("nested", 0), ("nested", 1), ("nested", 0)],
]
"""Stretches of steps: the way in which each is taken, and how many questions it asks."""


class Customer(Caller):
    def __init__(self, *arguments, notes, project):
        super().__init__(*arguments)
        self._notes = notes
        self._project = project
        self._plans = random.Random(f"{self._options.seed}/{self.thread_id}/plans")
        self._plan, self._runs, self._answers, self._sent = [], [], [], []
        self._sightings = []

    def testify(self):
        notes = {"plan": self._plan, "accepted_runs": self._runs, "answers": self._answers}
        return self._testify(notes | {"sightings": self._sightings}, state=f"{self._path}/state")

    def _see_job_through(self):
        self._project.edit_if_due(self._rng)
        begin = partial(self._start, input={"bank": self._bank_url, "plan": self._extend_plan()})
        mended = -1
        while True:
            with self._turns:
                run = self._join(begin())
            if (error := run["error"]) and error["error"] == "PlannedError":
                mended = int(error["message"])
            # An error has no text yet if S3 was out. The next run raises it again, with its text.
            if error and error["error"] in ("PlannedError", "agent_error"):
                begin = partial(self._start, config={"configurable": {"mended": mended}})
                continue
            if run["status"] != "success":
                raise GaveUpError(f"run {run['run_id']} ended as {run['status']}: {error}")
            self._notes.tamper(self._rng, self.thread_id)
            thread = self._expect(self._send("GET", f"/threads/{self.thread_id}"))
            questions = [q for asked in thread["interrupts"].values() for q in asked]
            self._sightings.append(
                {
                    "after": run["run_id"],
                    "planned": len(self._plan),
                    "done": len((thread["values"] or {}).get("trail", [])),
                    "asked": [question["value"] for question in questions],
                    "answered": len(self._answers),
                }
            )
            if not questions:
                return
            begin = partial(self._answer, questions[0])

    def _extend_plan(self):
        first = len(self._plan)
        for shape in [_SHAPES[0], *self._plans.sample(_SHAPES[1:], 2)]:
            for way, asks in shape:
                number = len(self._plan)
                questions = [f"{number}{letter}" for letter in "ab"[:asks]]
                is_unlucky = number == 0 or self._plans.random() < 0.2
                raises = is_unlucky and way != "together" and not asks
                step = {"number": number, "way": way, "questions": questions, "raises": raises}
                self._plan.append(step | {"edition": self._project.edition})
        return self._plan[first:]

    def _start(self, **fields):
        body = {"assistant_id": self._options.agent, **fields}
        stays = self._rng.random() < 0.5
        path = f"/threads/{self.thread_id}/runs{'/wait' * stays}"
        response = self._send("POST", path, json=body, headers=self._new_key())
        run = self._awaited(response) if stays else self._expect(response)
        self._runs.append(run["run_id"])
        return run

    def _awaited(self, response):
        """The run whose result this is. A caller who is given values has had a success."""
        result = self._expect(response)
        run = self._expect(self._send("GET", response.headers["Content-Location"]))
        if "trail" in result and run["status"] != "success":
            raise GaveUpError(f"run {run['run_id']} gave a result, and is {run['status']}")
        return run

    def _answer(self, question):
        if self._sent and (kind := self._faults.claim(self._rng, "late approval")):
            # An old approval comes again: as it was, or under a new key if it names its question.
            late = self._sent[-1]
            if late["params"] and self._rng.random() < 0.7:
                late = late | {"headers": self._new_key()}
            self._approve(late)
            self._faults.settle(kind, True, thread=self.thread_id)
        approvals = [self._approval(question, addressed=self._rng.random() < 0.7)]
        if kind := self._faults.claim(self._rng, "doubled approval"):
            rivals = [self._approval(question, addressed=True) for _ in range(2)]
            approvals = rivals if self._rng.random() < 0.7 else approvals * 2
        with ThreadPoolExecutor(2) as pool:
            runs = list(pool.map(self._approve, approvals))
        if kind:
            self._faults.settle(kind, True, thread=self.thread_id)
        if not any(runs):
            raise GaveUpError(f"every answer to open question {question['value']} was refused")
        self._sent += approvals
        return next(filter(None, runs))

    def _approval(self, question, *, addressed):
        headers = self._new_key()
        return {
            "json": {"to": question["value"], "by": headers["Idempotency-Key"]},
            "params": {"interrupt_id": question["id"]} if addressed else {},
            "headers": headers,
        }

    def _approve(self, approval):
        response = self._send("POST", f"/threads/{self.thread_id}/approve", **approval)
        if response.status_code == 409:
            return None
        run = self._expect(response)
        self._runs.append(run["run_id"])
        self._answers.append({"run_id": run["run_id"], "answer": approval["json"]})
        return run

    def _join(self, run):
        deadline = time.monotonic() + self._options.patience
        while run["status"] in ("pending", "running"):
            if time.monotonic() > deadline:
                raise GaveUpError(f"run {run['run_id']} did not end")
            time.sleep(self._options.poll_interval)
            path = f"/threads/{self.thread_id}/runs/{run['run_id']}"
            run = self._expect(self._send("GET", path))
        return run
