"""Running checks in order, past the ones that fail."""

from collections.abc import Callable, Iterable, Iterator
from typing import Literal, NamedTuple

from agentvisor.model.errors import AgentVisorError


class Advice(Exception):
    """The stack works, and could be set up better."""


class Check(NamedTuple):
    name: str
    run: Callable[[], str]
    """Says what it saw, or raises an `AgentVisorError`."""
    remedy: str
    needs: tuple[str, ...] = ()


class Finding(NamedTuple):
    name: str
    verdict: Literal["ok", "advice", "FAILED", "skipped"]
    detail: str
    remedy: str = ""


def run_checks(checks: Iterable[Check]) -> Iterator[Finding]:
    passed: set[str] = set()
    for check in checks:
        if lacking := [name for name in check.needs if name not in passed]:
            yield Finding(check.name, "skipped", f"needs {' and '.join(lacking)}")
            continue
        try:
            detail = check.run()
        except AgentVisorError as error:
            yield Finding(check.name, "FAILED", str(error), check.remedy)
        except Advice as advice:
            passed.add(check.name)
            yield Finding(check.name, "advice", str(advice), check.remedy)
        else:
            passed.add(check.name)
            yield Finding(check.name, "ok", detail)
