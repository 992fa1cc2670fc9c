"""Writers, folders and a collector on the real log code, in seeded schedules.

Any request may fail before or after it takes effect, or stall while the others go on for longer
than `gc_grace`. A model holds every commit, and the log must always read as the model does.
"""

import random
from contextlib import suppress

import pytest

from agentvisor.model.errors import ConflictError, DamageError, UnavailableError
from agentvisor.storage.format.records import Blob, Checkpoint, Write
from agentvisor.storage.log import fold, retain
from agentvisor.storage.log.changes import DropCheckpoints, SaveCheckpoint, SaveWrites
from agentvisor.storage.log.log import Log
from agentvisor.storage.log.segment import segment_number
from tests.support.logs import FaultyStore, World, contents

GRACE = 10


class Simulation:
    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.world = World(gc_grace=GRACE, limit=self.rng.choice([0, 0, 2, 6]))
        self.refrain = self.rng.randbytes(200)
        self.logs = [None] * 3
        self.busy = set()
        self.intents = {}
        self.commits = {}
        self.marks = {}
        self.proposals = []
        self.stalls_left = 0

    def run(self, steps=80):
        for step in range(steps):
            self.stalls_left = 3
            self.act()
            if step % 40 == 39:
                self.check()

    def act(self):
        self.world.time += self.rng.choice([0, 0, 1, GRACE + 1])
        free = [actor for actor in range(3) if actor not in self.busy]
        if self.rng.random() < 0.2 or not free:
            self.collect()
            return
        actor = self.rng.choice([free[0], *free])
        self.busy.add(actor)
        with suppress(ConflictError, UnavailableError):
            self.use(actor)
        if self.logs[actor] and self.logs[actor].has_staged:  # as its attempt would end
            self.logs[actor] = None
        self.busy.remove(actor)

    def use(self, actor):
        choice = self.rng.random()
        if self.logs[actor] is None or choice < 0.05:
            store = FaultyStore(self.world.store, lambda *event: self.disturb(actor, *event))
            self.logs[actor] = self.world.open(store, pointers=self)
        log = self.logs[actor]
        if choice < 0.25:
            if choice < 0.1:
                log.shorten_tail()
            else:
                log.fold(full=self.rng.random() < 0.4)
            return
        if choice < 0.85:
            log.refresh()
        at = log.position
        change = self.intents[actor] = log.read(self.invent)
        if choice < 0.5:
            log.stage([change], at=at)
        number = log.commit([] if choice < 0.5 else [change], at=at)
        assert self.commits[number] is change, "an acknowledged commit was lost"

    def invent(self, view):
        rng, shown = self.rng, list(view.history())
        choice, head = rng.random(), view.head("")
        if shown and choice < 0.25:
            slot = rng.choice("ab"), rng.choice([0, -1])
            write = Write(*slot, "delta", "", Blob("raw", rng.randbytes(rng.choice([5, 300]))))
            return SaveWrites(
                rng.choice([head, rng.choice(shown)]).key if head else shown[0].key, [write]
            )
        if head and choice < 0.3 and not self.world.limits.checkpoints:
            return DropCheckpoints(frozenset(e.key for e in rng.sample(shown, 1) + shown[:1]))
        owner = head.key if head and choice < 0.5 else None
        namespace = f"sub:{owner[1]}" if owner else ""
        siblings = [entry for entry in shown if entry.key[0] == namespace]
        parent = rng.choice([siblings[0], siblings[0], rng.choice(siblings)]) if siblings else None
        old = view.read([parent.values["v"]])[0].data if parent else b""
        values = {"v": Blob("raw", old[rng.choice([0, 0, 250]) :] + rng.randbytes(300))}
        needs = ("delta",) if parent and rng.random() < 0.5 else ()
        if not needs:
            values["delta"] = Blob("raw", self.refrain + rng.randbytes(200))
        parent_id = parent and parent.checkpoint.id
        checkpoint = Checkpoint(
            namespace, self.world.next_id(), parent_id, "test", owner=owner, needs=needs
        )
        return SaveCheckpoint(checkpoint, values)

    def disturb(self, actor, moment, operation, key):
        if operation == "create" and moment == "after":
            # The first put of a number is the commit, whether or not its writer ever hears so.
            self.commits.setdefault(segment_number(key), self.intents[actor])
        choice = self.rng.random()
        if choice < 0.015:
            raise UnavailableError("injected")
        if choice < 0.05 and self.stalls_left:
            self.stalls_left -= 1
            for _ in range(self.rng.randint(1, 8)):
                self.act()

    def read(self):
        return self.world.holder.read()

    def publish(self, proposal):
        """Signals arrive in order, some time later."""
        self.proposals.append(proposal)
        while self.proposals and self.rng.random() < 0.8:
            self.world.holder.publish(self.proposals.pop(0))

    def collect(self):
        world = self.world
        self.marks = {key: self.marks.get(key, world.time) for key in world.unreachable()}
        if due := [key for key, at in self.marks.items() if world.time - at >= GRACE]:
            layout = world.holder.pointer.layout
            bumped = layout.evolve(version=layout.version + 1)
            world.holder.pointer = world.holder.pointer.evolve(layout=bumped)
            world.store.delete(due)
            self.marks = {key: at for key, at in self.marks.items() if key not in due}

    def check(self):
        model, hidden = self.model()
        log = self.world.open()
        shown = [key for key in reversed(model) if key not in hidden]
        assert contents(log) == [(key, *model[key][1:]) for key in shown]
        view = log.view()
        for key in shown:
            for ancestor in retain.needed_ancestors(view.stored(key), view.stored):
                values, written = view.read_entry(ancestor)
                assert {name: blob.data for name, blob in values.items()} == model[ancestor.key][1]
                assert {blob.data for blob in written} == set(model[ancestor.key][2].values())

    def model(self):
        model, hidden = {}, set()
        for _, change in sorted(self.commits.items()):
            match change:
                case SaveCheckpoint(checkpoint, values):
                    model[checkpoint.key] = checkpoint, {k: v.data for k, v in values.items()}, {}
                case SaveWrites(key, [write]):
                    if write.index < 0 or (write.task, write.index) not in model[key][2]:
                        model[key][2][write.task, write.index] = write.value.data
                case DropCheckpoints(keys):
                    hidden |= keys | {key for key, (c, _, _) in model.items() if c.owner in keys}
        if limit := self.world.limits.checkpoints:
            for namespace in {key[0] for key in model}:
                hidden.update([key for key in model if key[0] == namespace][:-limit])
            hidden |= {key for key, (c, _, _) in model.items() if c.owner in hidden}
        return model, hidden


@pytest.fixture(autouse=True)
def small_packs(monkeypatch):
    monkeypatch.setattr(fold, "MAX_PACKS", 3)
    monkeypatch.setattr(fold, "HEAP_PACK_BYTES", 3000)
    monkeypatch.setattr(fold, "_COLD_WORTH_SPLITTING", 200)
    monkeypatch.setattr("agentvisor.storage.format.pages.PAGE_ENTRIES", 7)


@pytest.mark.parametrize("seed", range(30))
def test_no_schedule_loses_a_commit(seed):
    simulation = Simulation(seed)
    simulation.run()
    assert len(simulation.commits) > 20


def test_commits_are_lost_without_the_rule_for_paused_writers(monkeypatch):
    monkeypatch.setattr(Log, "_has_lapsed", lambda _: False)

    def run_until_one_fails():
        for seed in range(40):
            Simulation(seed).run()

    with pytest.raises((AssertionError, DamageError), match="was lost"):
        run_until_one_fails()
