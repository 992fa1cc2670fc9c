"""Threads that each format version stored. Every later release must read them, and carry on.

A fixture is never rewritten. Add one for a new version with
`SAVE_FIXTURE_AS=v3 pytest tests/storage/test_fixtures.py -k today`.
"""

import json
import operator
import os
import shutil
from pathlib import Path
from typing import Annotated
from unittest.mock import patch

import pytest
from langgraph.types import Command

from agentvisor.langgraph import AgentVisorCheckpointer
from agentvisor.maintenance.integrity.rebuild import rebuild
from agentvisor.maintenance.integrity.survey import survey
from agentvisor.storage.format import frames
from agentvisor.storage.format.records import Applied, Begin, End
from agentvisor.storage.log import fold
from agentvisor.storage.log.changes import DropCheckpoints
from agentvisor.temporal.services import Services
from tests.langgraph.graphs import Chat, asks, chain, on, plain, says, turn

FIXTURES = Path(__file__).parent / "fixtures"
THREAD = on("fixture")
ENDING = '{"kind":"finished","reason":"the agent finished","ended_at":"2026-01-01T00:00:00Z"}'


class Desk(Chat):
    notes: Annotated[str, operator.add]


def desk(saver):
    def reply(state):
        seen = len(state["messages"])
        return {"log": ["reply"], "messages": [("ai", f"seen {seen}")], "notes": f"{seen} " * 100}

    inner = chain(None, says("in"), asks)
    return chain(saver, reply, lambda _: {"log": inner.invoke({"log": []})["log"]}, state=Desk)


def shown(saver):
    history = [
        [*plain(state.values), state.values.get("notes"), state.next, len(state.interrupts)]
        for state in desk(saver).get_state_history(THREAD)
    ]
    return json.loads(json.dumps(history))


def store_thread(saver):
    """Every kind of record and pack, a tail of segments, and a subgraph paused on a question."""
    graph = desk(saver)
    for number in range(3):
        graph.invoke(turn(number), THREAD, durability="sync")
        graph.invoke(Command(resume="yes"), THREAD, durability="sync")
        log = saver.backend.sessions.open("fixture", refresh=True).log
        if number < 2:
            with patch.object(fold, "HEAP_PACK_BYTES", 300):
                log.fold(full=number == 0)
    log.commit([Begin(1, "run", 0.0, b"nonce"), Applied("run")], at=log.position)
    log.commit([End(1, "run", ENDING)], at=log.position, attempt=1)
    log.commit([DropCheckpoints(frozenset([log.snapshot.heads[""].key]))], at=log.position)
    graph.invoke(turn("last"), THREAD, durability="sync")
    assert log.snapshot.heap_packs
    assert log.snapshot.seeds
    return log


def assert_opens(fixture, blobs, monkeypatch):
    shutil.copytree(fixture / "bucket", blobs)
    monkeypatch.setenv("AGENTVISOR_STORAGE_URL", blobs.as_uri())
    services = Services()
    [stored] = survey(services)
    assert rebuild(services, stored)
    history = json.loads((fixture / "history.json").read_text())

    with AgentVisorCheckpointer() as saver:
        assert shown(saver) == history
        state = desk(saver).invoke(Command(resume="at last"), THREAD)
    assert plain(state) == ([*history[0][0], "in", "at last"], history[0][1])


@pytest.mark.parametrize("version", range(1, frames.FORMAT_VERSION + 1))
def test_a_stored_thread_opens(version, environment, tmp_path, monkeypatch):
    assert_opens(FIXTURES / f"v{version}", tmp_path / "copy", monkeypatch)


def test_a_thread_stored_today_opens(environment, tmp_path, monkeypatch):
    with AgentVisorCheckpointer() as saver:
        log = store_thread(saver)
        history = shown(saver)
    log.store.delete([info.key for info in log.store.list() if not log.reaches(info.key)])
    name = os.environ.get("SAVE_FIXTURE_AS")
    fixture = FIXTURES / name if name else tmp_path / "fixture"
    shutil.copytree(tmp_path / "blobs", fixture / "bucket")
    (fixture / "history.json").write_text("[\n" + ",\n".join(map(json.dumps, history)) + "\n]\n")

    elsewhere = environment["AGENTVISOR_TEMPORAL_TASK_QUEUE"] + "-later"
    monkeypatch.setenv("AGENTVISOR_TEMPORAL_TASK_QUEUE", elsewhere)
    assert_opens(fixture, tmp_path / "copy", monkeypatch)
