"""Changing a thread's state between runs."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from agentvisor.model.errors import ConflictError
from agentvisor.model.pointer import Proposal
from agentvisor.storage.log.changes import Change, DropCheckpoints
from agentvisor.storage.log.view import View
from agentvisor.threads.agents import Agents
from agentvisor.threads.thread import Thread
from agentvisor.workflow.amendments import Propose


class Edit(NamedTuple):
    supersteps: list[list[dict[str, Any]]]
    namespace: str = ""
    checkpoint_id: str | None = None
    expected_head: str | None = None
    """The guest checks it, against the very log that it commits to."""


def check_idle(thread: Thread) -> None:
    """Fail early with a clear error. The real guard is the log, which refuses outside writers."""
    if run_id := thread.summary.active_run:
        raise ConflictError(f"thread {thread.id!r} is busy with run {run_id}")


def edit_state(thread: Thread, agents: Agents, edit: Edit) -> dict[str, Any]:
    """Apply updates through the agent's own reducers, and return the checkpoint that results."""
    check_idle(thread)
    checkpoint: dict[str, Any] = agents.query(thread, "edit", edit._asdict()).value
    _await_published(thread)
    return checkpoint


def preview_edit(thread: Thread, agents: Agents, edit: Edit) -> dict[str, Any]:
    """The state that the edit would leave."""
    check_idle(thread)
    return dict(agents.query(thread, "edit", edit._asdict() | {"is_preview": True}).value)


def keep_latest(thread: Thread) -> None:
    """Drop the history, and leave the state as it is."""
    commit_between_runs(
        thread, lambda view: [DropCheckpoints(old)] if (old := view.superseded()) else []
    )


def commit_between_runs(thread: Thread, draft: Callable[[View], Sequence[Change]]) -> None:
    check_idle(thread)
    log = thread.open_log()
    position, changes = log.read(lambda view: (view.snapshot.position, draft(view)))
    if changes:
        log.commit(changes, at=position)
        log.fold_if_due()
        thread.pointers.flush()
        _await_published(thread)


def _await_published(thread: Thread) -> None:
    """Wait for the workflow to publish the edit, so the caller's next search or answer sees it."""
    proposal = Proposal(pointer=thread.open_log().pointer)
    thread.services.workflows.amend(thread.generation, Propose(proposal=proposal))
