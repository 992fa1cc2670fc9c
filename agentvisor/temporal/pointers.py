"""A thread's pointer as a writer outside any attempt reaches it: by Describe and by signal."""

import logging
import threading
import time

from agentvisor.model.errors import AgentVisorError
from agentvisor.model.pointer import Pointer, Proposal
from agentvisor.storage.log.log import Log
from agentvisor.temporal.client import Workflows

PUBLISH_SECONDS = 5.0

logger = logging.getLogger(__name__)


class WorkflowPointers:
    """A new layout is signalled at once. Positions are rate-limited, since signals are billed."""

    def __init__(self, workflows: Workflows, thread_id: str) -> None:
        self._workflows = workflows
        self._thread_id = thread_id
        self.parked: Pointer | None = None
        """What to read while the thread has no workflow, in place of giving it one."""
        self._unsent: Proposal | None = None
        self._sent_at = time.monotonic()
        self._timer: threading.Timer | None = None
        self._lock = threading.RLock()
        self._sending = threading.Lock()

    def read(self) -> Pointer | None:
        summary = self._workflows.describe(self._thread_id)
        if not (summary or self.parked) and self._workflows.revive(self._thread_id):
            summary = self._workflows.describe(self._thread_id)
        return summary.pointer if summary else self.parked

    def publish(self, proposal: Proposal) -> None:
        with self._lock:
            self._unsent = self._unsent.then(proposal) if self._unsent else proposal
            if proposal.replaces is None and self._timer is None:
                delay = self._sent_at + PUBLISH_SECONDS - time.monotonic()
                self._timer = threading.Timer(max(delay, 0.1), self.flush)
                self._timer.daemon = True
                self._timer.start()
        if proposal.replaces is not None:
            self.flush()

    def flush(self) -> None:
        """Signal what is unsent. If that fails, it goes with the next proposal."""
        with self._sending:
            with self._lock:
                if self._timer:
                    self._timer.cancel()
                proposal, self._unsent, self._timer = self._unsent, None, None
                self._sent_at = time.monotonic()
            if proposal is None:
                return
            try:
                self._workflows.publish(self._thread_id, proposal)
            except AgentVisorError as error:
                logger.warning("a thread's pointer is stale for now: %s", error)
                with self._lock:
                    self._unsent = proposal.then(self._unsent) if self._unsent else proposal


class AttemptPointers:
    """Inside an attempt nothing is signalled: proposals ride on its heartbeats and its report."""

    def __init__(self, workflows: Workflows, thread_id: str) -> None:
        self.proposal: Proposal | None = None
        self._lock = threading.Lock()
        self._workflows = workflows
        self._thread_id = thread_id

    def read(self) -> Pointer | None:
        """The published pointer, as it will be if this attempt's proposal is accepted."""
        summary = self._workflows.describe(self._thread_id)
        if summary is None:
            return None
        return summary.pointer.accept(self.proposal) if self.proposal else summary.pointer

    def publish(self, proposal: Proposal) -> None:
        with self._lock:
            self.proposal = self.proposal.then(proposal) if self.proposal else proposal

    def proposal_at(self, log: Log) -> Proposal:
        """All that has been proposed, brought up to where `log` stands."""
        latest = Proposal(pointer=log.pointer)
        return self.proposal.then(latest) if self.proposal else latest


class UnpublishedPointers:
    """Holds a pointer until there is a workflow to take it."""

    def __init__(self, pointer: Pointer) -> None:
        self._pointer = pointer

    def read(self) -> Pointer:
        return self._pointer

    def publish(self, proposal: Proposal) -> None:
        self._pointer = self._pointer.accept(proposal)
