"""What a writer remembers of the live set follows every way in which that changes."""

import random

from agentvisor.storage.delta import live
from agentvisor.storage.format.records import Entry
from agentvisor.storage.log.changes import DropCheckpoints
from agentvisor.storage.log.live_set import LiveSet
from tests.support.logs import World, contents


def noise(seed):
    return random.Random(seed).randbytes(500)


def test_it_follows_writes_drops_rivals_and_folds():
    world, remembered = World(), LiveSet()
    log = world.open()
    first = world.save(log, {"v": noise(0)})
    changes = [
        lambda: world.write(log, first, noise(1)),  # the same head, with more values
        lambda: world.save(log, {"v": noise(2)}, "sub", owner=("", first)),
        lambda: world.write(log, "to come", noise(3)),
        lambda: world.save(log, {}, needs=("v",)),  # which closes `sub`, and leaves a seed
        lambda: world.save(world.open(), {"v": noise(4)}),
        lambda: log.commit([DropCheckpoints(frozenset([("", log.pointer.head)]))], at=log.position),
        lambda: log.fold(full=True),
    ]
    for change in changes:
        remembered.of(log.snapshot)
        change()
        log.refresh()
        assert remembered.of(log.snapshot) == set(log.snapshot.live_values())


def test_nothing_is_copied_from_a_head_that_a_rival_has_replaced():
    world = World()
    log = world.open()
    world.save(log, {"v": noise(0)})
    world.save(rival := world.open(), {"v": noise(1)})
    rival.fold()
    log.refresh()
    world.save(log, {"v": noise(0)})
    assert contents(world.open())[0][1] == {"v": noise(0)}


def test_a_commit_does_not_go_through_every_open_head(monkeypatch):
    world, visited, all_values = World(), [], Entry.all_values
    log = world.open()
    for number in range(50):
        world.save(log, {"v": noise(number)}, f"sub{number}")
    monkeypatch.setattr(Entry, "all_values", lambda self: visited.append(self) or all_values(self))
    world.save(log, {"v": noise(50)}, "sub0")
    assert [entry.key[0] for entry in visited] == ["sub0"]


def test_only_so_many_bytes_of_other_heads_stay_in_memory(monkeypatch):
    monkeypatch.setattr(live, "_SPARE_BYTES", 1200)
    world = World()
    log = world.open()
    for number, namespace in enumerate(["", "a", "b", "c"]):
        world.save(log, {"v": noise(number)}, namespace)
    kept = [name for name, head in log.snapshot.heads.items() if log._live.get(head.values["v"])]
    assert kept == ["", "b", "c"]
