"""A run's result. Large values go into the log, so that each costs only what has changed."""

from agentvisor.hosting.host import Host
from agentvisor.model.runs import StatusView
from agentvisor.storage import documents, keys
from agentvisor.storage.format.records import Blob, Checkpoint
from agentvisor.storage.log.changes import SaveCheckpoint
from agentvisor.storage.log.retain import RESULTS

_MAX_INLINE_BYTES = 8 * 1024


def write_result(host: Host, run_id: str, attempt: int, status_view: StatusView) -> None:
    values = documents.to_json(status_view.values)
    if len(values) > _MAX_INLINE_BYTES:
        values_id = f"{host.own_cursor.position:012d}"
        checkpoint = Checkpoint(RESULTS, values_id, None, "result", run=run_id)
        host.commit(SaveCheckpoint(checkpoint, {"values": Blob("json", values)}))
        status_view = status_view.evolve(values=None, values_id=values_id)
    documents.write(host.session.log.store, keys.run_result(run_id, attempt), status_view)
