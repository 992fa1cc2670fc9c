"""Finding, creating, copying and deleting threads."""

import secrets
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from agentvisor.model.access.users import User
from agentvisor.model.approvals.agenda import Agenda
from agentvisor.model.clock import now
from agentvisor.model.errors import (
    AgentVisorError,
    ConflictError,
    DamageError,
    NotFoundError,
    TooLargeError,
)
from agentvisor.model.pointer import Layout, Pointer
from agentvisor.model.runs import RunOrder, RunSpec
from agentvisor.model.threads import (
    ThreadProfile,
    ThreadStatus,
    ThreadSummary,
    ThreadTtl,
    check_thread_id,
)
from agentvisor.storage import documents, keys
from agentvisor.storage.approvals import agendas
from agentvisor.storage.blobs import BlobInfo, BlobStore
from agentvisor.storage.log import fold
from agentvisor.storage.log.ending import end_log
from agentvisor.storage.log.log import Log
from agentvisor.storage.log.segment import LAYOUTS, SEGMENTS
from agentvisor.temporal.services import Services
from agentvisor.temporal.worker import erasure
from agentvisor.threads.labels import Labeller
from agentvisor.threads.thread import Thread
from agentvisor.workflow.amendments import Revise
from agentvisor.workflow.messages import Generation, Purge
from agentvisor.workflow.state import WorkflowState

MAX_METADATA_BYTES = 64 * 1024

Fill = Callable[[BlobStore, ThreadProfile, ThreadSummary], ThreadSummary]
"""Writes a new generation's objects, and returns the summary that its workflow starts with."""
FirstRun = Callable[[Thread], RunOrder]
"""Stores a run's request. The workflow starts with that run, which spares it an update."""


class ThreadExistsError(ConflictError):
    pass


class Threads:
    """`user` is who makes and deletes threads through it. It confines nobody."""

    def __init__(self, services: Services, user: User | None = None) -> None:
        self.services = services
        self.user = user
        self.labeller = Labeller(services.store)

    def find(self, thread_id: str) -> Thread | None:
        """None if the thread does not exist. Raises `DamageError` if only its workflow is gone."""
        check_thread_id(thread_id)
        if thread := Thread.find(self.services, thread_id):
            return thread
        if (orphan := self._undeleted_data(thread_id)) is None:
            return None
        self.services.workflows.revive(thread_id)
        # Look again, since the thread may have been created or deleted between the two reads.
        thread = Thread.find(self.services, thread_id)
        if thread is None and self._undeleted_data(thread_id) == orphan:
            raise DamageError(
                f"thread {thread_id!r} has data under {orphan} but no workflow in Temporal at "
                f"{self.services.temporal.address}. `agentvisor verify --rebuild` restores it"
            )
        return thread

    def peek(self, thread_id: str) -> Thread | None:
        """For reading it once. A thread that has left Temporal is not brought back for that."""
        asked_at, thread = now(), Thread.find(self.services, check_thread_id(thread_id))
        if thread is None and (copy := self.services.parked.find(thread_id)):
            thread = Thread(self.services, copy.thread, asked_at)
            thread.pointers.parked = copy.thread.pointer
        return thread or self.find(thread_id)

    def get(self, thread_id: str) -> Thread:
        if thread := self.find(thread_id):
            return thread
        raise NotFoundError(f"thread {thread_id!r} was not found")

    def create(
        self,
        thread_id: str,
        metadata: dict[str, Any] | None = None,
        *,
        ttl: ThreadTtl | None = None,
        first_run: FirstRun | None = None,
    ) -> Thread:
        profile = ThreadProfile(
            thread_id=thread_id,
            pending_writes=self.services.settings.temporal.pending_writes_enabled,
            ttl=ttl,
            metadata=_checked(metadata or {}),
        )
        return self._create(profile, first_run=first_run)

    def get_or_create(
        self,
        thread_id: str,
        metadata: dict[str, Any] | None = None,
        *,
        ttl: ThreadTtl | None = None,
    ) -> Thread:
        while True:
            with suppress(ThreadExistsError):
                return self.find(thread_id) or self.create(thread_id, metadata, ttl=ttl)

    def revise(self, thread: Thread, metadata: dict[str, Any], ttl: ThreadTtl | None) -> Thread:
        """Merge in `metadata`. The workflow puts simultaneous changes in order, so none is lost."""
        while True:
            replaces, revision = thread.summary.revision, secrets.token_hex(6)
            merged = _checked(thread.profile.metadata | metadata)
            profile = thread.profile.evolve(
                metadata=merged, ttl=ttl or thread.summary.ttl, revised_at=datetime.now(UTC)
            )
            labels = self.labeller.labels_of(profile)
            change = Revise(replaces=replaces, revision=revision, labels=labels, ttl=ttl)
            documents.write(thread.store, keys.profile(revision), profile)
            try:
                self.services.workflows.amend(thread.generation, change)
                break
            except (ConflictError, NotFoundError) as error:
                thread.store.delete([keys.profile(revision)])
                if isinstance(error, NotFoundError):
                    raise
                thread = thread.again()
        if replaces:
            thread.store.delete([keys.profile(replaces)])
        # Copy the latest revision to the fixed key, which is the only one that a rebuild can find.
        # Repeat until no later revision has overtaken the copy.
        while True:
            documents.write(thread.store, keys.PROFILE, profile)
            try:
                thread = thread.again()
            except NotFoundError:
                # The thread was deleted meanwhile. Remove the copy, or it would look like a thread
                # that had lost its workflow.
                if all(info.key == keys.PROFILE or not info.size for info in thread.store.list()):
                    thread.store.delete([keys.PROFILE])
                raise
            if thread.summary.revision == revision:
                return thread
            revision, profile = thread.summary.revision or "", thread.profile

    def copy(
        self, source: Thread, thread_id: str, metadata: dict[str, Any] | None = None
    ) -> Thread:
        """A new thread with all of the source's checkpoints and writes, sharing no object."""
        status, agenda = source.summary.status, agendas.read(source.store)
        return self.create_from(
            source.open_log(),
            source.profile.evolve(
                thread_id=thread_id, metadata=_checked(metadata or source.profile.metadata)
            ),
            source.summary.agent,
            ThreadStatus.INTERRUPTED if status is ThreadStatus.BUSY else status,
            source.summary.assistant_id,
            agenda.spec if agenda and agenda.items else None,
        )

    def take_in(
        self, log: Log, thread_id: str, agent: str | None, pinned: bool | None = None
    ) -> Thread:
        """A new thread from a log that was written elsewhere, and its own `pending_writes`."""
        by_default = self.services.settings.temporal.pending_writes_enabled
        profile = ThreadProfile(
            thread_id=thread_id,
            pending_writes=by_default if pinned is None else pinned,
            metadata={"graph_id": agent} if agent else {},
        )
        status = ThreadStatus.INTERRUPTED if log.pointer.unfinished else ThreadStatus.IDLE
        return self.create_from(log, profile, agent, status)

    def create_from(
        self,
        log: Log,
        profile: ThreadProfile,
        agent: str | None,
        status: ThreadStatus,
        assistant_id: str | None = None,
        carries_on_as: RunSpec | None = None,
    ) -> Thread:
        """A new thread that holds what `log` shows. It appears whole, or not at all."""

        def fill(store: BlobStore, profile: ThreadProfile, summary: ThreadSummary) -> ThreadSummary:
            snapshot = log.read(lambda view: fold.fold_all(view, store, copying=True))
            snapshot.attempt = None
            # Write the profile before the layout. A kill then leaves either no log, which is
            # cleaned up, or a whole thread that can be rebuilt.
            documents.write(store, keys.PROFILE, profile)
            layout = fold.store_layout(snapshot, store, Layout())
            if carries_on_as:
                agenda = Agenda(thread_id=profile.thread_id, spec=carries_on_as)
                documents.write(store, keys.AGENDA, agenda)
            pointer = snapshot.pointer(summary.pointer.evolve(layout=layout))
            return summary.evolve(
                pointer=pointer, status=status, agent=agent, assistant_id=assistant_id
            )

        generations = self.services.store.under(keys.thread_prefix(profile.thread_id))
        unfinished = _without_a_log(list(generations.list()))
        thread = self._create(profile, fill)
        generations.delete(unfinished)  # their writers have died, or lost the race
        return thread

    def delete(self, thread: Thread) -> None:
        """Fence every writer, remove the content, and leave the id free to be used afresh."""
        end_log(thread.open_log, thread.store, thread.summary.pointer.position)
        erasure.close_agenda(
            self.services, thread.generation, self.user.identity if self.user else None
        )
        self.finish_deleting(thread)

    def finish_deleting(self, thread: Thread) -> None:
        """Erase a thread whose log ends in a tombstone. Any caller that finds one may do so."""
        purge = Purge(**thread.generation.model_dump(), gc_grace=thread.summary.pointer.gc_grace)
        self.services.parked.remove(keys.generation_prefix(thread.id, purge.generation))
        self.services.workflows.start_purge(purge)
        erasure.erase(self.services, purge)
        if thread.summary.unended_runs:
            self.services.background.release(self.services.workflows.workflow_id(thread.id))

    def all_ids(self) -> list[str]:
        """The parked ones too. The list can lag."""
        parked = (summary.thread_id for summary in self.services.parked.oldest_first())
        return list(dict.fromkeys([*self.services.workflows.thread_ids(), *parked]))

    def first_summary(self, profile: ThreadProfile, generation: str) -> ThreadSummary:
        created_at = datetime.now(UTC)
        return ThreadSummary(
            thread_id=profile.thread_id,
            pointer=Pointer(
                generation=generation, gc_grace=self.services.settings.storage.gc_grace
            ),
            pending_writes=profile.pending_writes,
            owner=profile.owner,
            ttl=profile.ttl,
            labels=self.labeller.labels_of(profile),
            created_at=created_at,
            updated_at=created_at,
        )

    def _create(
        self, profile: ThreadProfile, fill: Fill | None = None, first_run: FirstRun | None = None
    ) -> Thread:
        thread_id, user = profile.thread_id, self.user
        if user and not (profile.owner or profile.creator):  # a copy stays its source's owner's
            profile = profile.evolve(owner=user.owner, creator=user.identity)
        if self.find(thread_id) is None:
            generation = keys.new_generation()
            store = self.services.store_of(Generation(thread_id=thread_id, generation=generation))
            asked_at, summary = now(), self.first_summary(profile, generation)
            # The workflow starts last. Until it does, nothing here is a thread.
            if fill:
                summary = fill(store, profile, summary)
            else:
                documents.write(store, keys.PROFILE, profile)
            state = WorkflowState.first(summary)
            if first_run:
                order = _ordered(first_run, Thread(self.services, summary, asked_at))
                state = state.submitted(order, summary.created_at)
            if self.services.workflows.start_as(state):
                return Thread(self.services, state.summary(), asked_at)
            # A rebuild may have found these objects, and started their workflow first.
            with suppress(NotFoundError):
                return Thread(self.services, summary, asked_at).again()
            store.delete([info.key for info in store.list()])
        raise ThreadExistsError(f"thread {thread_id!r} already exists")

    def _undeleted_data(self, thread_id: str) -> str | None:
        store = self.services.store.under(keys.thread_prefix(thread_id))
        generation = undeleted_generation(store.list())
        return generation and f"{store.url}{generation}/"


def _ordered(first_run: FirstRun, thread: Thread) -> RunOrder:
    try:
        return first_run(thread)
    except AgentVisorError:
        thread.store.delete([info.key for info in thread.store.list()])
        raise


def _checked(metadata: dict[str, Any]) -> dict[str, Any]:
    if (size := len(documents.to_json(metadata))) > MAX_METADATA_BYTES:
        raise TooLargeError(f"metadata can be {MAX_METADATA_BYTES:,} bytes, and this is {size:,}")
    return metadata


def undeleted_generation(objects: Iterable[BlobInfo]) -> str | None:
    """Of the objects under one thread's prefix, the latest generation that has to be kept."""
    with_data, deleted = set(), set()
    for info in objects:
        generation, _, key = info.key.partition("/")
        if key == keys.DELETED:
            deleted.add(generation)
        elif info.size and key.startswith((SEGMENTS, LAYOUTS, keys.PARKED)):
            with_data.add(generation)
    return max(with_data - deleted, default=None)


def _without_a_log(objects: list[BlobInfo]) -> list[str]:
    """The keys of generations that were never more than a profile and packs."""
    parts = [info.key.partition("/") for info in objects]
    real = {
        name for name, _, key in parts if key != keys.PROFILE and not key.startswith(fold.PACKS)
    }
    return ["".join(part) for part in parts if part[0] not in real]
