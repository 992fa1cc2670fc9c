"""The activities of a firing. Its thread and run are named after it, so a repeat starts nothing."""

import logging
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from temporalio import activity

from agentvisor.assistants.directory import Assistants
from agentvisor.assistants.inheritance import inheriting
from agentvisor.assistants.records import Assistant
from agentvisor.crons.directory import Crons
from agentvisor.crons.records import Cron, LastRun
from agentvisor.crons.timetable import Timetable
from agentvisor.model.errors import ConflictError, ForbiddenError, InvalidError, NotFoundError
from agentvisor.runs.caller import RunCaller
from agentvisor.runs.read import Run, find_run
from agentvisor.runs.start import digest, start_run
from agentvisor.runs.stateless import disposable_ttl
from agentvisor.temporal.services import Services
from agentvisor.threads.agents import Agents
from agentvisor.threads.directory import Threads
from agentvisor.threads.owners import threads_of
from agentvisor.threads.thread import Thread
from agentvisor.workflow.cron import Disposable, Firing

logger = logging.getLogger(__name__)


class CronActivities:
    def __init__(self, services: Services) -> None:
        self._services = services

    def all(self) -> list[Callable[..., Any]]:
        return [self.fire, self.dispose]

    @activity.defn(name="fire", no_thread_cancel_exception=True)
    def fire(self, firing: Firing) -> Disposable | None:
        crons = Crons(self._services)
        cron = crons.find(firing.cron_id)
        if cron is None or not _is_due(cron, firing.due_at):
            crons.sync(firing.cron_id)  # whoever changed the cron may have died half way
            return None
        if Timetable(cron.timing).is_overtaken(firing.due_at, datetime.now(UTC)):
            _report_skipped(firing, "it is late, and a later one is due")
            return None
        try:
            run = self._start(crons, cron, firing.due_at)
        except (ConflictError, ForbiddenError, InvalidError, NotFoundError) as refusal:
            _report_skipped(firing, str(refusal))
            crons.record(cron.id, LastRun(due_at=firing.due_at, skipped=str(refusal)))
            return None
        crons.record(cron.id, LastRun(due_at=firing.due_at, thread_id=run.thread.id, run_id=run.id))
        # A webhook is read from the thread. And an earlier attempt may still be under way, which
        # would make the thread anew and run again. In both cases the thread waits for its ttl.
        is_needed = cron.spec.webhook or activity.info().attempt > 1
        if cron.on_run_completed != "delete" or is_needed:
            return None
        return Disposable(**run.thread.generation.model_dump(), run_id=run.id)

    @activity.defn(name="dispose", no_thread_cancel_exception=True)
    def dispose(self, disposable: Disposable) -> bool:
        """False while the run is under way."""
        thread = Thread.find(self._services, disposable.thread_id)
        if thread is None or thread.generation.generation != disposable.generation:
            return True
        with suppress(NotFoundError):
            if (run := find_run(thread, disposable.run_id)) and not run.status.has_ended:
                return False
            # Else someone has taken the thread up, or it waits for approvers, a timer or an event.
            if not (thread.summary.active_run or thread.summary.is_kept):
                if run:
                    self._record_ending(run)
                Threads(self._services).delete(thread)
        return True

    def _record_ending(self, run: Run) -> None:
        crons = Crons(self._services)
        cron = crons.find(run.request.spec.metadata["cron_id"])
        if cron and cron.last_run and cron.last_run.thread_id == run.thread.id:
            crons.record(cron.id, LastRun(due_at=cron.last_run.due_at, status=run.status))

    def _start(self, crons: Crons, cron: Cron, due_at: datetime) -> Run:
        agents = Agents(self._services)
        assistants = Assistants(self._services.store, agents)
        key = f"cron/{cron.id}/{int(due_at.timestamp())}"
        try:
            assistant = _assistant_of(cron, assistants)
            thread = self._thread_for(cron, key)
        except NotFoundError:  # it was deleted as the cron was being made
            crons.delete(cron)
            raise
        spec = inheriting(cron.run_spec, assistants, assistant, thread)
        call = RunCaller(
            cron.user.identity if cron.user else None, key, cron.lacks_scope, cron.user
        )
        return start_run(thread, agents, spec, call, intent=key)

    def _thread_for(self, cron: Cron, key: str) -> Thread:
        services = self._services
        threads = threads_of(services, cron.user)
        if cron.thread_id is None:
            is_kept = cron.on_run_completed == "keep"
            ttl = None if is_kept else disposable_ttl(services.settings, cron.spec)
            marks = cron.run_spec.metadata
            thread = threads.get_or_create(digest(key), marks, ttl=ttl)
            # The id can be foreseen, and a project's auth gives a thread to whom its marks name.
            # A later attempt may find its own thread, made before an edit of the cron.
            if activity.info().attempt == 1 and thread.metadata | marks != thread.metadata:
                raise ConflictError(f"someone else has made its thread {thread.id!r}")
            return thread
        thread = threads.get(cron.thread_id)
        if thread.generation.generation != cron.generation:
            raise NotFoundError(f"thread {cron.thread_id!r} was deleted")
        return thread


def _is_due(cron: Cron, due_at: datetime) -> bool:
    return cron.timing.enabled and Timetable(cron.timing).includes(due_at)


def _assistant_of(cron: Cron, assistants: Assistants) -> Assistant:
    default = assistants.default_of(cron.spec.agent)
    return default if default.id == cron.assistant_id else assistants.get(cron.assistant_id)


def _report_skipped(firing: Firing, reason: str) -> None:
    logger.warning("cron %s started no run for %s: %s", firing.cron_id, firing.due_at, reason)
