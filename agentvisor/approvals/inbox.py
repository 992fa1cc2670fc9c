"""The open questions that a caller may answer, oldest first, at a cost that follows the page.

Leads come from the index, which lists each question under its audiences. Temporal's own index gives
the rest: threads that no review has listed yet, and those that a filter picks. A lead is only a
hint, and the thread that it names decides.
"""

import heapq
import logging
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import islice
from typing import NamedTuple

from cachetools import TTLCache, cached

from agentvisor.model.approvals.agenda import Item
from agentvisor.model.errors import DamageError, InvalidError
from agentvisor.model.runs import StatusView
from agentvisor.model.threads import ThreadProfile, ThreadStatus, ThreadSummary
from agentvisor.runs.caller import RunCaller
from agentvisor.runs.questions.pending import Pending, agenda_of, is_barred
from agentvisor.storage import documents, keys
from agentvisor.storage.approvals import index
from agentvisor.storage.approvals.index import Entry, Index, place_at
from agentvisor.temporal.services import Services
from agentvisor.threads.agents import Agents
from agentvisor.threads.search import MAX_SORTED, for_each
from agentvisor.threads.status_view import Located
from agentvisor.threads.thread import Thread
from agentvisor.workflow import attributes

_MAX_LEADS = 2000
"""A page is cut short after this many, so that a request ends in time."""
_MAX_NUDGES = 20
_SHARED_SECONDS = 1
_PAUSED = f"{attributes.STATUS.name} = '{ThreadStatus.INTERRUPTED}'"
_BUSY = f"{attributes.STATUS.name} = '{ThreadStatus.BUSY}'"

logger = logging.getLogger(__name__)


class Listed(NamedTuple):
    place: str
    """Where it sorts. The next page starts after one."""
    thread: Thread
    item: Item

    @property
    def is_held(self) -> bool:
        """It cannot be answered just now, and may be again."""
        return self.thread.summary.status is ThreadStatus.BUSY or bool(self.item.deciding_votes)


class _Lead(NamedTuple):
    place: str
    thread_id: str | None = None
    entry: Entry | None = None


@dataclass(frozen=True)
class Inbox:
    services: Services
    call: RunCaller
    sees: Callable[[Thread], bool]
    """Whether the caller may act on the thread, and so answer a question that names nobody."""
    owner: str | None = None
    """Confines the threads that they see."""
    among: str | None = None
    """A clause that does so too, where the project's `auth` gives one."""
    wants: Callable[[Thread], bool] = lambda _: True
    with_held: bool = False

    def page(self, limit: int, after: str = "") -> tuple[list[Listed], str | None]:
        """And where the next starts, if there may be one."""
        direct = _paused_where(self.services, self._direct_clause())
        nudge_unlisted(self.services, direct[:_MAX_NUDGES])
        others = {keys.thread_prefix(each.thread_id) for each in direct}
        indexed = (
            _Lead(str(e), entry=e) for e in self._entries(after) if e.thread_prefix not in others
        )
        return self._page(
            heapq.merge(_leads(direct, after), indexed, key=lambda lead: lead.place), limit, after
        )

    def page_where(
        self, clause: str | None, limit: int, after: str = ""
    ) -> tuple[list[Listed], str | None]:
        found = self.services.workflows.summaries(
            " AND ".join(filter(None, [_PAUSED, clause])), MAX_SORTED
        )
        return self._page(iter(_leads(found, after)), limit, after)

    def page_of(
        self, thread_id: str, limit: int, after: str = ""
    ) -> tuple[list[Listed], str | None]:
        return self._page(iter([_Lead("", thread_id)]), limit, after)

    def _page(
        self, leads: Iterator[_Lead], limit: int, after: str
    ) -> tuple[list[Listed], str | None]:
        found: list[Listed] = []
        read, upcoming = 0, next(leads, None)
        # A thread's lead sorts before its questions, which may sort after the next lead.
        while upcoming and (len(found) < limit or upcoming.place < found[limit - 1].place):
            if read >= _MAX_LEADS and upcoming.place > after:
                return [each for each in found if each.place < upcoming.place][
                    :limit
                ], upcoming.place[:-1]
            batch = [upcoming, *islice(leads, max(limit - len(found), read, 1) - 1)]
            rows = (
                row for rows in for_each(self._follow, batch) for row in rows if row.place > after
            )
            found = sorted([*found, *rows], key=lambda row: row.place)
            read, upcoming = read + len(batch), next(leads, None)
        return found[:limit], found[limit - 1].place if upcoming or len(found) > limit else None

    def _direct_clause(self) -> str:
        clause = unlisted_clause(self.services)
        status = f"({_PAUSED} OR {_BUSY})" if self.with_held else _PAUSED
        return f"({clause}) OR ({status} AND {self.among})" if self.among else clause

    def _entries(self, after: str) -> Iterator[Entry]:
        audiences = self._audiences()
        while entries := Index(self.services.store).after(after, audiences):
            yield from entries
            if len(entries) < index.WINDOW:
                return
            after = str(entries[-1])

    def _audiences(self) -> set[str]:
        user = self.call.user
        if user is None:
            return {index.OPEN, index.RESERVED}
        if self.among or self.call.lacks_scope:
            return index.of_user(user)
        return {index.of_owner(self.owner) if self.owner else index.OPEN, *index.of_user(user)}

    def _follow(self, lead: _Lead) -> list[Listed]:
        try:
            thread = self._thread_of(lead)
            if thread is None or not self.wants(thread):
                return []
            items = [item for item in self._items_of(thread) if self._may_answer(thread, item)]
        except (DamageError, InvalidError) as error:  # one thread must not hide the others
            logger.warning("a thread's questions cannot be listed: %s", error)
            return []
        entries = [
            (Entry.of(item, thread.id, thread.generation.generation), item) for item in items
        ]
        if lead.entry:
            return [
                Listed(lead.place, thread, item) for entry, item in entries if entry == lead.entry
            ]
        return [Listed(f"{lead.place}-{entry}", thread, item) for entry, item in entries]

    def _thread_of(self, lead: _Lead) -> Thread | None:
        if lead.entry is None:
            return Thread.find(self.services, str(lead.thread_id))
        store = self.services.store.under(lead.entry.prefix)
        if profile := documents.read(store, keys.PROFILE, ThreadProfile):
            return Thread.find(self.services, profile.thread_id)
        Index(self.services.store).remove(lead.entry, self._audiences())  # it outlived its thread
        return None

    def _items_of(self, thread: Thread) -> list[Item]:
        is_busy = thread.summary.status is ThreadStatus.BUSY
        if is_busy and not self.with_held:
            return []
        thread.fetch(keys.AGENDA, keys.profile(thread.summary.revision))
        if not (is_busy or thread.summary.listed_under):
            return list(Pending.of(thread, Agents(self.services)).items.values())
        agenda = agenda_of(thread)
        view = StatusView(questions=[item.question for item in agenda.items.values()])
        return list(Pending(thread, Located(view, agenda.position), agenda).items.values())

    def _may_answer(self, thread: Thread, item: Item) -> bool:
        now, user = datetime.now(UTC), self.call.user
        if not item.is_question or item.is_overdue(now):
            return False
        if item.deciding_votes and not self.with_held:
            return False
        if user is None:  # whoever operates the stack is shown them all
            return True
        if not item.policy.approvers:
            return not self.call.lacks_scope and self.sees(thread)
        return item.names(user, now) and not (item.vote_of(user) or is_barred(thread, item, user))


@cached(
    TTLCache(64, _SHARED_SECONDS),
    key=lambda services, clause: (services.store.url, clause),
    lock=threading.Lock(),
)
def _paused_where(services: Services, clause: str) -> list[ThreadSummary]:
    """Open inboxes share a listing, since Temporal allows a namespace few of them a second."""
    return services.workflows.summaries(clause, MAX_SORTED)


def unlisted_clause(services: Services) -> str:
    label = attributes.listed_label(services.settings.approvals.edition)
    return f"{_PAUSED} AND {attributes.LABELS.name} != '{label}'"


def nudge_unlisted(services: Services, summaries: list[ThreadSummary]) -> None:
    """A thread that paused under an earlier release, or other settings, is listed by a review."""
    edition = services.settings.approvals.edition
    paused = (each for each in summaries if each.status is ThreadStatus.INTERRUPTED)
    # One whose review has failed has an empty edition, and would only fail again.
    ids = [each.thread_id for each in paused if each.listed_under not in (edition, "")]
    for_each(services.workflows.nudge, ids)


def _leads(summaries: list[ThreadSummary], after: str) -> list[_Lead]:
    def place(summary: ThreadSummary) -> str:
        since = summary.outlook.since if summary.outlook and summary.listed_under else None
        return place_at(since or summary.updated_at)

    leads = {each.thread_id: _Lead(place(each), each.thread_id) for each in summaries}
    return sorted(lead for lead in leads.values() if lead.place >= after[: len(lead.place)])
