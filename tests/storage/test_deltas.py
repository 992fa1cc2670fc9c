import random

import pytest
import zstandard

from agentvisor.storage.delta import extents
from agentvisor.storage.delta.diff import Source, find_copies
from agentvisor.storage.format import frames
from agentvisor.storage.format.records import Delta
from tests.support.logs import World, contents


def edited(rng, data):
    """One of the things that agents do to a value, or one that should confuse a matcher."""
    at, size = rng.randint(0, len(data)), rng.choice([1, 20, 200, 3000])
    new = rng.choice([rng.randbytes(size), b"x" * size, (b"abc" * size)[:size]])
    return rng.choice(
        [
            data + new,
            new + data,
            data[at:],
            data[:at],
            data[:at] + new + data[at:],
            data[:at] + new + data[at + size :],
            data[at:] + data[:at],
            (data + data[at:])[:60_000],
            bytes([len(data) % 256]) + data[1:] + new,
        ]
    )


@pytest.mark.parametrize("seed", range(30))
def test_any_series_of_edits_reads_back(seed):
    rng, world = random.Random(seed), World()
    log, data, saved = world.open(), rng.randbytes(rng.choice([0, 100, 20_000])), []
    for _ in range(40):
        for _ in range(rng.randint(1, 3)):
            data = edited(rng, data)
        saved.append({"a": data, "b": edited(rng, data)})
        world.save(log, saved[-1])
        if rng.random() < 0.1:
            log.fold(full=rng.random() < 0.5)
        if rng.random() < 0.1:
            log = world.open()
    assert [values for _, values, _ in contents(world.open())] == saved[::-1]


@pytest.mark.parametrize(
    "edit",
    [
        lambda data, new: b"\x02" + data[1:] + new,
        lambda data, new: data[:3] + data[300_000:] + new,
        lambda data, new: data[:500_000] + new + data[500_000:],
        lambda data, new: data[600_000:] + new + data[:600_000],
    ],
    ids=["append", "trim the front", "insert", "reorder"],
)
def test_a_small_edit_to_a_large_value_costs_its_own_size(edit):
    rng, world = random.Random(0), World()
    data, new = rng.randbytes(1_100_000), rng.randbytes(5000)
    world.save(world.open(), {"v": data})
    world.save(world.open(), {"v": edit(data, new)})
    assert list(world.store.list())[-1].size < len(new) + 400


def test_a_write_that_the_next_checkpoint_repeats_is_paid_for_once():
    rng, world = random.Random(0), World()
    log, state, new = world.open(), rng.randbytes(200_000), rng.randbytes(5000)
    world.write(log, world.save(log, {"out": state}), b"\x91" + new)
    world.save(log, {"out": state + new})
    assert sum(info.size for info in list(world.store.list())[1:]) < len(new) + 500


def test_tiny_appends_never_make_the_list_of_extents_outgrow_the_value():
    rng, world = random.Random(0), World()
    log, data = world.open(), rng.randbytes(200)
    for _ in range(300):
        data += rng.randbytes(4)
        world.save(log, {"v": data, "noise": rng.randbytes(200)})
    assert len(log.view().head("").values["v"].extents) < len(data) / 2


def test_nothing_is_copied_from_below_a_sources_floor():
    data = random.Random(0).randbytes(1000)
    [copy] = find_copies(data, [Source(data, floor=50)])
    assert (copy.start, copy.offset, copy.length) == (50, 50, 950)


@pytest.mark.parametrize(
    "steps",
    [(0,), (-5,), (2**40,), ((b"base", 0, 11),), ((b"base", -1, 2),), (b"base", 1), (2**31, 1)],
)
def test_a_malformed_delta_is_refused(steps):
    with pytest.raises(ValueError, match=r"bounds|outside|mixed"):
        extents.resolve(Delta("raw", b"", steps), {b"base": extents.pack([(0, 10)])}, 100)


def test_a_delta_cannot_multiply_its_base_without_bound():
    base = extents.pack((2 * n, 1) for n in range(100_000))
    with pytest.raises(ValueError, match="bounds"):
        extents.resolve(Delta("raw", b"", ((b"base", 0, 100_000),) * 1000), {b"base": base}, 0)


@pytest.mark.parametrize("declares_its_size", [True, False])
def test_a_frame_cannot_expand_without_bound(declares_its_size):
    bomb = zstandard.ZstdCompressor(write_content_size=declares_its_size).compress(bytes(2**21))
    with pytest.raises(ValueError, match="claims more"):
        frames.decompress(bomb, 2**20)
