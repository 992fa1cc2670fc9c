"""Which faults there are, how many of each a run needs, and which of them have hit."""

import random
import threading
import time
from collections import Counter
from contextlib import suppress

import psutil

from tests.support import is_alive

# Faults in each thousand. Those that cost a cold start, or stop every thread, are the rarer.
MIX = {
    "kill agent": 220,
    "kill fork server": 15,
    "kill idle fork server": 10,
    "kill supervisor": 60,
    "kill worker": 10,
    "kill temporal": 6,
    "kill s3": 6,
    "kill compaction": 8,
    "freeze guest": 60,
    "freeze worker": 4,
    "freeze temporal": 4,
    "freeze s3": 4,
    "freeze compaction": 4,
    "duplicate delivery": 140,
    "late delivery": 110,
    "doubled approval": 99,
    "late approval": 70,
    "vote at the deadline": 20,
    "cancel decision": 20,
    "doubled event": 20,
    "lose note": 30,
    "outdate note": 40,
    "false record": 30,
    "edit project": 10,
}
_LEAD = 0.05


class Faults:
    """A fault is claimed before it is tried, and one that misses goes back to be claimed again."""

    def __init__(self, total, kinds):
        weight = sum(MIX[kind] for kind in kinds)
        self.quota = {kind: -(-total * MIX[kind] // weight) for kind in kinds}
        self.hits = []
        self.over = threading.Event()
        self._claimed = Counter()
        self._lock = threading.Lock()

    @property
    def outstanding(self):
        return Counter(self.quota) - Counter(hit["kind"] for hit in self.hits)

    def claim(self, rng: random.Random, *kinds):
        """One of `kinds` that is due, if any. None runs far ahead, so all span the whole run."""
        with self._lock:
            share = min(len(self.hits) / sum(self.quota.values()) + _LEAD, 1)
            due = [kind for kind in kinds if self._claimed[kind] < share * self.quota.get(kind, 0)]
            if not due or self.over.is_set():
                return None
            kind = rng.choice(due)
            self._claimed[kind] += 1
            return kind

    def settle(self, kind, hit, **details):
        with self._lock:
            if hit:
                self.hits.append({"kind": kind, "at": time.time(), **details})
            else:
                self._claimed[kind] -= 1
            if not self.outstanding:
                self.over.set()


def own_process(pid):
    """The process, if it descends from this one. No signal is sent to any other."""
    with suppress(psutil.Error):
        process = psutil.Process(pid)
        if psutil.Process() in process.parents():
            return process
    return None


def own_child(*arguments):
    """The live child of this process whose command holds all of `arguments`."""
    for child in psutil.Process().children():
        with suppress(psutil.Error):
            if set(arguments) <= set(child.cmdline()) and is_alive(child):
                return child
    return None


def send(process, signum):
    """True if a live process got the signal. psutil refuses a pid that has been reused."""
    with suppress(psutil.NoSuchProcess):
        if process and is_alive(process):
            process.send_signal(signum)
            return True
    return False
