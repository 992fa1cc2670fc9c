"""A review: the thread's agenda is brought up to date, and the run that is due is started.

The workflow asks for one after any run that could have opened or closed something, after a nudge,
and when the last one said to. It runs no attempt meanwhile, and repeats a review that fails. So
each effect is made before the agenda says that it has been, and is the same when made again.
"""

import logging
from datetime import UTC, datetime, timedelta
from functools import partial

from agentvisor.approvals import notices
from agentvisor.approvals.timers import fire, next_moment
from agentvisor.model.approvals.agenda import Agenda, Item
from agentvisor.model.approvals.audit import Row
from agentvisor.model.approvals.terms import delivered_id
from agentvisor.model.attempts import Kind
from agentvisor.model.errors import AgentVisorError, DamageError, NotFoundError
from agentvisor.model.runs import RunRecord, RunRequest, RunStatus, StatusView
from agentvisor.model.threads import Outlook
from agentvisor.runs.questions.pending import Pending, agenda_of, read_pending_ahead
from agentvisor.runs.read import last_spec
from agentvisor.storage import keys
from agentvisor.storage.approvals import agendas
from agentvisor.storage.approvals.index import Entry, Index, audiences
from agentvisor.storage.approvals.trail import Trail
from agentvisor.storage.blobs import beside
from agentvisor.storage.run_documents import read_request
from agentvisor.temporal.services import Services
from agentvisor.threads.agents import Agents
from agentvisor.threads.status_view import Located
from agentvisor.threads.thread import Thread
from agentvisor.workflow.messages import Review

_SOONEST_RETRY, _LATEST_RETRY = timedelta(seconds=2), timedelta(hours=1)
_PAUSE = timedelta(seconds=1)
_REMEMBERED_APPROVERS = 200

logger = logging.getLogger(__name__)


def review(services: Services, message: Review) -> Outlook:
    thread = Thread.find(services, message.thread_id)
    if thread is None or thread.generation.generation != message.generation:
        return Outlook(position=0, edition="")
    return _Review(thread, message).run()


class _Review:
    def __init__(self, thread: Thread, message: Review) -> None:
        self._thread = thread
        self._record = message.record
        self._at = message.at
        self._agents = Agents(thread.services)
        self._trail = Trail(thread.services.store)
        self._index = Index(thread.services.store)
        self._request: RunRequest | None = None

    def run(self) -> Outlook:
        thread = self._thread
        try:
            self._request = self._ended_request()
            with beside(partial(self._trail.write, self._rows_of_run())):
                if pending := self._locate():
                    pending = pending.with_terms_fixed().change(self._followed)
                    agenda = pending.agenda
                else:
                    agenda = agendas.change(thread.store, thread.id, self._settled)
            agendas.flush(thread.store, self._trail, agenda)
        except (DamageError, NotFoundError) as error:  # to repeat it would hold the thread for ever
            logger.warning("thread %r was not reviewed: %s", thread.id, error)
            return self._postponed()
        return self._outlook(pending, fire(pending, self._agents)) if pending else self._postponed()

    def _ended_request(self) -> RunRequest | None:
        thread, record = self._thread, self._record
        if record is None:
            return None
        read_pending_ahead(thread)
        request = thread.document(keys.run_request(record.run_id), RunRequest)
        return request or read_request(thread.store, record.run_id)

    def _rows_of_run(self) -> list[Row]:
        """A run that made no attempt used nothing, even if its questions have since closed."""
        request, record = self._request, self._record
        if not (request and record):
            return []
        answered = {row.interrupt_id for row in request.rows} & request.spec.answers.keys()
        unused = [] if record.attempts else [self._unused(str(name), record) for name in answered]
        return [*request.rows, *unused]

    def _locate(self) -> Pending | None:
        """None if only a guest could tell, and none would."""
        thread, record = self._thread, self._record
        if record and record.status is RunStatus.SUCCESS and not record.rolled_back:
            position = thread.summary.settled_position
            if record.attempts[-1].kind is Kind.FINISHED and position is not None:
                return Pending(thread, Located(StatusView(), position), agenda_of(thread))
        try:
            return Pending.of(thread, self._agents)
        except AgentVisorError as error:
            logger.warning("the questions of thread %r cannot be read: %s", thread.id, error)
            return None

    def _followed(self, now: Pending) -> Agenda:
        """The agenda with the log's questions in it, once each has been announced."""
        if now.is_stale or not (now.agenda.items or now.items):
            return now.agenda
        before, agenda = now.agenda.items, self._settled(now.agenda)
        items = now._replace(agenda=agenda).items
        kept = {name for name, item in items.items() if _is_same(item, agenda.items.get(name))}
        closed = agenda.items.keys() - kept
        for name in closed:
            self._unlist(before[name])
        began = (each.started_at for each in (self._record.attempts if self._record else ()))
        by = self._request.caller if self._request else None
        agenda = agenda.withdrawing(closed, next(filter(None, began), self._at), by)
        if items.keys() - kept and (spec := last_spec(self._thread)):
            agenda = agenda.evolve(spec=spec.continued().evolve(is_background=spec.is_background))
        announced = [
            self._announced(item, before[n] if n in kept else None) for n, item in items.items()
        ]
        asked = (name for item in announced for name in item.approvers_by(self._at))
        approvers = tuple(dict.fromkeys([*agenda.approvers, *asked]))[-_REMEMBERED_APPROVERS:]
        return agenda.with_items(announced).evolve(
            position=now.located.position, approvers=approvers
        )

    def _settled(self, agenda: Agenda) -> Agenda:
        """Account for the answers of the run that has ended."""
        request, record = self._request, self._record
        if not (request and record and agenda.items) or record.number <= agenda.settled:
            return agenda
        # Only a person's run, or one that succeeds, frees what is held. So no timer loops.
        if not request.is_automatic or request.resends or record.status is RunStatus.SUCCESS:
            agenda = agenda.with_items(item.evolve(is_held=False) for item in agenda.items.values())
        for name, is_used in record.used(request.spec.answers).items():
            if name not in agenda.items or is_used is None:
                continue
            item = agenda.items[name]
            if is_used:
                self._unlist(item)
                taken = delivered_id(request.spec.answers[name])
                events = tuple(event for event in agenda.events if event.id != taken)
                agenda = agenda.without([name]).evolve(events=events)
            else:
                reopened = item.evolve(votes=(), is_held=request.is_automatic)
                rows = [self._unused(name, record)] if item.is_question else []
                agenda = agenda.with_items([reopened]).recording(rows)
        return agenda.evolve(settled=record.number)

    def _unused(self, question_id: str, record: RunRecord) -> Row:
        return Row.of(record.updated_at, None, "unused", self._thread.id, question_id)

    def _announced(self, item: Item, old: Item | None) -> Item:
        """Recorded, listed and notified, at every stage that it has reached."""
        thread, stages = self._thread, item.stages_by(self._at)
        owner, entry = thread.summary.owner, self._entry(item)
        listed = audiences(old, old.announced, owner) if old else set()
        wanted = audiences(item, stages, owner)
        with beside(partial(self._trail.write, item.rows_of_stages(thread.id, stages))):
            self._index.add(entry, wanted - listed)
        self._index.remove(entry, listed - wanted)
        notices.start(thread, item, stages, old)
        return item.evolve(announced=stages)

    def _unlist(self, item: Item) -> None:
        self._index.remove(
            self._entry(item), audiences(item, item.announced, self._thread.summary.owner)
        )

    def _entry(self, item: Item) -> Entry:
        return Entry.of(item, self._thread.id, self._thread.generation.generation)

    def _outlook(self, pending: Pending, has_fired: bool) -> Outlook:
        # A run's end brings the next review, if this one has started a run.
        items, due_at = (
            pending.agenda.items.values(),
            None if has_fired else next_moment(pending.agenda),
        )
        if (
            due_at and not self._thread.summary.active_run
        ):  # so that a refusal is not tried in a loop
            due_at = max(due_at, self._at + _PAUSE)
        return Outlook(
            position=pending.located.position,
            edition=self._thread.services.settings.approvals.edition,
            is_open=bool(items),
            is_kept=not all(item.is_plain or item.is_held for item in items),
            since=min((item.terms.asked_at for item in items if item.is_question), default=None),
            due_at=due_at,
        )

    def _postponed(self) -> Outlook:
        """With no edition, so that lists of questions read the thread for themselves."""
        summary, now = self._thread.summary, datetime.now(UTC)
        outlook = Outlook(position=summary.pointer.position, edition="")
        was = summary.outlook
        has_paused = (
            self._record and self._record.attempts and self._record.attempts[-1].kind is Kind.PAUSED
        )
        if not (has_paused or (was and was.is_kept)):
            return outlook
        wait = min(max(_SOONEST_RETRY, now - summary.updated_at), _LATEST_RETRY)
        return outlook.evolve(is_open=True, is_kept=True, due_at=now + wait)


def _is_same(item: Item, known: Item | None) -> bool:
    """After a rollback, a question can be asked anew under its old id."""
    return known is not None and known.terms.asked_at == item.terms.asked_at
