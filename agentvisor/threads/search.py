"""Finding threads. Temporal's index gives candidates, and each is then read as it is now.

Everything goes through the `Threads` that is given, so an owner's directory finds only their own.
"""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any, Literal, NamedTuple, TypeVar

from agentvisor.model.access.filters import MetadataFilter
from agentvisor.model.errors import DamageError, InvalidError, NotFoundError
from agentvisor.model.threads import ThreadStatus, ThreadSummary, assistant_id, check_thread_id
from agentvisor.threads.agents import Agents
from agentvisor.threads.directory import Threads
from agentvisor.threads.labels import Labeller, facts
from agentvisor.threads.status_view import status_view_to_show, values_of
from agentvisor.threads.thread import Thread
from agentvisor.workflow import attributes

T = TypeVar("T")
R = TypeVar("R")

SortField = Literal["thread_id", "status", "created_at", "updated_at"]

MAX_SORTED = 10_000
MAX_SCANNED = 1_000
_SAMPLE = 250
_AT_ONCE = 16
_ROUNDING = timedelta(milliseconds=1)


@dataclass(frozen=True)
class Filter:
    status: ThreadStatus | None = None
    metadata: dict[str, Any] = field(default_factory=dict)
    ids: Sequence[str] | None = None
    assistant_id: str | None = None
    """The id that runs show, where `metadata` names a default assistant by its other id."""
    values: dict[str, Any] = field(default_factory=dict)
    allowed: MetadataFilter = field(default_factory=MetadataFilter)
    """What the caller may see."""

    def admits(self, thread: Thread) -> bool:
        """A damaged thread is judged by its summary alone, so that the search can report it."""
        if self.status not in (None, thread.summary.status):
            return False
        is_allowed = not self.allowed
        try:
            is_allowed = is_allowed or self.allowed.admits(metadata_of(thread))
            return is_allowed and self._has_metadata(thread) and self._has_values(thread)
        except DamageError:
            if not is_allowed:
                return False
            ran = agent_metadata(thread.summary)
            given = {k: v for k, v in self.metadata.items() if ran.get(k) != v}
            return set(Labeller(thread.services.store).labels(given)) <= set(thread.summary.labels)

    def _has_metadata(self, thread: Thread) -> bool:
        profile, ran = thread.profile, agent_metadata(thread.summary)
        if ran and ran["assistant_id"] == self.assistant_id:
            ran["assistant_id"] = self.metadata["assistant_id"]
        given = {k: v for k, v in profile.metadata.items() if k not in ran}
        return facts(self.metadata) <= facts(given) | facts(ran)

    def _has_values(self, thread: Thread) -> bool:
        if not self.values:
            return True
        status_view = status_view_to_show(thread, Agents(thread.services))
        return _contains(values_of(thread, status_view), self.values)


class Order(NamedTuple):
    by: SortField = "created_at"
    descending: bool = True

    def sort(self, found: Sequence[ThreadSummary]) -> list[ThreadSummary]:
        return sorted(
            found, key=lambda s: (getattr(s, self.by), s.thread_id), reverse=self.descending
        )

    def up_to(self, last: ThreadSummary) -> str | None:
        """A clause that holds for `last` and for all that sort before it."""
        sign, slack = (">=", -_ROUNDING) if self.descending else ("<=", _ROUNDING)
        if self.by == "created_at":
            edge = attributes.milliseconds(last.created_at + slack)
            return f"{attributes.CREATED_AT.name} {sign} {edge}"
        if self.by == "updated_at":
            return f"{attributes.UPDATED_AT.name} {sign} '{(last.updated_at + slack).isoformat()}'"
        return None


class SearchPage(NamedTuple):
    threads: list[Thread]
    total: int


def agent_metadata(summary: ThreadSummary) -> dict[str, Any]:
    """What a run adds to its thread's metadata."""
    if (agent := summary.agent) is None:
        return {}
    return {"graph_id": agent, "assistant_id": summary.assistant_id or assistant_id(agent)}


def metadata_of(thread: Thread) -> dict[str, Any]:
    return thread.profile.metadata | agent_metadata(thread.summary)


def count(threads: Threads, wanted: Filter) -> int:
    if (ids := _to_scan(threads, wanted)) is not None:
        return len(_read(threads, ids, wanted))
    return threads.services.workflows.count(where_clause(threads, wanted))


def search(
    threads: Threads, wanted: Filter, order: Order, limit: int, offset: int = 0
) -> SearchPage:
    if (ids := _to_scan(threads, wanted)) is not None:
        found = {thread.id: thread for thread in _read(threads, ids, wanted)}
        page = order.sort([thread.summary for thread in found.values()])[offset : offset + limit]
        return SearchPage([found[summary.thread_id] for summary in page], len(found))
    first, total = _first(threads, where_clause(threads, wanted), order, offset + limit)
    return SearchPage(
        _read(threads, [summary.thread_id for summary in first[offset:]], wanted), total
    )


def find_all(threads: Threads, wanted: Filter) -> list[Thread]:
    """Every candidate that the index gives, in no order."""
    return _read(
        threads, threads.services.workflows.thread_ids(where_clause(threads, wanted)), wanted
    )


def for_each(read: Callable[[T], R | None], items: Sequence[T]) -> list[R]:
    """Read several threads at once, leaving out any that is deleted meanwhile."""

    def unless_deleted(item: T) -> R | None:
        try:
            return read(item)
        except NotFoundError:
            return None

    with ThreadPoolExecutor(_AT_ONCE, thread_name_prefix="agentvisor-search") as pool:
        return [found for found in pool.map(unless_deleted, items) if found is not None]


def _to_scan(threads: Threads, wanted: Filter) -> Sequence[str] | None:
    """The threads that must all be read, or None if the index can decide. It holds no values."""
    is_indexed = not wanted.values and wanted.allowed.fold(lambda each: each.is_flat, all, all)
    if wanted.ids is not None or is_indexed:
        return wanted.ids
    ids = threads.services.workflows.thread_ids(where_clause(threads, wanted), MAX_SCANNED + 1)
    if len(ids) > MAX_SCANNED:
        raise InvalidError(
            f"a search by values, or under a nested auth filter, reads each thread and can read "
            f"{MAX_SCANNED:,}: narrow it by metadata, status or ids"
        )
    return ids


def _contains(whole: Any, part: Any) -> bool:
    if isinstance(part, dict):
        return isinstance(whole, dict) and all(
            name in whole and _contains(whole[name], item) for name, item in part.items()
        )
    if isinstance(part, list):
        return isinstance(whole, list) and all(
            any(_contains(held, item) for held in whole) for item in part
        )
    return isinstance(whole, bool) == isinstance(part, bool) and bool(whole == part)


def _read(threads: Threads, ids: Sequence[str], wanted: Filter) -> list[Thread]:
    def read(thread_id: str) -> Thread | None:
        thread = Thread.find(threads.services, check_thread_id(thread_id))
        if thread is None and wanted.ids and threads.services.workflows.revive(thread_id):
            thread = Thread.find(threads.services, thread_id)
        return thread if thread and wanted.admits(thread) else None

    return for_each(read, list(dict.fromkeys(ids)))


def _first(
    threads: Threads, where: str | None, order: Order, needed: int
) -> tuple[list[ThreadSummary], int]:
    """The first threads in `order`, and how many match. Temporal cannot sort, so we do.

    Whatever beats the best of a sample lies beyond a time that the sample gives. Temporal lists
    the newest first, so for the usual order one sample leaves little more than the page.
    """
    workflows = threads.services.workflows
    sample = workflows.summaries(where, needed + _SAMPLE)
    if len(sample) < needed + _SAMPLE:
        return order.sort(_distinct(sample))[:needed], len(_distinct(sample))
    total = to_sort = workflows.count(where)
    if bound := order.up_to(order.sort(_distinct(sample))[:needed][-1]):
        where = f"{where} AND {bound}" if where else bound
        to_sort = workflows.count(where)
    if to_sort > MAX_SORTED:
        raise InvalidError(
            f"this order needs more than {MAX_SORTED:,} threads to be sorted: narrow the search, "
            "or ask for the newest first"
        )
    return order.sort(_distinct(workflows.summaries(where)))[:needed], total


def _distinct(found: Sequence[ThreadSummary]) -> list[ThreadSummary]:
    """A workflow is listed twice for a moment as it continues as new."""
    return list({summary.thread_id: summary for summary in reversed(found)}.values())


def where_clause(threads: Threads, wanted: Filter) -> str | None:
    """Only hashes and our own constants go into a query, so nothing needs escaping."""

    def has(label: str) -> str:
        return f"{attributes.LABELS.name} = '{label}'"

    def holds(name: str, value: Any) -> str:
        given = " AND ".join(map(has, threads.labeller.labels({name: value})))
        if name == "graph_id":
            by_default = has(attributes.agent_label(assistant_id(str(value))))
            ran = f"{by_default} OR {has(attributes.graph_label(str(value)))}"
        elif name == "assistant_id":
            is_asked = value == wanted.metadata.get(name)
            ran = has(attributes.agent_label((is_asked and wanted.assistant_id) or str(value)))
        else:
            return given
        # A run overrides these two.
        return f"({ran} OR ({has(attributes.agent_label(None))} AND {given}))"

    def holds_all(metadata: dict[str, Any]) -> str:
        facts(metadata)  # raises if the filter is too large for a query
        return _every(holds(name, value) for name, value in metadata.items())

    status = f"{attributes.STATUS.name} = '{wanted.status.value}'" if wanted.status else ""
    allowed = wanted.allowed.fold(lambda each: holds_all(each.example), _every, _some)
    return _every([status, holds_all(wanted.metadata), allowed]) or None


def _every(clauses: Iterable[str]) -> str:
    """An empty clause is true."""
    return " AND ".join(filter(None, clauses))


def _some(clauses: Iterable[str]) -> str:
    branches = list(clauses)
    return f"(({') OR ('.join(branches)}))" if all(branches) else ""
