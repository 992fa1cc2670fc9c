import sys
from dataclasses import dataclass
from typing import TypedDict

import pytest
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, StateGraph
from langgraph.types import Command

from agentvisor.langgraph import AgentVisorCheckpointer
from tests.maintenance.sample_threads import agentvisor, config, everything
from tests.maintenance.transfers import Imports, Peer


@pytest.fixture
def peer(tmp_path):
    location = str(tmp_path / "saved 100%.db")
    with SqliteSaver.from_conn_string(location) as saver:
        yield Peer(saver, location)


class TestSqlite(Imports):
    pass


@dataclass
class Card:
    number: str


class Wallet(TypedDict):
    card: object
    photo: bytes
    nothing: None


def wallet(saver):
    return (
        StateGraph(Wallet)
        .add_node("keep", lambda _: {})
        .add_edge(START, "keep")
        .compile(checkpointer=saver)
    )


def test_an_exported_thread_resumes_under_sqlite(configure, peer):
    samples = configure(temporal_max_checkpoint_history=2)
    for topic in "one", "two", "three?":
        samples.turn(topic=topic)
    samples.compact()
    samples.threads.create("empty")
    samples.wait_until_listed("t", "empty")
    for _ in range(2):
        output = agentvisor("export", peer.location).output
        assert output.startswith("Exported 1 thread (")
        assert "Passed over 1 thread" in output
    exported = everything(peer.saver, "t")
    for key, (saved, values) in samples.contents().items():
        theirs, their_values = exported[key]
        assert (theirs._replace(checkpoint=None), their_values) == (
            saved._replace(checkpoint=None),
            values,
        )
        assert theirs.checkpoint["channel_values"] == saved.checkpoint["channel_values"]
    resumed = peer.invoke(Command(resume="yes"), config("t"))
    assert (resumed, len(resumed["notes"])) == (samples.approve(), 3)


def test_values_survive_both_ways_without_their_classes(samples, peer, tmp_path, monkeypatch):
    state = {"card": Card("4242"), "photo": b"\x00\xff", "nothing": None}
    wallet(peer.saver).invoke(state, config("t"))
    wallet(samples.saver).invoke(state, config("native"))
    with monkeypatch.context() as patch:
        patch.delattr(sys.modules[__name__], "Card")
        agentvisor("import", f"sqlite:///{peer.location}")
        agentvisor("export", str(tmp_path / "out.db"), "--thread", "t", "--thread", "native")
    with SqliteSaver.from_conn_string(str(tmp_path / "out.db")) as saver:
        for thread_id in "t", "native":
            assert wallet(saver).get_state(config(thread_id)).values == state


def test_an_export_that_would_change_the_thread_writes_none_of_it(samples, peer):
    samples.turn()
    peer.turn()
    theirs = everything(peer.saver, "t")
    pickling = AgentVisorCheckpointer(serde=JsonPlusSerializer(pickle_fallback=True))
    wallet(pickling).invoke({"card": range(3)}, config("pickled"))
    result = agentvisor("export", peer.location, "--thread", "t", "--thread", "pickled")
    assert result.exit_code == 1
    assert "t: SqliteSaver takes the largest id for the head" in result.output
    assert "pickled: channel 'card' is saved as pickle" in result.output
    assert (everything(peer.saver, "t"), everything(peer.saver, "pickled")) == (theirs, {})


def test_a_source_that_has_lost_a_delta_channels_writes_is_refused(samples, peer):
    for topic in "one", "two":
        peer.turn(topic=topic)
    with peer.saver.cursor() as cursor:
        cursor.execute("DELETE FROM checkpoints WHERE rowid <= 3")
    result = agentvisor("import", peer.location)
    assert (result.exit_code, "channel 'notes' is rebuilt from it" in result.output) == (1, True)
    assert (samples.threads.find("t"), samples.stored()) == (None, {})


@pytest.mark.parametrize(
    ("content", "words"),
    [(None, "unable to open"), (b"", "no such table"), (b"text" * 100, "not a database")],
)
def test_a_file_that_is_not_a_savers_is_named(samples, tmp_path, content, words):
    path = tmp_path / "wrong.db"
    if content is not None:
        path.write_bytes(content)
    result = agentvisor("import", str(path))
    assert (result.exit_code, f"{path} cannot be used" in result.output) == (1, True)
    assert words in result.output
    assert (path.read_bytes() if path.exists() else None) == content


def test_a_missing_driver_is_named_with_its_install_command(samples, monkeypatch):
    monkeypatch.setitem(sys.modules, "psycopg", None)
    monkeypatch.delitem(sys.modules, "agentvisor.langgraph.transfer.postgres", raising=False)
    assert "pip install '.[postgres]'" in agentvisor("import", "postgresql:///saved").output
    assert "a mysql:// URL names neither" in agentvisor("import", "mysql://saved").output
