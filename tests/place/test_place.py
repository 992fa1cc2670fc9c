"""The checkpointer with no server. `tests/langgraph` also runs the saver's own tests on a place."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from agentvisor.langgraph import AgentVisorCheckpointer
from agentvisor.model.errors import ConfigError, DamageError
from agentvisor.place.claim import url_of
from agentvisor.storage.blobs import open_store
from tests.place import counter
from tests.place.counter import counting, on
from tests.support import wait_for
from tests.support.proxy import proxy_to


@pytest.fixture(params=["folder", "bucket"])
def place(request, tmp_path):
    return (
        request.getfixturevalue("minio_url") if request.param == "bucket" else str(tmp_path / "p")
    )


def count_in_a_process(place, goal):
    command = [sys.executable, counter.__file__, place, "t", str(goal)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True)


def count_to(saver, goal, thread_id="t"):
    graph = counting.compile(checkpointer=saver)
    return graph.invoke({"goal": goal}, on(thread_id), durability="sync")["seen"]


def seen(place):
    graph = counting.compile(checkpointer=AgentVisorCheckpointer(place))
    return graph.get_state(on("t")).values["seen"]


def stored(place):
    return {info.key: info.size for info in open_store(url_of(place)).list()}


def test_rivals_and_kills_lose_and_double_nothing_while_garbage_is_collected(place, monkeypatch):
    monkeypatch.setenv("AGENTVISOR_STORAGE_GC_GRACE", "0.2")
    for steps in 40, 90:
        with count_in_a_process(place, 300) as doomed:
            last = [int(doomed.stdout.readline()) for _ in range(steps)][-1]
            doomed.kill()
        assert len(seen(place)) >= last  # each step before the one that had begun

    rivals = [count_in_a_process(place, 300) for _ in range(2)]
    assert [(rival.communicate(), rival.returncode)[1] for rival in rivals] == [0, 0]
    assert seen(place) == list(range(300))


def test_history_is_bounded_and_anyones_later_use_collects_what_it_left(tmp_path, monkeypatch):
    monkeypatch.setenv("AGENTVISOR_STORAGE_GC_GRACE", "0.05")
    monkeypatch.setenv("AGENTVISOR_TEMPORAL_MAX_CHECKPOINT_HISTORY", "10")
    with AgentVisorCheckpointer(tmp_path) as saver:
        count_to(saver, 400)
        assert len(list(saver.list(on("t")))) == 10

    def is_collected():
        AgentVisorCheckpointer(tmp_path).get_tuple(on("another"))
        return not any(key.startswith("sweeps/") for key in stored(tmp_path))

    wait_for(is_collected)
    assert len(stored(tmp_path)) < 85
    assert sum("/layouts/" in key for key in stored(tmp_path)) == 1
    assert seen(tmp_path) == list(range(400))


def test_a_deletion_removes_the_content_at_once_and_the_rest_later(place, monkeypatch):
    monkeypatch.setenv("AGENTVISOR_STORAGE_GC_GRACE", "0.05")
    monkeypatch.setattr("agentvisor.place.directory._TIDY_SECONDS", 0.5)
    count_to(saver := AgentVisorCheckpointer(place), 90)
    saver.delete_thread("t")
    assert [Path(key).name for key, size in stored(place).items() if size] == [
        "agentvisor-place",
        "pointer",
    ]
    wait_for(lambda: saver.get_tuple(on("t")) or len(stored(place)) == 2)
    assert count_to(saver, 1) == [0]


def test_files_that_are_not_ours_are_left_alone(tmp_path):
    (stray := tmp_path / "sweeps" / "lr.yaml").parent.mkdir()
    stray.write_text("rate: 1")
    assert len(count_to(AgentVisorCheckpointer(tmp_path), 3)) == 3
    with pytest.raises(ConfigError, match="is a file"):
        count_to(AgentVisorCheckpointer(stray), 3)
    assert stray.read_text() == "rate: 1"


def test_a_relative_path_stays_where_it_was_given(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with AgentVisorCheckpointer.from_conn_string("./my state #1 100%") as saver:
        monkeypatch.chdir("/")
        count_to(saver, 2)
    assert os.listdir(tmp_path) == ["my state #1 100%"]
    assert seen(tmp_path / "my state #1 100%") == [0, 1]


def test_a_lost_pointer_is_damage_and_not_an_empty_thread(tmp_path):
    with AgentVisorCheckpointer(tmp_path) as saver:
        count_to(saver, 1)
    next(tmp_path.glob("threads/*/pointer")).unlink()
    with pytest.raises(DamageError, match="pointer is missing"):
        seen(tmp_path)


def test_a_place_that_cannot_be_written_is_refused(tmp_path):
    with pytest.raises(ConfigError, match="cannot be written to"):
        count_to(AgentVisorCheckpointer("/proc/state"), 1)


@pytest.mark.parametrize("place", [":memory:", "", "postgresql://host/db"])
def test_what_is_not_a_place_is_refused(place):
    with pytest.raises(ConfigError, match="a folder or s3://"):
        AgentVisorCheckpointer(place)


@pytest.mark.parametrize("header", ["If-None-Match", "If-Match"])
def test_a_server_that_ignores_a_condition_is_refused(header, s3_url, s3_endpoint, monkeypatch):
    with proxy_to(s3_endpoint, lambda _: None, dropping=header.lower()) as proxy:
        monkeypatch.setenv("AWS_ENDPOINT_URL_S3", proxy.url)
        with pytest.raises(ConfigError, match="ignores conditional writes"):
            count_to(AgentVisorCheckpointer(s3_url), 1)
        assert stored(s3_url) == {}


@pytest.mark.parametrize("first", ["stack", "place"])
def test_storage_is_used_in_one_way_only(first, environment):
    url = environment["AGENTVISOR_STORAGE_URL"]
    savers = {"stack": AgentVisorCheckpointer(), "place": AgentVisorCheckpointer(url)}
    with savers.pop(first) as saver:
        count_to(saver, 1)
    before = stored(url)
    with pytest.raises(ConfigError, match="belongs to a"):
        count_to(*savers.values(), 1, "other")
    assert stored(url) == before


def test_with_no_settings_the_error_shows_both_ways(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ConfigError, match=r'Checkpointer\("./state"\).*\.agentvisor/env'):
        count_to(AgentVisorCheckpointer(), 1)
