"""Dense frames and pages give back exactly what they were given, whatever that is."""

import hashlib
import random
import uuid

import msgspec
import pytest

from agentvisor.model.errors import DamageError
from agentvisor.storage.delta import extents
from agentvisor.storage.format import frames, pages, rows
from agentvisor.storage.format.dense_vocabulary import DENSE_VOCABULARY
from agentvisor.storage.format.records import Checkpoint, Entry, Value, Write
from agentvisor.storage.log import fold
from agentvisor.storage.log.segment import LAYOUTS
from tests.support.logs import World, contents

AWKWARD = [
    b"\xc1",
    b"2026-02-30T00:00:00.000000",
    b"2026-01-01T24:00:00.000000",
    b"0001-01-01T00:00:00.000000",
    b"9999-12-31T23:59:59.999999",
    b'"step":-0',
    b'"step":007',
    b'"number":12345678901234567890',
    b"ffffffff-ffff-6fff-ffff-ffffffffffff",
    b"00000000-0000-6000-0000-000000000000",
    b"ABCDEF00-0000-4000-8000-000000000000",
]


def new_id(rng):
    return str(uuid.UUID(int=rng.getrandbits(128)))


def medley(rng, ids):
    makers = [
        lambda: rng.choice(AWKWARD),
        lambda: rng.choice(AWKWARD)[: rng.randrange(30)],
        lambda: rng.choice(ids).encode(),
        lambda: rng.randbytes(rng.randrange(20)),
        lambda: b'"step":%d' % rng.randrange(-5, 300),
        lambda: b"2026-05-%02dT10:00:00.%06d" % (rng.randrange(40), rng.randrange(10**6)),
    ]
    return b"".join(rng.choice(makers)() for _ in range(rng.randrange(60)))


def random_entries(rng):
    listed = []

    def value():
        del listed[rng.choice([0, len(listed), len(listed), rng.randrange(9)]) :]
        listed.extend((rng.randrange(40), rng.randrange(1, 9)) for _ in range(rng.randrange(3)))
        return Value("raw", rng.randbytes(2), extents.pack(listed))

    def body():
        number = rng.choice([rng.randrange(-3, 300), True, 1.5, "1", None, [1]])
        tree = {"v": number, "seen": {rng.choice("ab"): {"c": {"d": number}}, 1: number}}
        odd = [b"", rng.randbytes(5), b"\x81\xa1v\xcd\x00\x01", b"\x81\xa1v\xa1\xff"]
        return rng.choice([msgspec.msgpack.encode(tree), rng.choice(odd)])

    return [
        Entry(
            Checkpoint(rng.choice(["", "sub"]), new_id(rng), None, "test", ("msgpack", body())),
            rng.randrange(1000),
            rng.randrange(1000),
            {channel: value() for channel in rng.sample(["", "a", "b"], rng.randrange(4))},
            tuple(Write("task", n, "a", "", value()) for n in range(rng.randrange(3))),
        )
        for _ in range(rng.randrange(1, 20))
    ]


def versions(world):
    return {data[3] for key, data in world.store.objects.items() if key.startswith(LAYOUTS)}


def test_any_bytes_come_back():
    rng = random.Random(0)
    ids = [new_id(rng) for _ in range(40)]
    for _ in range(200):
        data, context = medley(rng, ids), rng.choice([b"", medley(rng, ids)])
        assert frames.decompress(frames.compress_densely(data, context), len(data), context) == data


def test_an_id_costs_its_sixteen_bytes_once_and_may_be_forgotten():
    rng = random.Random(0)
    ids = [str(uuid.UUID(new_id(rng), version=4)) for _ in range(1500)]
    close = "".join(f'{{"run_id":"{each}","again":"{each}"}}' for each in ids).encode()
    assert len(frames.compress_densely(close)) < 16 * len(ids) + 100
    far = " ".join(ids * 2).encode()
    assert frames.decompress(frames.compress_densely(far), len(far)) == far


def test_any_entries_come_back_from_rows():
    rng = random.Random(0)
    for _ in range(200):
        entries = random_entries(rng)
        decoded = rows.decode(rows.encode(entries))
        assert msgspec.msgpack.encode(decoded) == msgspec.msgpack.encode(entries)


def test_a_page_that_rows_cannot_hold_is_stored_plainly():
    bodies = [msgspec.msgpack.encode({"v": number}) for number in (-(2**63), 2**64 - 1)]
    entries = [Entry(Checkpoint("", "id", None, "", ("msgpack", b)), 1, 1, {}) for b in bodies]
    assert list(pages.decode_page(pages.encode_densely(entries, 3).frame, "page")) == entries


def test_rows_that_multiply_their_extents_are_refused():
    value = Value("raw", b"", extents.pack([(0, 1)] * 1000))
    entries = [Entry(Checkpoint("", "id", None, ""), 1, 1, {"a": value})] * 100
    with pytest.raises(DamageError, match="past the format's bounds"):
        pages.decode_page(frames.compress_densely(rows.encode(entries)), "page")


def test_the_vocabulary_never_changes():
    assert hashlib.sha256(DENSE_VOCABULARY).hexdigest().startswith("589b17607d3eeacd")


@pytest.mark.parametrize(
    ("steps", "size", "is_dense"),
    [(3, 200, True), (3, 2**18, False), (pages.PAGE_ENTRIES + 1, 1, False)],
)
def test_only_a_small_thread_is_folded_densely(steps, size, is_dense):
    rng, world = random.Random(0), World()
    log = world.open()
    for _ in range(steps):
        world.save(log, {"state": rng.randbytes(size)})
    before = contents(log)
    log.fold(full=True)
    assert contents(world.open()) == before
    assert (log.snapshot.is_dense, versions(world)) == (is_dense, {2 if is_dense else 1})


def test_a_writer_never_folds_densely_nor_lowers_the_version(monkeypatch):
    monkeypatch.setattr(fold, "MAX_OBJECTS", 4)
    world = World(limit=1)
    log = world.open()
    world.save(log, {"state": b"first"})
    log.fold(full=True)
    for _ in range(4):
        world.save(log, {"state": b"later"})
    log.fold_if_due()
    world.collect()
    assert log.snapshot.pruned_at_count == 5
    assert (log.snapshot.is_dense, versions(world)) == (False, {2})
