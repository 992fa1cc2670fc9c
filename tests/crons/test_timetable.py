"""When a cron is due, and that a real Temporal server fires at each of those times."""

import uuid
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from temporalio.api.workflowservice.v1 import ListScheduleMatchingTimesRequest

from agentvisor.crons.records import Timing
from agentvisor.crons.timetable import Timetable

NEW_YORK = "America/New_York"


def times(timetable, start, end):
    while (start := timetable.next_after(start)) and start <= end:
        yield start


def by_temporal(services, timetable, start, end):
    cron_id = str(uuid.uuid4())
    services.schedules.put(cron_id, timetable.plan()._replace(paused=True))
    request = ListScheduleMatchingTimesRequest(
        namespace=services.temporal.namespace,
        schedule_id=services.schedules.schedule_id(cron_id),
        start_time=start,
        end_time=end,
    )
    found = services.temporal.call(
        lambda client: client.workflow_service.list_schedule_matching_times(request), 60
    )
    services.schedules.delete(cron_id)
    return [time.ToDatetime(UTC) for time in found.start_time]


@pytest.mark.parametrize(
    ("schedule", "zone", "days"),
    [
        ("*/20 9-17 * * mon-fri", "Asia/Kathmandu", 14),
        ("0 9 1 * 1", None, 366),
        ("0 9 L * *", "Europe/Paris", 366),
        ("0 9 15W * *", None, 366),
        ("0 9 * * 5#2", None, 366),
        ("0 9 * jan,jul 7 */30", None, 366),
        ("@weekly", None, 366),
        ("30 1,2 * * *", NEW_YORK, 366),
        ("15 2 * * *", "Australia/Lord_Howe", 366),
        ("0 0 * * *", "America/Santiago", 366),
    ],
)
def test_temporal_fires_at_every_time_that_is_due(configure, schedule, zone, days):
    timetable = Timetable(Timing(schedule=schedule, timezone=zone))
    start = datetime.now(UTC)
    end = start + timedelta(days=days)

    fired = by_temporal(configure().services, timetable, start, end)

    assert list(filter(timetable.includes, fired)) == list(times(timetable, start, end)) != []


@pytest.mark.parametrize(
    ("schedule", "day", "expected"),
    [
        ("30 2 * * *", (2027, 3, 14), ["03:00-04:00"]),
        ("30 1 * * *", (2027, 11, 7), ["01:30-04:00"]),
        ("30 * * * *", (2027, 11, 7), ["00:30-04:00", "01:30-04:00", "01:30-05:00", "02:30-05:00"]),
    ],
)
def test_a_change_of_the_clocks_neither_skips_nor_repeats_a_daily_cron(schedule, day, expected):
    timetable, zone = Timetable(Timing(schedule=schedule, timezone=NEW_YORK)), ZoneInfo(NEW_YORK)
    midnight = datetime(*day, tzinfo=zone).astimezone(UTC)

    due = times(timetable, midnight, midnight + timedelta(hours=4))

    assert [time.astimezone(zone).isoformat(timespec="minutes")[11:] for time in due] == expected


def test_nothing_is_due_past_the_end():
    noon = datetime(2030, 1, 1, 12, tzinfo=UTC)
    timetable = Timetable(Timing(schedule="0 * * * *", end_time=noon))

    assert timetable.includes(noon)
    assert timetable.next_after(noon) is None


def test_after_an_outage_only_recent_firings_and_the_last_one_count():
    now = datetime(2030, 1, 3, 12, 0, 30, tzinfo=UTC)

    def kept(schedule):
        timetable = Timetable(Timing(schedule=schedule))
        missed = times(timetable, now - timetable.plan().catchup_window, now)
        return [f"{due:%d %H:%M}" for due in missed if not timetable.is_overtaken(due, now)]

    assert kept("0 9 * * mon-fri") == ["03 09:00"]
    assert kept("*/5 * * * *") == ["03 11:55", "03 12:00"]
