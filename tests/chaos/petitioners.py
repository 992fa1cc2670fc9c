"""The teller's callers. Three votes, a deadline, an event and a cancel race for a case."""

import time
from concurrent.futures import ThreadPoolExecutor

from agentvisor.model.access.users import AS_HEADER
from tests.chaos.calling import Caller, GaveUpError

KINDS = "vote at the deadline", "cancel decision", "doubled event"
_OFFICERS = "bo", "cy", "di"


class Petitioner(Caller):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        self._cases = []

    def testify(self):
        audit = f"/audit?thread_id={self.thread_id}&limit=20000"
        return self._testify({"cases": self._cases}, audit=audit)

    def _see_job_through(self):
        with self._turns:
            kinds = {kind for each in KINDS if (kind := self._faults.claim(self._rng, each))}
            hits = set()
            try:
                hits = kinds if self._petition(kinds) else kinds - {"cancel decision"}
            finally:  # or one who gives up would keep the run from ending
                for kind in kinds:
                    self._faults.settle(kind, kind in hits)

    def _petition(self, kinds):
        # Even a long deadline is short, since an answer that is cancelled takes its votes with it.
        seconds = 2 if "vote at the deadline" in kinds else 4 * self._options.heartbeat_timeout
        case = {"number": len(self._cases), "deadline": seconds, "votes": []}
        # A run that took no time of its own would nearly always end before its cancel came.
        case["dawdle"] = self._rng.uniform(0, 4) if "cancel decision" in kinds else 0
        self._cases.append(case)
        body = {"assistant_id": "teller", "input": {"bank": self._bank_url, "case": case}}
        with ThreadPoolExecutor(len(_OFFICERS) + 2) as pool:
            self._expect(self._post("/runs", "ann", json=body))
            races = [
                pool.submit(self._pay, case, self._rng.uniform(0, 3), "doubled event" in kinds)
            ]
            if question := self._until(case, lambda thread: thread["interrupts"])["interrupts"]:
                [[asked]] = question.values()
                for name in _OFFICERS:
                    delay = self._rng.uniform(0, 2.5 if seconds == 2 else 0.3)
                    answer = {"approved": self._rng.random() < 0.8}
                    races.append(pool.submit(self._vote, case, asked["id"], name, answer, delay))
            has_cancelled = "cancel decision" in kinds and self._cancel(case)
            for race in races:
                race.result()
            self._until(case, lambda _: False)
        return has_cancelled

    def _vote(self, case, question, name, answer, delay):
        time.sleep(delay)
        response = self._post("/approve", name, json=answer, params={"interrupt_id": question})
        if response.status_code != 409:
            self._expect(response)
        case["votes"].append({"by": name, "question": question, "counted": response.is_success})

    def _pay(self, case, delay, twice):
        time.sleep(delay)
        request = {"json": case["number"], "headers": self._new_key()}
        for _ in range(1 + twice):
            self._expect(self._send("POST", f"{self._path}/events/payment", **request))

    def _cancel(self, case):
        self._until(case, lambda thread: thread["status"] == "busy", every=0.05)
        [run] = self._expect(self._send("GET", f"{self._path}/runs?limit=1"))
        time.sleep(self._rng.uniform(0, 0.2))
        return self._post(f"/runs/{run['run_id']}/cancel", "ann").is_success

    def _until(self, case, is_so, every=None):
        """The thread, once that is so or the case is closed. A cancelled run is resumed."""
        deadline = time.monotonic() + self._options.patience
        while time.monotonic() < deadline:
            thread = self._expect(self._send("GET", self._path))
            is_closed = len((thread["values"] or {}).get("closed", [])) > case["number"]
            if is_so(thread) or (is_closed and thread["status"] == "idle"):
                return thread
            [run] = self._expect(self._send("GET", f"{self._path}/runs?limit=1"))
            if run["status"] == "interrupted":
                self._post("/resume", "ann", json={})
            elif run["status"] not in ("pending", "running", "success"):
                raise GaveUpError(f"run {run['run_id']} ended as {run['status']}: {run['error']}")
            time.sleep(every or self._options.poll_interval)
        raise GaveUpError(f"case {case['number']} was never closed")

    def _post(self, route, name, **request):
        headers = self._new_key() | {AS_HEADER: f"{name},risk"}
        return self._send("POST", self._path + route, headers=headers, **request)
