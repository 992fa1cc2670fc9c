"""Changes to a thread's summary that are not runs. Each is one update, and may be refused."""

from datetime import datetime, timedelta
from typing import Annotated, Literal

from pydantic import Field

from agentvisor.model.base import Frozen
from agentvisor.model.errors import ConflictError
from agentvisor.model.pointer import Proposal
from agentvisor.model.threads import ThreadSummary, ThreadTtl

LEASE = timedelta(minutes=20)
"""Longer than a scheduled function runs, so that a holder who is silent this long is gone."""


class Propose(Frozen):
    """The `publish` signal, for a caller who must know that it has been applied."""

    kind: Literal["propose"] = "propose"
    proposal: Proposal

    def apply(self, thread: ThreadSummary, busy: bool, now: datetime) -> ThreadSummary:
        return thread.published(self.proposal, busy, now)


class Claim(Frozen):
    """Take the thread off compaction's list for a while. If the claimant dies, it comes back."""

    kind: Literal["claim"] = "claim"

    def apply(self, thread: ThreadSummary, busy: bool, now: datetime) -> ThreadSummary:
        if thread.compact_at is None or thread.compact_at > now:
            raise ConflictError("the thread is not due for compaction")
        return thread.evolve(compact_at=now + LEASE)


class Archived(Frozen):
    """Tell readers of the thread's archive, before collection marks any of its originals."""

    kind: Literal["archived"] = "archived"

    def apply(self, thread: ThreadSummary, busy: bool, now: datetime) -> ThreadSummary:
        return thread.evolve(has_archive=True)


class Compacted(Frozen):
    kind: Literal["compacted"] = "compacted"
    position: int
    run_count: int
    sweep_at: datetime | None
    """When the first of its marked objects may be deleted."""

    def apply(self, thread: ThreadSummary, busy: bool, now: datetime) -> ThreadSummary:
        seen = (self.position, self.run_count) == (thread.pointer.position, thread.run_count)
        return thread.evolve(compact_at=self.sweep_at if seen else now)


class Condemn(Frozen):
    """Refuse new runs while expiry commits its tombstone, unless the thread has just woken."""

    kind: Literal["condemn"] = "condemn"
    idle_since: datetime

    def apply(self, thread: ThreadSummary, busy: bool, now: datetime) -> ThreadSummary:
        if busy or thread.updated_at != self.idle_since:
            raise ConflictError("the thread has woken")
        return thread.evolve(condemned_until=now + LEASE)


class Reprieve(Frozen):
    kind: Literal["reprieve"] = "reprieve"

    def apply(self, thread: ThreadSummary, busy: bool, now: datetime) -> ThreadSummary:
        return thread.evolve(condemned_until=None)


class Park(Frozen):
    """Have the workflow leave its summary in the bucket and close, unless the thread wakes."""

    kind: Literal["park"] = "park"
    idle_since: datetime

    def apply(self, thread: ThreadSummary, busy: bool, now: datetime) -> ThreadSummary:
        if busy or thread.updated_at != self.idle_since or not thread.may_be_parked:
            raise ConflictError("the thread has woken")
        return thread


class Trimmed(Frozen):
    """A `keep_latest` ttl has been applied, and is not due again until the thread moves."""

    kind: Literal["trimmed"] = "trimmed"
    position: int

    def apply(self, thread: ThreadSummary, busy: bool, now: datetime) -> ThreadSummary:
        return thread.evolve(trimmed_position=self.position)


class Revise(Frozen):
    """Adopt a new profile, unless another has replaced the one that it was made from."""

    kind: Literal["revise"] = "revise"
    replaces: str | None
    revision: str
    labels: tuple[str, ...]
    ttl: ThreadTtl | None = None

    def apply(self, thread: ThreadSummary, busy: bool, now: datetime) -> ThreadSummary:
        thread.check_not_condemned(now)
        if thread.revision not in (self.replaces, self.revision):
            raise ConflictError("the thread's metadata has changed since it was read")
        thread = thread.evolve(ttl=self.ttl, trimmed_position=None) if self.ttl else thread
        return thread.evolve(revision=self.revision, labels=self.labels, updated_at=now)


Change = Propose | Claim | Archived | Compacted | Condemn | Reprieve | Park | Trimmed | Revise


class Amendment(Frozen):
    generation: str
    change: Annotated[Change, Field(discriminator="kind")]
