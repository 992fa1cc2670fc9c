"""A missing or corrupt object is an error that names it, never empty or partial state."""

import random

import pytest

from agentvisor.model.errors import ConfigError, DamageError
from agentvisor.storage.format import frames
from agentvisor.storage.log.segment import segment_key
from tests.support.logs import World, contents


@pytest.fixture(params=["plain", "dense"])
def world(request):
    """A layout, two packs and a tail, with nothing left that the pointer does not reach."""
    rng, world = random.Random(0), World()
    log, state = world.open(), b""
    for step in range(8):
        state += rng.randbytes(170)
        world.write(log, world.save(log, {"state": state}), rng.randbytes(100))
        if step in (2, 5):
            log.fold(full=step == 2 and request.param == "dense")
    world.collect()
    assert {key.partition("/")[0] for key in world.store.objects} == {"layouts", "packs", "log"}
    return world


def assert_names(world, key):
    with pytest.raises(DamageError, match=key):
        contents(world.open())


def test_every_flipped_bit_is_noticed(world):
    rng = random.Random(0)
    for key, data in list(world.store.objects.items()):
        for offset in range(len(data)):
            flipped = bytes([data[offset] ^ 1 << rng.randrange(8)])
            world.store.put(key, data[:offset] + flipped + data[offset + 1 :])
            assert_names(world, key)
        world.store.put(key, data)


def test_every_truncation_is_noticed(world):
    for key, data in list(world.store.objects.items()):
        for size in range(len(data)):
            world.store.put(key, data[:size])
            assert_names(world, key)
        world.store.put(key, data)


def test_every_missing_object_is_noticed(world):
    for key, data in list(world.store.objects.items()):
        world.store.delete([key])
        assert_names(world, key)
        world.store.put(key, data)


def test_a_gap_is_noticed_beyond_a_stale_pointer(world):
    last = world.holder.pointer.position
    world.holder.pointer = world.holder.pointer.evolve(position=0)
    world.store.delete([segment_key(last - 1)])
    assert_names(world, segment_key(last - 1))


def test_a_segment_from_another_log_does_not_fit(world):
    other = World()
    other.save(other.open(), {"v": b"theirs"})
    key = segment_key(world.holder.pointer.position + 1)
    world.store.put(key, other.store.get(segment_key(1)))
    with pytest.raises(DamageError, match=f"{key} does not follow"):
        world.open()


def test_a_later_format_asks_for_an_upgrade(world):
    later, key = frames.FORMAT_VERSION + 1, segment_key(world.holder.pointer.position + 1)
    world.store.put(key, frames.seal(frames.SEGMENT, b"new", version=later))
    with pytest.raises(ConfigError, match=f"format version {later}: upgrade"):
        world.open()
