"""The callers. Each gives one thread job after job, and writes down what it was promised."""

import random
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import count

import httpx

_UNKNOWN = (502, 503, 504)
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


class GaveUpError(Exception):
    pass


class Customer:
    def __init__(self, http, thread_id, bank_url, faults, turns, options, notes, project):
        self.thread_id = thread_id
        self._http = http
        self._bank_url = bank_url
        self._faults = faults
        self._turns = turns
        self._options = options
        self._notes = notes
        self._project = project
        self._plans = random.Random(f"{options.seed}/{thread_id}/plans")
        self._rng = random.Random(f"{options.seed}/{thread_id}")
        self._keys = count()
        self._plan, self._runs, self._answers, self._sent = [], [], [], []
        self._sightings = []
        self._complaint = None

    def work(self):
        try:
            creation = {"thread_id": self.thread_id, "if_exists": "do_nothing"}
            with self._turns:
                self._expect(self._send("POST", "/threads", json=creation))
            while not self._faults.over.is_set():
                self._see_job_through()
        except GaveUpError as error:
            self._complaint = str(error)
            print(f"The caller of {self.thread_id} gave up: {error}", flush=True)

    def testify(self):
        """What was asked and acknowledged, beside what the API shows now."""
        path = f"/threads/{self.thread_id}"
        routes = {"thread": path, "state": f"{path}/state", "runs": f"{path}/runs?limit=1000"}
        testimony = {"plan": self._plan, "accepted_runs": self._runs, "answers": self._answers}
        testimony["sightings"] = self._sightings
        try:
            with self._turns:
                for name, route in routes.items():
                    testimony[name] = self._expect(self._send("GET", route))
        except GaveUpError as error:
            self._complaint = self._complaint or str(error)
        return testimony | {"complaint": self._complaint}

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
        path = f"/threads/{self.thread_id}/runs"
        run = self._expect(self._send("POST", path, json=body, headers=self._new_key()))
        self._runs.append(run["run_id"])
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

    def _send(self, method, path, **request):
        """Repeat the call until its outcome is known, as the API's manual says to."""
        deadline = time.monotonic() + self._options.patience
        while time.monotonic() < deadline:
            try:
                response = self._http.request(method, path, **request)
                if response.status_code not in _UNKNOWN:
                    return response
            except httpx.TransportError:
                pass
            time.sleep(self._options.poll_interval)
        raise GaveUpError(f"{method} {path} stayed unavailable")

    def _expect(self, response):
        if not response.is_success:
            call = f"{response.request.method} {response.url.path}"
            raise GaveUpError(f"{call} answered {response.status_code}: {response.text}")
        return response.json()

    def _new_key(self):
        return {"Idempotency-Key": f"{self.thread_id}-{next(self._keys)}"}
