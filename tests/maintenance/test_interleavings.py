"""Seeded lives of a thread, with maintenance killed or overtaken at each of its storage calls."""

import random
from contextlib import suppress
from itertools import count

import pytest

from agentvisor.maintenance.compaction import compact
from agentvisor.maintenance.integrity.verify import damage_in
from agentvisor.maintenance.retention import expire_if_due
from agentvisor.model.errors import NotFoundError
from tests.maintenance.sample_threads import Killed, config, kill

pytestmark = pytest.mark.slow

_WRITES = ("put", "create", "delete")


class Life:
    def __init__(self, samples, seed):
        self.samples, self.random, self._topics = samples, random.Random(seed), count()
        self.live("t")

    def live(self, thread_id):
        self.thread_id, self.expected = thread_id, {}
        self.act()

    def act(self):
        """An approval if one is awaited, or else a run, from the head or from the past."""
        samples, thread_id, choice = self.samples, self.thread_id, self.random.random()
        topic = f"topic {next(self._topics)}{self.random.choice(['', '?'])}"
        roots = [saved for (namespace, _), (saved, _) in self.expected.items() if not namespace]
        if roots and choice < 0.7 and samples.graph.get_state(config(thread_id)).interrupts:
            assert samples.approve(thread_id, topic)["verdict"] == topic
        elif roots and choice > 0.6:
            samples.turn(thread_id, topic, at=self.random.choice(roots).config)
        else:
            samples.turn(thread_id, topic)
        self.expected = samples.contents(thread_id)

    def read(self):
        assert self.samples.contents(self.thread_id) == self.expected

    def disturbed(self, work, at, disturbance):
        """Do `work`, and `disturbance` at its storage call `at`. False if it makes fewer."""
        calls, disturbed = count(), []

        def hook(moment, operation, _):
            # The moment after a read is no different from the moment before the next call.
            if (moment == "before" or operation in _WRITES) and next(calls) == at:
                disturbed.append(True)
                disturbance()

        self.samples.store.hook = hook
        try:
            with suppress(Killed):
                work()
        finally:
            self.samples.store.hook = lambda *_: None
        return bool(disturbed)

    def compact(self):
        compact(self.samples.threads.get(self.thread_id))

    def expire(self):
        expire_if_due(self.samples.services, self.thread_id)


@pytest.mark.parametrize(("seed", "limit"), [(1, 4)])
def test_compaction_changes_nothing_that_is_retained(configure, seed, limit):
    life = Life(configure(temporal_max_checkpoint_history=limit), seed)
    for at in count():
        life.compact()
        life.act()
        if not life.disturbed(life.compact, at, kill):
            break
        life.read()
        life.disturbed(
            life.compact,
            life.random.randrange(15),
            life.random.choice([life.act, life.read, life.compact]),
        )
        life.read()
    assert at > 15
    life.compact()
    assert life.samples.kinds_stored() == ["layouts", "packs", "profile"]
    assert not damage_in(life.samples.threads.get("t"))


@pytest.mark.parametrize(("seed", "strategy"), [(2, "delete"), (3, "keep_latest")])
def test_an_expiring_thread_is_whole_or_gone(configure, seed, strategy):
    life, outcomes = Life(configure(), seed), set()
    samples = life.samples
    for at in count():
        life.live(f"t{at}")
        life.compact()
        samples.set_ttl(life.thread_id, 0, strategy)
        was_killed = life.disturbed(life.expire, at, kill)
        found = samples.contents(life.thread_id)
        outcomes.add(found == life.expected)
        assert found == {key: life.expected[key] for key in found}
        if strategy == "keep_latest":
            assert next(iter(found)) == next(iter(life.expected))
            life.expire()
            assert [namespace for namespace, _ in samples.contents(life.thread_id)].count("") == 1
        else:
            assert found in ({}, life.expected)
            life.expire()
            with pytest.raises(NotFoundError):
                samples.threads.get(life.thread_id)
        if not was_killed:
            break
    assert outcomes == {True, False}
