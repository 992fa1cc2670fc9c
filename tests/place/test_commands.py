"""The commands that take a place."""

import json
from functools import partial
from types import SimpleNamespace

import pytest
from click.testing import CliRunner
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.types import Command

from agentvisor.cli import main
from agentvisor.cli.operations.places import place_at
from agentvisor.langgraph import AgentVisorCheckpointer
from agentvisor.maintenance.places import close_place
from agentvisor.model.errors import ConfigError, ConflictError
from tests.api.client import Thread, body_of
from tests.place import counter
from tests.place.counter import asking, counting, on
from tests.support import wait_for
from tests.support.stack import DevStack


def run(*arguments, status=0):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


def test_a_thread_is_imported_compacted_measured_verified_and_exported(tmp_path, monkeypatch):
    monkeypatch.setenv("AGENTVISOR_STORAGE_GC_GRACE", "0.05")
    place = tmp_path / "place"
    with SqliteSaver.from_conn_string(str(tmp_path / "in.db")) as source:
        counting.compile(checkpointer=source).invoke({"goal": 3}, on("t"))
    assert "no checkpointer has used" in run("usage", "--place", place, status=1)
    assert "1 imported" in run("import", tmp_path / "in.db", "--place", place)
    assert "1 already here" in run("import", tmp_path / "in.db", "--place", place)
    with AgentVisorCheckpointer(place) as saver:
        counting.compile(checkpointer=saver).invoke({"goal": 6}, on("t"))

    def usage():
        assert "Compacted 1 thread" in run("compact", "--place", place)
        return json.loads(run("usage", "--json", "--place", place))[0]

    wait_for(lambda: usage()["garbage_bytes"] == 0)
    assert (usage()["checkpoints"], usage()["objects"] <= 3) == (10, True)
    assert "Verified 1 thread: 0 damaged" in run("verify", "--place", place)
    run("export", tmp_path / "out.db", "--place", place)
    with SqliteSaver.from_conn_string(str(tmp_path / "out.db")) as target:
        assert target.get(on("t"))["channel_values"]["seen"] == list(range(6))

    (pack := next(place.glob("threads/*/*/packs/*"))).unlink()
    assert f"{pack.name} is missing" in run("verify", "--place", place, status=1)


def test_a_stack_adopts_a_paused_thread_and_the_place_takes_no_more_writes(tmp_path):
    graphs = {"graphs": {"asking": f"{counter.__file__}:hosted"}}
    (tmp_path / "langgraph.json").write_text(json.dumps(graphs))
    graph = asking.compile(checkpointer=(saver := AgentVisorCheckpointer(tmp_path / "state")))
    graph.invoke({"seen": [1]}, on("t"))

    with DevStack(tmp_path, tmp_path / "data") as stack:
        assert (
            "one of langgraph.json's: asking" in stack.command("adopt", "state", "--agent=x").stderr
        )
        assert stack.command("adopt", "state").stdout == "Adopted 1 thread.\n"
        wait_for(lambda: body_of(stack.http.get("/approvals")))
        assert Thread(stack.http, "t").approve("yes")["seen"] == [1, "yes"]
        stack.http.delete("/threads/t").raise_for_status()
        assert "1 already here" in stack.command("adopt", "state").stdout
        assert stack.http.get("/threads/t").status_code == 404

    another = SimpleNamespace(services=SimpleNamespace(store=SimpleNamespace(url="s3://another/")))
    with pytest.raises(ConflictError, match="was adopted by the stack at"):
        close_place(place_at(str(tmp_path / "state")), another)
    for write in partial(graph.invoke, {"seen": []}, on("new")), partial(saver.delete_thread, "t"):
        with pytest.raises(ConfigError, match="have moved to the stack"):
            write()
    with pytest.raises(ConflictError, match="moved it to a stack"):
        graph.invoke(Command(resume="no"), on("t"))
    with pytest.raises(ConfigError, match="have moved to the stack"):
        AgentVisorCheckpointer(tmp_path / "state").get_tuple(on("t"))
