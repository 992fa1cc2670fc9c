"""The scheduled sweep of the long-term store."""

import time

from agentvisor.local.lambdas.context import Context
from agentvisor.maintenance import handlers
from agentvisor.store.store import Store
from tests.store.world import HOUR, commits, put, values


def test_compaction_sweeps_what_is_due_and_passes_over_damage(samples, monkeypatch):
    monkeypatch.setattr(handlers, "shared_services", lambda: samples.services)
    blobs = samples.services.store
    earlier = Store(blobs, lambda: time.time() - 2 * HOUR)
    put(earlier, "lasting")
    put(earlier, "expired", ttl=1)
    put(earlier, "a", namespace=("damaged",))
    blobs.put(commits(earlier, ("damaged",))[0], b"rot")
    put(Store(blobs), "a", namespace=("not due",))

    def run():
        done = handlers.compaction.__wrapped__({}, Context.starting_now("compaction", 900))
        return done["namespaces"], done["failed"], done["freed_bytes"] > 0

    assert [run(), run()] == [(1, 1, True), (0, 1, False)]
    assert values(earlier).keys() == {"lasting"}
