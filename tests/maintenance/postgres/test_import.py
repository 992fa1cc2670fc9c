"""`agentvisor import` from a real Postgres server."""

import uuid

import psycopg
import pytest
from langgraph.checkpoint.base import empty_checkpoint
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.graph import START, StateGraph
from langgraph.types import Send

from agentvisor.local.ports import LOOPBACK, free_ports
from tests.api.client import Thread
from tests.maintenance.conftest import configure, samples  # noqa: F401
from tests.maintenance.sample_threads import PROJECT, agentvisor, config
from tests.maintenance.transfers import Imports, Peer
from tests.support.postgres import postgres_server
from tests.support.stack import DevStack


@pytest.fixture(scope="session")
def server():
    with postgres_server() as url:
        yield url


@pytest.fixture
def peer(server):
    name = f"saved_{uuid.uuid4().hex}"
    with psycopg.connect(server, autocommit=True) as database:
        database.execute(f"CREATE DATABASE {name}")
    with PostgresSaver.from_conn_string(f"{server}/{name}") as saver:
        saver.setup()
        yield Peer(saver, f"{server}/{name}")


class TestPostgres(Imports):
    pass


def test_a_thread_that_paused_under_postgres_is_approved_over_http(peer, tmp_path):
    peer.live()
    with DevStack(PROJECT, tmp_path) as stack:
        assert "1 imported" in stack.command("import", peer.location).stdout
        thread = Thread(stack.http, "t")
        assert list(thread.questions()) == ["approve last??"]
        result = thread.approve("yes")
        assert (result["verdict"], len(result["notes"])) == ("yes", 9)


@pytest.mark.usefixtures("samples")
def test_sends_that_an_old_langgraph_left_with_the_parent_are_kept(peer, request):
    parent, child = ({**empty_checkpoint(), "v": 3} for _ in range(2))
    child["channel_versions"] = {"seen": peer.saver.get_next_version(None, None)}
    at = {"configurable": {"thread_id": "t", "checkpoint_ns": ""}}
    at = peer.saver.put(at, parent, {"step": 0}, {})
    peer.saver.put_writes(at, [("__pregel_tasks", Send("echo", {"card": "4242"}))], "task")
    peer.saver.put(at, child, {"step": 1}, {})
    agentvisor("import", peer.location)
    builder = StateGraph(dict).add_node("echo", lambda sent: sent).add_edge(START, "echo")
    graph = builder.compile(checkpointer=request.getfixturevalue("samples").saver)
    assert graph.invoke(None, config("t")) == {"card": "4242"}


@pytest.mark.usefixtures("samples")
def test_what_is_wrong_with_the_source_is_said_and_its_password_is_not(server):
    [closed] = free_ports(1)
    for url, words in [
        (server.replace("@", ":planted@"), 'relation "checkpoints" does not exist'),
        (f"postgresql://postgres:planted@{LOOPBACK}:{closed}", "Connection refused"),
        ("postgresql://postgres:planted@[", "malformed"),
    ]:
        result = agentvisor("import", url)
        assert (result.exit_code, words in result.output) == (1, True), result.output
        assert "planted" not in result.output
