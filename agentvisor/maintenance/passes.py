"""One pass of a job over many threads, which no single thread can stop."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import NamedTuple

from agentvisor.model.errors import AgentVisorError

THREADS_AT_ONCE = 4


class Effect(NamedTuple):
    """What a job did to one thread, or in a dry run would do."""

    freed_bytes: int = 0
    marked_bytes: int = 0
    """Unreachable, and to be freed by a pass after `gc_grace`."""
    written_bytes: int = 0

    def plus(self, other: "Effect") -> "Effect":
        return Effect(*map(sum, zip(self, other, strict=True)))


Job = Callable[[str], Effect | None]
"""Takes a thread's id. None means that the thread turned out to need nothing."""


class Visit(NamedTuple):
    thread_id: str
    effect: Effect | None = None
    error: Exception | None = None

    @property
    def problem(self) -> str:
        is_ours = isinstance(self.error, AgentVisorError)
        return str(self.error) if is_ours else repr(self.error)


@dataclass
class Tally:
    visited: int = 0
    changed: int = 0
    total: Effect = field(default_factory=Effect)
    failures: list[Visit] = field(default_factory=list)

    def add(self, visit: Visit) -> None:
        self.visited += 1
        if visit.error:
            self.failures.append(visit)
        elif visit.effect:
            self.changed += 1
            self.total = self.total.plus(visit.effect)


def visit_each(
    thread_ids: Sequence[str], job: Job, has_time: Callable[[], bool] = lambda: True
) -> Iterator[Visit]:
    """A few threads at a time. Those that there is no time to start on are left out."""

    def visit(thread_id: str) -> Visit | None:
        try:
            return Visit(thread_id, job(thread_id)) if has_time() else None
        except Exception as error:
            return Visit(thread_id, error=error)

    with ThreadPoolExecutor(THREADS_AT_ONCE, thread_name_prefix="agentvisor-pass") as pool:
        yield from filter(None, pool.map(visit, thread_ids))
