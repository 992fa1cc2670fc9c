"""When a cron is due. croniter decides, and Temporal is given calendars that cover those times.

Temporal's own cron syntax differs: a sixth field is a year, a day of the month and a day of the
week must both match, and there is no `L`, `W` or `#`. Its calendars may name more times than are
due, as each firing checks its own.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import cache
from itertools import islice, pairwise
from zoneinfo import ZoneInfo, available_timezones

from croniter import CroniterBadDateError, croniter
from temporalio.client import ScheduleCalendarSpec, ScheduleRange, ScheduleSpec

from agentvisor.crons.records import Timing
from agentvisor.model.errors import InvalidError
from agentvisor.temporal.schedules import Plan

GRACE = timedelta(minutes=10)
"""A firing that is later than this is dropped, unless it is the last that was due."""

_RANDOM = re.compile(r"(^|[\s,])r\b", re.IGNORECASE)
_MAX_FIELDS = 6
_HORIZON_DAYS = 20 * 365
_SECOND, _QUARTER, _DAY = timedelta(seconds=1), timedelta(minutes=15), timedelta(days=1)

_zones = cache(available_timezones)


class Timetable:
    def __init__(self, timing: Timing) -> None:
        """Raises `InvalidError` for a schedule or zone that cannot be read."""
        self._timing, schedule = timing, timing.schedule
        if timing.timezone and timing.timezone not in _zones():
            raise InvalidError(
                f"timezone: {timing.timezone!r} is not an IANA time zone, such as Europe/Paris"
            )
        self._zone = ZoneInfo(timing.timezone or "UTC")
        if len(schedule.split()) > _MAX_FIELDS or _RANDOM.search(schedule):
            raise _unreadable(schedule, "a year, or a random value, is not supported")
        try:
            self._cron = croniter(schedule)
        except ValueError as error:
            raise _unreadable(schedule, str(error)) from None

    def check(self) -> None:
        if next(self._times_after(datetime.now(UTC)), None) is None:
            raise InvalidError(f"schedule: {self._timing.schedule!r} names a day that never comes")

    def next_after(self, moment: datetime) -> datetime | None:
        due, end = next(self._times_after(moment), None), self._timing.end_time
        return None if due and end and due > end else due

    def includes(self, moment: datetime) -> bool:
        return self.next_after(moment.astimezone(UTC) - _SECOND) == moment

    def is_overtaken(self, due_at: datetime, now: datetime) -> bool:
        """So that a day's outage ends in one run of a cron, and not in a day's worth."""
        following = self.next_after(due_at)
        return now - due_at > GRACE and following is not None and following <= now

    def plan(self) -> Plan:
        timing, now = self._timing, datetime.now(UTC)
        spec = ScheduleSpec(
            calendars=[*self._calendars(), *self._clock_jumps(now)],
            end_at=timing.end_time,
            time_zone_name=self._zone.key,
        )
        # Long enough that, after an outage, Temporal still starts the last firing that it missed.
        gaps = (b - a for a, b in pairwise(islice(self._times_after(now), 32)))
        return Plan(spec, max([GRACE, *gaps]), not timing.enabled, timing.model_dump_json())

    def _times_after(self, moment: datetime) -> Iterator[datetime]:
        is_hourly = self._cron.expanded[1] == ["*"]
        self._cron.set_current(moment.astimezone(self._zone))
        while True:
            try:
                due = self._cron.get_next(datetime)
            except CroniterBadDateError:
                return
            # When the clocks go back, a time of day that comes twice is due once.
            if is_hourly or not due.astimezone(UTC).astimezone(self._zone).fold:
                yield due.astimezone(UTC)

    def _calendars(self) -> list[ScheduleCalendarSpec]:
        minutes, hours, days, months, weekdays, *seconds = self._cron.expanded
        every_day = ScheduleCalendarSpec(
            second=_ranges(seconds[0] if seconds else [0], 0, 59),
            minute=_ranges(minutes, 0, 59),
            hour=_ranges(hours, 0, 23),
            month=_ranges(months, 1, 12),
        )
        if self._cron.nearest_weekday or days == weekdays == ["*"]:
            return [every_day]
        by_date = replace(every_day, day_of_month=_ranges(days, 1, 31))
        by_weekday = replace(every_day, day_of_week=_ranges(weekdays, 0, 6))
        return [each for each, on in ((by_date, days), (by_weekday, weekdays)) if on != ["*"]]

    def _clock_jumps(self, now: datetime) -> Iterator[ScheduleCalendarSpec]:
        """Temporal passes over a time of day that does not occur, which is due at the jump."""

        def offset(moment: datetime) -> timedelta:
            return moment.astimezone(self._zone).utcoffset() or timedelta()

        midnight = now.replace(hour=0, minute=0, second=0, microsecond=0)
        for day in (midnight + number * _DAY for number in range(_HORIZON_DAYS)):
            if offset(day + _DAY) > offset(day):
                jump = day
                while offset(jump) == offset(day):
                    jump += _QUARTER
                yield _once(jump.astimezone(self._zone))


def _ranges(values: Sequence[int | str], least: int, most: int) -> list[ScheduleRange]:
    """croniter leaves `*` and `l`, for the month's last day, as text."""
    numbers = [value for value in values if isinstance(value, int)]
    is_plain = len(numbers) == len(values)
    return [ScheduleRange(n) for n in numbers] if is_plain else [ScheduleRange(least, most)]


def _once(moment: datetime) -> ScheduleCalendarSpec:
    return ScheduleCalendarSpec(
        minute=[ScheduleRange(moment.minute)],
        hour=[ScheduleRange(moment.hour)],
        day_of_month=[ScheduleRange(moment.day)],
        month=[ScheduleRange(moment.month)],
        year=[ScheduleRange(moment.year)],
    )


def _unreadable(schedule: str, reason: str) -> InvalidError:
    return InvalidError(
        f"schedule: {schedule!r} is not minute, hour, day, month and weekday, with seconds as an "
        f"optional sixth field: {reason}"
    )
