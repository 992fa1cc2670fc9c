import uuid

import pytest

from agentvisor.langgraph import AgentVisorCheckpointer
from agentvisor.temporal.client import Workflows


@pytest.fixture
def open_saver(environment, monkeypatch):
    """Each saver shares nothing with the last but Temporal and the store, as a new process."""
    opened = []

    def open_saver(*, history=None, pending_writes=None, **options):
        settings = {"MAX_CHECKPOINT_HISTORY": history, "PENDING_WRITES_ENABLED": pending_writes}
        for name, value in settings.items():
            if value is not None:
                monkeypatch.setenv(f"AGENTVISOR_TEMPORAL_{name}", str(value))
        opened.append(AgentVisorCheckpointer(**options))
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
