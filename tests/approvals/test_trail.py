"""The audit trail as it is stored."""

import random
from collections import Counter
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest

from agentvisor.maintenance.approvals import expire_trail, pack_trail
from agentvisor.model.approvals.audit import Row
from agentvisor.model.settings import Settings
from agentvisor.storage.approvals.trail import Day, Trail
from tests.support.logs import FaultyStore, MemoryStore

START = datetime(2027, 1, 1, tzinfo=UTC)


def rows_of(days, each_day):
    step = timedelta(days=1) / each_day
    return [Row.of(START + n * step, "bo", "vote", f"t{n}", "q") for n in range(days * each_day)]


def read_all(trail, limit):
    found, after = [], ""
    while after is not None:
        page, after = trail.page(after, "~", lambda _: True, limit)
        found += page
    return found


def test_a_month_of_the_banks_rows_lists_in_under_100_requests_once_packed(monkeypatch):
    """8,000 requests a day, of which a tenth are asked, voted on twice and answered."""
    store, rows, counts = MemoryStore(), rows_of(31, 3200), Counter()
    for day in range(31):  # as packing leaves them, without an object for each row first
        trail, todays = Trail(store), rows[day * 3200 :][:3200]
        monkeypatch.setattr(trail, "read", lambda _, rows=todays: {row.name: row for row in rows})
        trail.pack(Day(todays[0].at[:10], []))

    assert read_all(Trail(FaultyStore(store, counts=counts)), 20_000) == rows
    assert counts.total() <= 100


@pytest.mark.parametrize("seed", range(20))
def test_no_row_is_missing_or_doubled_wherever_writing_and_packing_die(seed):
    rng, store, rows = random.Random(seed), MemoryStore(), rows_of(3, 8)

    def die_at_times(*_):
        if rng.random() < 0.05:
            raise SystemExit

    def repeat_until_done(work, *arguments):
        while True:
            try:
                return work(*arguments)
            except SystemExit:
                assert len(found := read_all(Trail(store), 5)) == len(set(found))

    dying, written = Trail(FaultyStore(store, die_at_times)), []
    for row in rng.sample(rows, len(rows)):
        written.append(row)
        repeat_until_done(dying.write, [row, rng.choice(written)])
        if rng.random() < 0.3:
            repeat_until_done(lambda: [dying.pack(day) for day in dying.days()])
        assert read_all(Trail(store), 5) == sorted(written)


def test_a_reader_misses_nothing_that_is_packed_under_it():
    store, rows = MemoryStore(), rows_of(1, 5)
    Trail(store).write(rows)

    def pack_first(moment, operation, _):
        if (moment, operation) == ("before", "get"):
            for day in Trail(store).days():
                Trail(store).pack(day)

    assert read_all(Trail(FaultyStore(store, pack_first)), 100) == rows


def test_maintenance_packs_each_day_and_expires_only_days_that_are_wholly_too_old():
    store, rows = MemoryStore(), rows_of(3, 4)
    Trail(store).write(rows)

    def services(**retention):
        return SimpleNamespace(store=store, settings=Settings.parse({"retention": retention}, {}))

    assert (pack_trail(services()), pack_trail(services()), len(list(store.list()))) == (3, 0, 3)
    assert expire_trail(services(), START + timedelta(days=9999)) == 0
    assert expire_trail(services(audit_ttl="36h"), START + timedelta(days=3)) == 1
    assert read_all(Trail(store), 5) == rows[4:]
