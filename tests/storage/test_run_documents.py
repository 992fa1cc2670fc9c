from datetime import UTC, datetime, timedelta
from itertools import permutations

from agentvisor.model.runs import RunRecord
from agentvisor.storage import documents, keys
from agentvisor.storage.run_documents import write_record
from tests.support.logs import MemoryStore


def test_a_record_that_is_written_late_replaces_no_later_one():
    first = RunRecord(run_id="r", number=1, status="running", updated_at=datetime.now(UTC))
    second = first.evolve(updated_at=first.updated_at + timedelta(seconds=1))
    ended = RunRecord(**dict(second) | {"status": "success"})
    for records in [
        *permutations([first, second]),
        *permutations([first, ended, ended.evolve(deleted=True)]),
    ]:
        store = MemoryStore()
        for record in records:
            write_record(store, record)
        stored = documents.require(store, keys.run_record("r"), RunRecord)
        assert stored == (second if len(records) == 2 else ended.evolve(deleted=True))
