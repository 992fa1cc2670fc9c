"""What every caller of a chaos run does: repeat a call until it knows the outcome."""

import random
import time
from itertools import count

import httpx

_UNKNOWN = (502, 503, 504)


class GaveUpError(Exception):
    pass


class Caller:
    """It gives one thread job after job, and writes down what it was promised."""

    def __init__(self, http, thread_id, bank_url, faults, turns, options):
        self.thread_id = thread_id
        self._path = f"/threads/{thread_id}"
        self._http = http
        self._bank_url = bank_url
        self._faults = faults
        self._turns = turns
        self._options = options
        self._rng = random.Random(f"{options.seed}/{thread_id}")
        self._keys = count()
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

    def _testify(self, notes, **routes):
        """What was asked and acknowledged, beside what the API shows now."""
        routes |= {"thread": self._path, "runs": f"{self._path}/runs?limit=1000"}
        try:
            with self._turns:
                for name, route in routes.items():
                    notes[name] = self._expect(self._send("GET", route))
        except GaveUpError as error:
            self._complaint = self._complaint or str(error)
        return notes | {"complaint": self._complaint}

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
