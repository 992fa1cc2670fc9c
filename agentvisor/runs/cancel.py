"""Cancelling a run, and deleting one that has ended."""

from agentvisor.hosting.stops import ask_to_stop
from agentvisor.model.errors import ConflictError
from agentvisor.model.phases import Phase
from agentvisor.model.runs import CancelAction
from agentvisor.runs.archiving import archive_runs, is_kept
from agentvisor.runs.read import Run
from agentvisor.runs.watching import wait_for_run
from agentvisor.storage import documents, keys
from agentvisor.storage.approvals.trail import Trail
from agentvisor.workflow.state import Cancellation

_RECORDING_SECONDS = 5.0


def cancel_run(run: Run, *, rollback: bool = False) -> None:
    action: CancelAction = "rollback" if rollback else "interrupt"
    cancellation = Cancellation(run_id=run.id, action=action)
    workflows = run.thread.services.workflows
    workflows.update(run.thread.id, "cancel", cancellation, f"cancel-{run.id}-{action}")
    ask_to_stop(run.thread.store, run.id)


def delete_run(run: Run) -> None:
    """Its checkpoints stay, since they are the thread's. So does its record, marked as deleted."""
    if run.status.has_ended:
        run = wait_for_run(run, _RECORDING_SECONDS)
    if run.record is None or run.phase is not Phase.ENDED:
        raise ConflictError(f"run {run.id} has not ended: cancel it, and wait, before deleting it")
    thread, store, record = run.thread, run.thread.store.loose, run.record.evolve(deleted=True)
    Trail(thread.services.store).write(run.request.rows)  # in case nobody has lived to
    record_key = keys.run_record(run.id)
    if loose := {info.key for info in store.list(keys.run_prefix(run.id))}:
        documents.write(store, record_key, record)
        store.delete([key for key in loose - {record_key} if not is_kept(thread, record, key)])
    # Even if the run is not archived: this refuses a compaction that has already read it.
    archive_runs(thread, deleted=record)
