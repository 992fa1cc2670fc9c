"""Faults that strike one attempt: kills, freezes, and events that Lambda delivers twice."""

import json
import random
import threading
import time
from collections import Counter, defaultdict
from contextlib import suppress
from signal import SIGCONT, SIGKILL, SIGSTOP

import psutil

from agentvisor.local.lambdas.invocations import LambdaInvocation
from agentvisor.model.attempts import Ticket
from agentvisor.model.errors import UnavailableError
from tests.chaos.caches import record_falsely
from tests.chaos.faults import own_process, send

_STRIKES = "kill agent", "kill fork server", "kill supervisor", "freeze guest", "false record"
_CHANCE_FOR_EACH_CALL = 0.6
_MAX_REDELIVERIES = 2  # at a time, since each takes a sandbox beyond the function's concurrency


class Guests:
    def __init__(self, faults, project, seed, heartbeat_timeout, sandboxes):
        self._project = project
        self._faults = faults
        self._seed = seed
        self._heartbeat_timeout = heartbeat_timeout
        self._running = set()
        self._events = defaultdict(list)
        self._calls = Counter()
        self._last_caller = {}
        self._fork_servers = {}
        self._called = threading.Condition()
        self._freezer = threading.Semaphore(sandboxes // 2)  # the rest are for their successors
        self._redelivering = threading.Semaphore(_MAX_REDELIVERIES)
        self._strikes = []

    @property
    def are_working(self):
        return bool(self._running)

    def ticket_of(self, thread_id):
        """That of its latest attempt."""
        return Ticket.model_validate(json.loads(self._events[thread_id][-1])["ticket"])

    def tap(self, pool):
        """Stand between the local Lambda and its sandboxes."""
        self._deliver, pool.run = pool.run, self._on_invocation

    def on_bank_call(self, call):
        """The bank has acted and the agent has yet to hear."""
        thread_id = json.loads(call.subject)[0]
        with self._called:
            self._calls[thread_id] += 1
            self._last_caller[thread_id] = call.pid
            self._called.notify_all()
            rng = random.Random(f"{self._seed}/{thread_id}/call {self._calls[thread_id]}")
        with suppress(psutil.Error):
            if agent := own_process(call.pid):
                self._fork_servers[thread_id] = own_process(agent.ppid())
        if rng.random() > _CHANCE_FOR_EACH_CALL:
            return
        self._project.edit_if_due(rng)
        if kind := self._faults.claim(rng, *_STRIKES):
            # Half land before the reply, and the rest about the commit that follows it.
            delay = rng.choice([0, rng.uniform(0, 0.06)])
            struck = threading.Event()
            self._start(self._strike, kind, thread_id, call.pid, delay, struck)
            if not delay:
                struck.wait()

    def join(self):
        while self._strikes:
            self._strikes.pop().join()

    def _strike(self, kind, thread_id, pid, delay, struck):
        agent = fork_server = supervisor = None
        hit = False
        try:
            with suppress(psutil.Error):
                agent = own_process(pid)
                fork_server = agent and own_process(agent.ppid())
                supervisor = fork_server and own_process(fork_server.ppid())
            time.sleep(delay)
            if kind == "kill agent":
                hit = send(agent, SIGKILL)
            elif kind == "kill fork server":
                hit = send(agent, 0) and send(fork_server, SIGKILL)
            elif kind == "kill supervisor":
                hit = send(agent, 0) and send(supervisor, SIGKILL)
            elif kind == "false record":
                hit = record_falsely(self.ticket_of(thread_id)) and send(agent, SIGKILL)
            else:
                hit = self._freeze(thread_id, agent, supervisor, struck)
        finally:
            struck.set()
            self._faults.settle(kind, hit, thread=thread_id, pid=pid)

    def _freeze(self, thread_id, agent, supervisor, struck):
        """Hold an attempt until its successor is at work, and then let the two race."""
        if not (supervisor and self._freezer.acquire(blocking=False)):
            return False
        try:
            if not (send(agent, SIGSTOP) and send(supervisor, SIGSTOP)):
                return False
            struck.set()
            with self._called:
                self._called.wait_for(
                    lambda: self._last_caller[thread_id] != agent.pid, 10 * self._heartbeat_timeout
                )
            # The agent goes first, or its supervisor would kill it before it could try a commit.
            send(agent, SIGCONT)
            with suppress(psutil.TimeoutExpired):
                agent.wait(2)
            return True
        finally:
            send(agent, SIGCONT)
            send(supervisor, SIGCONT)
            self._freezer.release()

    def _on_invocation(self, invocation):
        if not (ticket := json.loads(invocation.payload).get("ticket")):
            return self._deliver(invocation)
        thread_id = ticket["thread_id"]
        rng = random.Random(f"{self._seed}/{thread_id}/attempt {ticket['number']}")
        earlier = self._events[thread_id]
        if kind := self._faults.claim(rng, "duplicate delivery"):
            delay = rng.choice([0, rng.uniform(0, 0.3)])
            self._start(self._redeliver, kind, thread_id, invocation.payload, delay)
        if earlier and (kind := self._faults.claim(rng, "late delivery")):
            self._start(self._redeliver, kind, thread_id, rng.choice(earlier[-3:]), rng.random())
        earlier.append(invocation.payload)
        self._running.add(invocation.request_id)
        try:
            return self._deliver(invocation)
        finally:
            self._running.discard(invocation.request_id)
            self._kill_idle_fork_server(rng, thread_id)

    def _kill_idle_fork_server(self, rng, thread_id):
        """The one that served this attempt. Another attempt may be about to need it."""
        server = self._fork_servers.pop(thread_id, None)
        if server and (kind := self._faults.claim(rng, "kill idle fork server")):
            hit = False
            with suppress(psutil.Error):
                hit = not server.children() and send(server, SIGKILL)
            self._faults.settle(kind, hit, thread=thread_id)

    def _redeliver(self, kind, thread_id, payload, delay):
        time.sleep(delay)
        hit = False
        with self._redelivering, suppress(UnavailableError):
            hit = not self._deliver(LambdaInvocation(payload)).failed
        self._faults.settle(kind, hit, thread=thread_id)

    def _start(self, target, *arguments):
        thread = threading.Thread(target=target, args=arguments, daemon=True)
        thread.start()
        self._strikes.append(thread)
