import pytest

from agentvisor.store.store import Store
from tests.store.world import Clock
from tests.support.logs import MemoryStore


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def blobs():
    return MemoryStore()


@pytest.fixture
def store(blobs, clock):
    return Store(blobs, clock)
