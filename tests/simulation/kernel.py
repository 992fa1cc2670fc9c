"""Simulated time, processes and faults. All chance comes from one seed."""

import heapq
import itertools
import random
from collections import Counter
from zlib import crc32

import greenlet

from agentvisor.model.errors import UnavailableError

EPOCH = 1_800_000_000.0
_FAULTS = {"refuse": 3, "kill": 3, "stall": 2, "freeze": 1}
_FREEZES = 25, 45, 120, 400
"""Seconds: past the grace of collection, past the heartbeat timeout, and past several passes."""

current = None
"""The kernel that is running."""


class Killed(BaseException):
    """Raised by all that a dead process tries, so that its `finally` blocks have no effect."""


class Process:
    def __init__(self, kernel, role):
        self.role, self.pid = role, next(kernel.pids)
        self.is_dead = self.is_struck = False
        self.frozen_until = 0
        self.on_kill = []

    def kill(self):
        self.is_dead = self.is_struck = True
        while self.on_kill:
            self.on_kill.pop()()


class Task(greenlet.greenlet):
    """A thread of a process. Afterwards it has a `result` or an `error`."""

    def __init__(self, kernel, process, work):
        super().__init__(parent=kernel.main)
        self.process, self.done = process, Event()
        self.result = self.error = None
        self._work = work

    def run(self):
        try:
            current.sleep(0)
            self.result = self._work()
        except (Exception, Killed) as error:
            self.error = error
        self.done.set()


class Event:
    def __init__(self):
        self._is_set, self._waiters = False, []

    def is_set(self):
        return self._is_set

    def set(self):
        self._is_set = True
        while self._waiters:
            current.after(0, self._waiters.pop())

    def wait(self, seconds=None):
        if not self._is_set:
            current.block(self._waiters.append, seconds)
        return self._is_set


class Kernel:
    def __init__(self, seed, quota, chance):
        self.rng = random.Random(seed)
        self.time = EPOCH
        self.main = greenlet.getcurrent()
        self.pids = itertools.count(1)
        self.faults = Counter()
        self.trace = 0
        """A checksum of every call so far."""
        self.story = None
        """If it is a function, it is told of each."""
        self._left, self._chance = quota, chance
        self._queue, self._order = [], itertools.count()

    @property
    def is_calm(self):
        return self._left <= 0

    @property
    def process(self):
        return greenlet.getcurrent().process

    def run_until(self, is_over, seconds):
        give_up_at = self.time + seconds
        while self.time < give_up_at and not is_over():
            self.time, _, action = heapq.heappop(self._queue)
            action()

    def after(self, seconds, action):
        heapq.heappush(self._queue, (self.time + max(seconds, 0), next(self._order), action))

    def spawn(self, process, work):
        task = Task(self, Process(self, process) if isinstance(process, str) else process, work)
        self.after(0, task.switch)
        return task

    def sleep(self, seconds):
        self.block(lambda _: None, seconds)

    def block(self, register, seconds):
        """Until the function that is given to `register` is called, or that time has passed."""
        task, pending = greenlet.getcurrent(), [True]

        def wake():
            if pending and task.process.frozen_until > self.time:
                self.after(task.process.frozen_until - self.time, wake)
            elif pending:
                pending.clear()
                task.switch()

        if not task.process.is_dead:
            register(wake)
            if seconds is not None:
                self.after(seconds, wake)
            self.main.switch()
        if task.process.is_dead:
            raise Killed

    def strikes(self, fault, chance):
        if is_struck := not self.is_calm and self.rng.random() < chance:
            self._left -= 1
            self.faults[fault] += 1
            self._tell(f"FAULT {fault}")
        return is_struck

    def step(self, moment, operation, key):
        """Each side of every call that leaves a process: it takes time, and may go wrong."""
        process, rng = self.process, self.rng
        self.sleep(rng.random() * 0.02)
        line = f"{process.role} {process.pid} {moment} {operation} {key}"
        self.trace = crc32(line.encode(), self.trace)
        self._tell(line)
        # A fault about a write can do more harm than one about a read.
        is_read = operation in ("get", "list", "describe")
        if process.role == "judge" or rng.random() >= self._chance / (6 if is_read else 1):
            return
        [kind] = rng.choices(list(_FAULTS), _FAULTS.values())
        if not self.strikes(f"{kind} {process.role}", 1):
            return
        process.is_struck = True
        if kind == "refuse":
            raise UnavailableError(f"a fault {moment} {operation}")
        if kind == "kill":
            process.kill()
        else:
            seconds = rng.choice(_FREEZES) if kind == "freeze" else rng.random() * 3
            process.frozen_until = self.time + seconds
        self.sleep(0)

    def _tell(self, line):
        if self.story:
            self.story(f"{self.time - EPOCH:10.3f} {line}")
