import os
import uuid
from pathlib import Path

import pytest

from agentvisor.langgraph import AgentVisorCheckpointer
from agentvisor.temporal.client import Workflows


def pytest_generate_tests(metafunc):
    """The saver's own tests run on a stack's storage, and again on a place with no server."""
    is_the_savers = metafunc.definition.path.parent == Path(__file__).parent
    if "home" in metafunc.fixturenames and is_the_savers:
        is_for_both = not metafunc.definition.get_closest_marker("stack_only")
        metafunc.parametrize("home", ["stack", "place"] if is_for_both else ["stack"])


@pytest.fixture
def home():
    return "stack"


@pytest.fixture
def open_saver(home, environment, monkeypatch):
    """Each saver shares nothing with the last but Temporal and the store, as a new process."""
    opened = []

    def open_saver(*, history=None, pending_writes=None, **options):
        settings = {"MAX_CHECKPOINT_HISTORY": history, "PENDING_WRITES_ENABLED": pending_writes}
        for name, value in settings.items():
            if value is not None:
                monkeypatch.setenv(f"AGENTVISOR_TEMPORAL_{name}", str(value))
        place = os.environ["AGENTVISOR_STORAGE_URL"] if home == "place" else None
        if place and "store" in options:
            store = options.pop("store")
            monkeypatch.setattr("agentvisor.place.claim.open_store", lambda _: store)
        opened.append(AgentVisorCheckpointer(place, **options))
        return opened[-1]

    yield open_saver
    for saver in opened:
        saver.close()


@pytest.fixture
def saver(open_saver):
    return open_saver()


@pytest.fixture
def fold(open_saver, monkeypatch):
    """Fold a thread. No worker runs here, so the pointers are held for it, by its rule."""
    pointers, describe = {}, Workflows.describe

    def described(self, thread_id, **options):
        summary = describe(self, thread_id, **options)
        held = summary and pointers.get(summary.pointer.generation)
        return summary.evolve(pointer=held) if held else summary

    def publish(self, thread_id, proposal):
        if summary := described(self, thread_id):
            pointers[summary.pointer.generation] = summary.pointer.accept(proposal)

    def fold(config, *, full, saver=None):
        sessions = (saver or open_saver()).backend.sessions
        sessions.open(config["configurable"]["thread_id"], refresh=True).log.fold(full=full)

    monkeypatch.setattr(Workflows, "describe", described)
    monkeypatch.setattr(Workflows, "publish", publish)
    return fold


@pytest.fixture
def config():
    return {"configurable": {"thread_id": uuid.uuid4().hex, "checkpoint_ns": ""}}
