"""Who may answer a question, how many of them must agree, and by when."""

import json
from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta
from difflib import get_close_matches
from typing import Any, Self

from agentvisor.model.access.users import User, plain_name
from agentvisor.model.base import Frozen, Moment
from agentvisor.model.display.jsonable import jsonable
from agentvisor.model.durations import parse_duration
from agentvisor.model.errors import InvalidError

MAX_APPROVERS = 100
_LONGEST = timedelta(days=100 * 365)
_PERSON, _GROUP = "person:", "group:"


class Escalation(Frozen):
    after: float
    approvers: tuple[str, ...]


class Policy(Frozen):
    approvers: tuple[str, ...] = ()
    quorum: int = 1
    deadline: float | Moment | None = None
    """Seconds from when the question was first asked, or a time."""
    default: tuple[Any, ...] = ()
    """Holds the default if there is one, since `null` is an answer too."""
    escalate: tuple[Escalation, ...] = ()
    self_approval: bool = False

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> Self:
        """From the options of `ask` or of an agent's table. Raises if they cannot be met."""
        for name in options.keys() - cls.model_fields.keys():
            near = get_close_matches(name, [*cls.model_fields, "guarded"], 1)
            hint = "".join(f" (did you mean {each}?)" for each in near)
            raise InvalidError(f"there is no option {name}{hint}")
        quorum, self_approval = options.get("quorum", 1), options.get("self_approval", False)
        if type(quorum) is not int or quorum < 1:
            raise InvalidError(f"quorum must be a whole number from 1, not {quorum!r}")
        if not isinstance(self_approval, bool):
            raise InvalidError(f"self_approval must be true or false, not {self_approval!r}")
        policy = cls(
            approvers=_names("approvers", options["approvers"]) if "approvers" in options else (),
            quorum=quorum,
            deadline=when("deadline", options["deadline"]) if "deadline" in options else None,
            default=(jsonable(options["default"]),) if "default" in options else (),
            escalate=_escalations(options.get("escalate", {})),
            self_approval=self_approval,
        )
        policy._check()
        return policy

    @property
    def everyone(self) -> tuple[str, ...]:
        return self.approvers_after(len(self.escalate))

    def approvers_after(self, escalations: int) -> tuple[str, ...]:
        added = (name for step in self.escalate[:escalations] for name in step.approvers)
        return tuple(dict.fromkeys([*self.approvers, *added]))

    def check_quorum(self, requester: User | None = None) -> None:
        """A group's size is unknown, so this can tell only where everyone is named in person."""
        names = self.everyone
        if not names or not all(map(is_person, names)):
            return
        is_barred = requester is not None and not self.self_approval
        people = {bare(n) for n in names} - (
            requester.aliases if requester and is_barred else set()
        )
        if self.quorum > len(people):
            besides = " besides the requester" if is_barred else ""
            raise InvalidError(
                f"a quorum of {self.quorum} cannot be met: approvers names {len(people)}{besides}"
            )

    def _check(self) -> None:
        if not self.approvers and (self.quorum > 1 or self.escalate):
            raise InvalidError(f"{'escalate' if self.escalate else 'quorum'} needs approvers")
        if self.default and self.deadline is None:
            raise InvalidError("default needs a deadline")
        if len(self.everyone) > MAX_APPROVERS:
            raise InvalidError(f"a question can name {MAX_APPROVERS} approvers: use a group")
        is_timed = self.escalate and isinstance(self.deadline, float)
        if is_timed and self.escalate[-1].after >= self.deadline:  # type: ignore[operator]
            raise InvalidError("escalate has a delay that is no shorter than the deadline")
        self.check_quorum()

    @property
    def signature(self) -> str:
        """Leaves out a deadline that is a time, which code computes afresh whenever it runs."""
        is_a_time = isinstance(self.deadline, datetime)
        fields = self.model_dump(exclude_defaults=True, exclude={"deadline"} if is_a_time else None)
        return json.dumps(fields, sort_keys=True)


def when(what: str, value: object) -> float | datetime:
    """A duration in seconds, or a time."""
    if not isinstance(value, datetime):
        return _seconds(what, value)
    if value.utcoffset() is None:
        raise InvalidError(f"{what} {value.isoformat()} has no time zone: give it a tzinfo")
    _seconds(what, value - datetime.now(value.tzinfo))
    return value


def is_person(name: str) -> bool:
    """Any other name may be a group's."""
    return name.startswith(_PERSON) or ("@" in name and not name.startswith(_GROUP))


def bare(name: str) -> str:
    """With no prefix."""
    return plain_name(name.removeprefix(_PERSON if name.startswith(_PERSON) else _GROUP))


def is_among(user: User, names: Iterable[str]) -> bool:
    groups = set(map(plain_name, user.memberships))
    return any(
        (not name.startswith(_GROUP) and bare(name) in user.aliases)
        or (not is_person(name) and bare(name) in groups)
        for name in names
    )


def _seconds(what: str, value: object) -> float:
    try:
        seconds = parse_duration(value)
    except ValueError as error:
        raise InvalidError(f"{what} cannot be {value!r:.100}: {error}") from None
    if seconds > _LONGEST.total_seconds():
        raise InvalidError(f"{what} cannot be more than 100 years away")
    return float(seconds)


def _names(what: str, value: object) -> tuple[str, ...]:
    if isinstance(value, set | frozenset) and all(isinstance(name, str) for name in value):
        value = sorted(value)
    is_list = isinstance(value, list | tuple) and value
    if not is_list or not all(isinstance(n, str) and bare(n.strip()) for n in is_list):
        raise InvalidError(f'{what} must be a list of names, such as ["risk"], not {value!r:.100}')
    return tuple(dict.fromkeys(name.strip() for name in is_list))


def _escalations(value: object) -> tuple[Escalation, ...]:
    if not isinstance(value, Mapping):
        raise InvalidError('escalate must map delays to approvers, such as {"1h": ["managers"]}')
    steps = (
        Escalation(after=_seconds("escalate's delay", delay), approvers=_names("escalate", names))
        for delay, names in value.items()
    )
    return tuple(sorted(steps, key=lambda step: step.after))
