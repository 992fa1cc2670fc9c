"""One seed's world: a few threads and their maintenance, under faults and then in calm."""

import itertools
import json
import traceback
from collections import defaultdict
from functools import partial
from typing import NamedTuple

from temporalio.exceptions import ApplicationError

from agentvisor.approvals.activities import ApprovalActivities
from agentvisor.maintenance.compaction import compact_if_due
from agentvisor.maintenance.integrity.verify import damage_in
from agentvisor.maintenance.parking import park_if_due
from agentvisor.model.errors import AgentVisorError
from agentvisor.model.settings import Settings
from agentvisor.storage.log.retain import Limits
from agentvisor.storage.parking import ParkedThreads
from agentvisor.temporal.services import Services
from agentvisor.temporal.worker.activities import Activities
from agentvisor.threads.directory import Threads
from tests.chaos.checker import Violation, check
from tests.simulation import kernel, patches
from tests.simulation.callers import Customer, Notary
from tests.simulation.guests import Lambda
from tests.simulation.temporal import Server
from tests.support.logs import FaultyStore, MemoryStore

FAULTS = 250
_CHANCE = 0.05
_LONGEST_LIFE = 6 * 3600
_SETTINGS = {
    "storage": {"gc_grace": 20},
    "retention": {"archive_after": 60},
    "temporal": {
        "max_checkpoint_history": 5,
        "max_run_history": 0,
        "run_timeout": "30d",
        # With restarts to spare, any run that fails for a cause not its own is a finding.
        "run_restart": {"max_attempts": 50, "max_elapsed": "30d", "max_interval": 5},
    },
}
_worlds = itertools.count()


class Verdict(NamedTuple):
    seed: int
    faults: dict
    runs: int
    trace: int
    violations: list


class World:
    def __init__(self, seed, story=None):
        self._seed = seed
        self._kernel = kernel.current = kernel.Kernel(seed, FAULTS, _CHANCE)
        self._kernel.story = story
        patches.install()
        self.attempts = defaultdict(list)
        """The processes of each."""
        self._ledger, self._receipts, self._surprises = [], {}, []
        self.services = services = Services.__new__(Services)
        services.settings = Settings.parse(_SETTINGS, {})
        services.limits = Limits.of_settings(services.settings)
        # The product's caches go by a store's URL, and must not reach from one world to the next.
        services.store = FaultyStore(MemoryStore(prefix=f"{next(_worlds)}/"), self._kernel.step)
        services.parked = ParkedThreads(services.store)
        services.functions = Lambda(self)
        services.workflows = server = Server(services._revive, self.judge)
        activities = [
            *Activities(services).all(),
            *ApprovalActivities(services, lambda _: None).all(),
        ]
        server.activities = {each.__name__: each for each in activities}

    def run(self):
        customers = [Customer(self.services, f"t{number}") for number in range(2)]
        notaries = [Notary(self.services, f"n{number}") for number in range(1)]
        callers = [*customers, *notaries]
        working = [self._kernel.spawn("caller", each.work) for each in callers]
        for each in callers:
            self._maintain(each.id)
        self._kernel.run_until(lambda: all(task.done.is_set() for task in working), _LONGEST_LIFE)
        if not all(task.done.is_set() for task in working):
            self._surprises.append("a caller never finished")
        judging = self._kernel.spawn("judge", partial(self._violations, customers, notaries))
        self._kernel.run_until(judging.done.is_set, _LONGEST_LIFE)
        violations = judging.result or []
        if judging.error:
            violations = [Violation("storage is whole", "all", repr(judging.error))]
        runs = sum(
            memo.run_count for each in callers if (memo := self.services.workflows.memo(each.id))
        )
        return Verdict(self._seed, self._kernel.faults, runs, self._kernel.trace, violations)

    def bank(self, action, subject, pid):
        """It honours an idempotency key, which is a step's number and the action."""
        key = action, *subject[:2]
        entry = {"action": action, "subject": json.dumps(subject), "pid": pid}
        entry["repeat"] = key in self._receipts
        entry["receipt"] = self._receipts.setdefault(key, len(self._receipts))
        self._ledger.append(entry)
        return entry["receipt"]

    def judge(self, error):
        if not isinstance(error, AgentVisorError | ApplicationError):
            self._surprises.append("".join(traceback.format_exception(error)[-4:]))

    def _maintain(self, thread_id):
        def tend():
            try:
                compact_if_due(self.services, thread_id)
                park_if_due(self.services, thread_id)
            except Exception as error:
                self.judge(error)

        self._kernel.spawn("maintenance", tend)
        self._kernel.after(self._kernel.rng.uniform(1, 60), partial(self._maintain, thread_id))

    def _violations(self, customers, notaries):
        self._kernel.sleep(1000)  # for whatever is frozen, or on its way
        threads = Threads(self.services)
        damage = [line for each in customers + notaries for line in damage_in(threads.get(each.id))]
        # The loss of a second delivery ends the attempt too, wherever the first has got to.
        hit = (each for each in self.attempts.values() if any(p.is_struck for p in each))
        struck = [process.pid for processes in hit for process in processes]
        evidence = {
            "ledger": self._ledger,
            "faults": [{"pid": pid} for pid in struck],
            "threads": {each.id: each.testify() for each in customers},
            "petitions": {},
            "lists": {each.id: each.testify() for each in notaries},
            "verify": {"status": bool(damage), "output": "; ".join(damage)},
        }
        surprises = [
            Violation("nothing fails in a way of its own", "all", s) for s in self._surprises
        ]
        return check(evidence) + surprises
