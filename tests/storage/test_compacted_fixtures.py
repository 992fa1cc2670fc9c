"""A hosted thread and a place, as each format version's compaction left them.

A fixture is never rewritten. Add one for a new version with
`SAVE_FIXTURE_AS=v3 pytest tests/storage/test_compacted_fixtures.py -k today`.
"""

import json
import os
import random
import shutil
import uuid

import pytest
from langgraph.types import Command

from agentvisor.environment import load_settings
from agentvisor.langgraph import AgentVisorCheckpointer
from agentvisor.maintenance import places
from agentvisor.maintenance.compaction import compact
from agentvisor.maintenance.integrity.rebuild import rebuild
from agentvisor.maintenance.integrity.survey import survey
from agentvisor.maintenance.integrity.verify import damage_in
from agentvisor.place.directory import Place
from agentvisor.runs.read import list_runs
from agentvisor.storage import keys
from agentvisor.storage.blobs import open_store
from agentvisor.storage.events import EventLog
from agentvisor.storage.format import frames
from agentvisor.threads.directory import Threads
from tests.api.client import Thread
from tests.guest.rig import Rig
from tests.langgraph.graphs import turn
from tests.storage.test_fixtures import FIXTURES, THREAD, desk, shown

VERSIONS = [f"v{version}" for version in range(1, frames.FORMAT_VERSION + 1)]


@pytest.fixture(scope="module")
def rig(temporal_address, tmp_path_factory):
    with Rig(temporal_address, tmp_path_factory.mktemp("rig")) as rig:
        yield rig


def told(rig, thread_id):
    caller, thread = Thread(rig.http, thread_id), Threads(rig.services).get(thread_id)

    def of_run(run):
        log = EventLog(thread.store, run.id)
        batches = map(log.require, range(1, log.last_number() + 1))
        events = [[name, data.decode()] for batch in batches for name, data in batch.events]
        times = run.request.created_at.isoformat(), run.record.updated_at.isoformat()
        result = caller.read(f"/runs/{run.id}/join")
        return [run.id, run.status.value, *times, run.request.spec.input, events, result]

    def of_state(state):
        tasks = [[task["id"], task["result"]] for task in state["tasks"]]
        return [state["checkpoint_id"], state["created_at"], state["values"], tasks]

    states = [caller.read("/state"), *caller.read("/history", limit=100)]
    return [thread_id, *map(of_state, states), *map(of_run, list_runs(thread, 100))]


def save(kind, folder, found):
    if name := os.environ.get("SAVE_FIXTURE_AS"):
        fixture = FIXTURES / f"{name}-{kind}"
        shutil.copytree(folder, fixture / "bucket")
        (fixture / "told.json").write_text("[\n" + ",\n".join(map(json.dumps, found)) + "\n]\n")


def restored(kind, version, folder):
    fixture = FIXTURES / f"{version}-{kind}"
    shutil.copytree(fixture / "bucket", folder, dirs_exist_ok=True)
    return json.loads((fixture / "told.json").read_text())


@pytest.mark.parametrize("version", VERSIONS)
def test_a_hosted_thread_opens_carries_on_and_is_compacted_again(rig, version):
    thread_id = f"fixture-{version}"
    expected = restored("hosted", version, rig.folder / "blobs" / keys.thread_prefix(thread_id))
    assert rebuild(rig.services, next(survey(rig.services, thread_id)))
    assert told(rig, thread_id) == expected
    assert Thread(rig.http, thread_id).run("line", {"log": ["more"]})["status"] == "success"
    longer = told(rig, thread_id)
    assert all(each in longer for each in expected)
    compact(Threads(rig.services).get(thread_id))
    assert told(rig, thread_id) == longer
    assert damage_in(Threads(rig.services).get(thread_id)) == []


def test_a_hosted_thread_compacted_today_reads_as_it_did(rig):
    name = os.environ.get("SAVE_FIXTURE_AS") or uuid.uuid4().hex
    with rig.settings({"storage.gc_grace": 0}):
        thread = rig.thread(thread_id=f"fixture-{name}")
    for number, modes in enumerate([[], ["values", "updates"], []]):
        said = f'"{number}"\n' + random.Random(number).randbytes(200).hex()
        thread.run("line", {"log": [said]}, **({"stream_mode": modes} if modes else {}))
    before = told(rig, thread.id)
    compact(Threads(rig.services).get(thread.id))
    assert told(rig, thread.id) == before
    assert len(thread.objects()) == 5
    save("hosted", thread.folder.parent, before)


@pytest.mark.parametrize("version", VERSIONS)
def test_a_place_opens_and_carries_on(version, tmp_path):
    expected = restored("place", version, tmp_path)
    with AgentVisorCheckpointer(str(tmp_path)) as saver:
        assert shown(saver) == expected
        assert desk(saver).invoke(Command(resume="at last"), THREAD)["log"][-1] == "at last"


def test_a_place_compacted_today_reads_as_it_did(tmp_path):
    with AgentVisorCheckpointer(str(tmp_path)) as saver:
        for given in turn(0), Command(resume="yes"), turn(1):
            desk(saver).invoke(given, THREAD, durability="sync")
        before = shown(saver)
    place = Place(open_store(tmp_path.as_uri()), load_settings())
    places.compact(place.get("fixture"))
    log = place.get("fixture").open_log()
    log.store.delete([info.key for info in log.store.list() if not log.reaches(info.key)])
    with AgentVisorCheckpointer(str(tmp_path)) as saver:
        assert shown(saver) == before
    save("place", tmp_path, before)
