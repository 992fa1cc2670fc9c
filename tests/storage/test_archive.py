import base64
import hashlib
import random

import pytest

from agentvisor.model.errors import DamageError
from agentvisor.storage import archive as archive_module
from agentvisor.storage import keys
from agentvisor.storage.archive import Archive, body_of
from agentvisor.storage.archived_store import ArchivedStore, Known
from agentvisor.storage.blobs.folder import FolderStore
from agentvisor.storage.format.vocabulary import RUN_VOCABULARY
from agentvisor.storage.log.log import now
from tests.support.logs import FaultyStore

BODIES = {keys.run_request(f"run-{n}"): random.Random(n).randbytes(400) for n in range(20)}
FIRST = keys.run_request("run-0")


@pytest.fixture
def store(tmp_path, monkeypatch):
    """With an archive of several pages, whose head takes two reads."""
    monkeypatch.setattr(archive_module, "PAGE_BYTES", 1000)
    monkeypatch.setattr(archive_module, "_FIRST_READ", 100)
    store = FaultyStore(FolderStore(tmp_path))
    store.put(keys.ARCHIVE, Archive(store, None).rewritten({}, set(), BODIES.items()))
    return store


def reader(store, **known):
    return ArchivedStore(store, Known(True, asked_at=now(), gc_grace=3600)._replace(**known))


def drop(store, key):
    before = Archive.load(store, must_exist=True)
    assert before.replace_with(before.rewritten({}, before.keys - {key}, []))
    return before


def test_every_object_is_read_under_its_own_key(store):
    view = reader(store)
    assert {key: body_of(view, key) for key in BODIES} == BODIES
    assert view.get(keys.run_record("run-0")) is None
    assert [info.key for info in view.under(keys.run_prefix("run-1")).list()] == ["request"]


def test_an_archive_of_the_first_format_opens(store):
    stored = (
        "PgAAAEFWQQEotS/9IFZNAQC4koGtcnVucy9hxCxhfZGTka4izlk2rowFAGQkAyFkWlM0ZkKYJjMTclgbEO8MKnKV"
        "KLUv/SA5zQAAaIGucnVucy9hxCdhfX0DEAknljBhMAmCCw=="
    )
    archive = Archive(store, base64.b64decode(stored))
    assert {key: archive.body(key) for key in archive.keys} == {
        "runs/a/record": b'{"run_id":"a","number":1,"status":"success"}',
        "runs/a/request": b'{"run_id":"a","spec":{"agent":"agent"}}',
    }
    assert hashlib.sha256(RUN_VOCABULARY).hexdigest().startswith("c860761c9e40d457")


def test_a_reader_follows_pages_that_have_moved_and_a_stale_writer_is_refused(store):
    view = reader(store)
    assert view.archived_keys() == BODIES.keys()
    stale = drop(store, FIRST)
    assert {key: body_of(view, key) for key in BODIES} == BODIES | {FIRST: None}
    assert not stale.replace_with(stale.rewritten({}, stale.keys, []))


def test_the_archive_is_left_alone_while_the_summary_rules_it_out(store):
    store.counts.clear()
    assert reader(store, has_archive=False).get(FIRST) is None
    assert reader(store, unended_runs=["run-0"]).get(FIRST) is None
    assert store.counts == {"get": 2}
    assert reader(store, has_archive=False, unended_runs=["run-0"], gc_grace=0).get(FIRST)


def test_damage_anywhere_names_the_archive_and_spares_loose_objects(store):
    whole = store.get(keys.ARCHIVE)
    store.put(keys.run_request("loose"), b"loose")
    places = [*range(8), *range(8, len(whole), 97)]
    flipped = (whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :] for at in places)
    for data in b"", whole[:-1], *flipped:
        store.put(keys.ARCHIVE, data)
        with pytest.raises(DamageError, match="archive is corrupt"):
            Archive.load(store, must_exist=True)
        with pytest.raises(DamageError, match="archive is corrupt"):
            list(map(reader(store).get, BODIES))
        assert reader(store).get(keys.run_request("loose")) == b"loose"
