"""A namespace as format version 1 stored it, which every later release must open."""

import json
from pathlib import Path

import pytest

from agentvisor.store import vectors
from agentvisor.store.store import Store
from tests.store.world import NOTES, put, values
from tests.support.logs import MemoryStore


def test_a_stored_namespace_opens_and_takes_a_put(clock):
    objects = json.loads(Path(__file__).with_name("version-1.json").read_text())
    store = Store(MemoryStore({key: bytes.fromhex(data) for key, data in objects.items()}), clock)

    found = store.search(["users"], query=vectors.pack([3, 4], 2))

    assert [(item.key, item.score) for item in found] == [
        ("tea", pytest.approx(1)),
        ("brief", None),
    ]
    put(store, "new")
    clock.now += 3600
    assert values(store, NOTES) == {"tea": {"text": "thé"}, "new": {"is": "new"}}
