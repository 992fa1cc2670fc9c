"""What a test can do to an agent that waits, besides giving it a plain answer."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Any, NamedTuple


class Vote(NamedTuple):
    """A named person's answer to the first open question."""

    answer: Any
    by: str
    groups: Sequence[str] = ()


class Skip(NamedTuple):
    """That much time passes for sleeps, timeouts and deadlines, but not for the agent's clock."""

    duration: str | float | timedelta


class Event(NamedTuple):
    name: str
    body: Any = None
