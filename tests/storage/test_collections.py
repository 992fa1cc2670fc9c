import uuid

import pytest

from agentvisor.crons.records import Timing
from agentvisor.model.errors import DamageError
from agentvisor.storage.collections import Collection
from tests.support.logs import MemoryStore


def test_a_damaged_document_is_named_and_hides_no_other(caplog):
    store, whole, damaged = MemoryStore(), str(uuid.uuid4()), str(uuid.uuid4())
    timings = Collection(store, Timing)
    timings.create(whole, Timing(schedule="@daily"))
    store.put(damaged, store.get(whole)[:-1])

    assert timings.find_all(timings.ids()) == [Timing(schedule="@daily")]
    assert damaged in caplog.text
    with pytest.raises(DamageError, match=damaged):
        timings.find(damaged)
