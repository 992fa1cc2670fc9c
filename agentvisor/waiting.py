"""Asking a person, sleeping, and waiting for an event.

Each is a pause: the process exits, nothing runs meanwhile, and the node or function then starts
again from its first line. They are plain calls in async code too.
"""

import sys
from datetime import datetime, timedelta
from typing import Any, TypedDict, Unpack

from agentvisor.hosting import host as hosts
from agentvisor.hosting.terms import question_rules
from agentvisor.model.approvals.policy import Policy, when
from agentvisor.model.approvals.terms import Rules, check_event_name
from agentvisor.model.errors import InvalidError
from agentvisor.saves import asking
from agentvisor.saves import turn as turns

Duration = str | float | timedelta
"""Such as `"30s"`, `"4h"` or `"3d"`. A number is seconds."""


class Options(TypedDict, total=False):
    approvers: list[str]
    quorum: int
    deadline: Duration | datetime
    default: Any
    escalate: dict[Any, list[str]]
    self_approval: bool


def ask(question: Any, schema: Any = None, *, name: str = "", **options: Unpack[Options]) -> Any:
    """Pause until the question is answered, and return the answer.

    An option that is not given is taken from the agent's table in `agentvisor.toml`.

    Args:
        schema: A JSON Schema that the answer must fit, or a type to read it as.
        name: Outside a graph, it tells apart equal calls that are made at once.
        approvers: The people or groups who may answer.
        quorum: How many of them must give the same answer. One refusal is enough.
        deadline: How long they have from when the question is first asked, or until when.
        default: The answer once the deadline has passed.
        escalate: After each delay, those approvers are added and told.
        self_approval: Lets the requester and the thread's owner answer, if they are approvers.

    Raises:
        TimeoutError: The deadline has passed, and there is no default.
    """
    given = {k: v for k, v in options.items() if v is not None or k == "default"}
    if host := _host():
        return _pause(name, question, schema, question_rules(host, given))
    if given or "langgraph.pregel" not in sys.modules:
        raise _not_hosted("ask")
    from agentvisor.langgraph import patches

    return patches.pause(question, schema, None)  # which is LangGraph's own `interrupt()`


def sleep(until: Duration | datetime, *, name: str = "") -> None:
    """Pause for a while, counted from when this call is first reached, or until a time."""
    _wait("sleep", name, Rules(kind="sleep", policy=Policy(deadline=when("a sleep", until))))


def wait_for(event: str, timeout: Duration | datetime | None = None, *, name: str = "") -> Any:
    """Pause until an event of that name is sent to the thread, and return its body.

    Raises:
        TimeoutError: None came in time.
    """
    policy = None if timeout is None else Policy(deadline=when("timeout", timeout))
    return _wait(
        "wait_for", name, Rules(kind="event", event=check_event_name(event), policy=policy)
    )


def _wait(function: str, name: str, rules: Rules) -> Any:
    if _host() is None:
        raise _not_hosted(function)
    return _pause(name, rules.marker, None, rules)


def _pause(name: str, value: Any, schema: Any, rules: Rules) -> Any:
    if turns.current:
        return asking.pause(turns.current, name, value, schema, rules)
    from agentvisor.langgraph import patches

    if not patches.is_observed():
        raise InvalidError("an agent can pause in a node or a tool, and not as it is being built")
    return patches.pause(value, schema, rules)


def _host() -> hosts.Host | None:
    return hosts.current if hosts.current and hosts.current.attempt else None


def _not_hosted(function: str) -> InvalidError:
    return InvalidError(
        f"{function}() needs AgentVisor's timers and approvals, so it is for a hosted run: "
        "use `agentvisor dev`, or the crash_test fixture"
    )
