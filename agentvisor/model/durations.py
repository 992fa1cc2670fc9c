"""Lengths of time, as people write them."""

import re
from datetime import timedelta

_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_DURATION = re.compile(r"\s*(\d+(?:\.\d+)?)\s*(ms|s|m|h|d)?\s*")


def parse_duration(value: object) -> float:
    """Seconds, from `30s`, `10m`, `7d`, a bare number or a `timedelta`."""
    if isinstance(value, timedelta):
        return max(value.total_seconds(), 0)  # the time until a moment that has just passed
    match = _DURATION.fullmatch(str(value))
    if match is None:
        raise ValueError("expected a duration such as 30s, 10m, 2h or 7d")
    return float(match[1]) * _UNITS[match[2] or "s"]
