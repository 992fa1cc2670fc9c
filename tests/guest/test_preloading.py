"""Imports are paid once for each sandbox, and a project that cannot be forked still works."""

import json
import textwrap
from multiprocessing import Pipe

import pytest

from agentvisor.guest.agent.process import serve
from agentvisor.guest.forking import ForkServer
from agentvisor.guest.messages import Libraries
from agentvisor.project.config import Project
from tests.api.client import refusal
from tests.guest.rig import Rig
from tests.support import wait_for

LIBRARY = """
import os
with open(os.environ["JOURNALS"] + "/imports", "a") as journal:
    print(__name__, file=journal)
SETTING = os.environ.get("SETTING")
"""
LIBRARIES = {
    "sets_a_default": "os.environ.setdefault('MODE', 'default')",
    "reads_it": "MODE = os.environ['MODE']",
    "starts_a_helper": "import subprocess; HELPER = subprocess.Popen(['sleep', '20'])",
    "ends_its_process": "os._exit(3)",
    "hangs": "import time\nwhile not os.path.exists(journal.name + '.go'): time.sleep(0.01)",
}
SDK = """
from pydantic import BaseModel
class Message(BaseModel, defer_build=True):
    content: str
"""
AGENTS = {
    "plain": """
        from pathlib import Path
        import heavy_plain
        PROMPT, seen = Path("prompt.txt").read_text(), []
        def agent(given):
            seen.append(given)
            return {"seen": seen, "prompt": PROMPT, "edition": 1}
    """,
    "lazy": """
        def agent(given):
            import heavy_lazy
            return {}
    """,
    "configures": """
        import os
        def agent(given):
            os.environ["SETTING"] = given
            import heavy_configured
            return {"setting": heavy_configured.SETTING}
    """,
    "threaded": """
        from concurrent.futures import ThreadPoolExecutor
        import heavy_threaded
        pool = ThreadPoolExecutor(1)
        pool.submit(int).result()
        def agent(given):
            return {"echo": pool.submit(str, given).result(30)}
    """,
    "connected": """
        import socket
        near, far = socket.socketpair()
        def agent(given):
            near.sendall(given.encode())
            return {"echo": far.recv(100, socket.MSG_PEEK).decode()}
    """,
    "named": """
        import os
        NAME = os.environ.get("AGENTVISOR_" + "THREAD_ID")
        def agent(given):
            return {"thread": NAME}
    """,
    "copies": """
        import os
        SETTINGS = {name.lower(): value for name, value in os.environ.items()}
        def agent(given):
            return {"thread": SETTINGS.get("agentvisor_thread_id")}
    """,
    "provider": """
        from anthropic.types.message import Message
        def agent(given):
            return {"is_built": Message.__pydantic_complete__}
    """,
    "borrows_a_socket": """
        def agent(given):
            from keeps_a_socket import agent
            return agent(given)
    """,
    "borrows_a_name": "from keeps_a_name import agent",
    "configures_a_pool": """
        import os
        def agent(given):
            os.environ["SETTING"] = given
            import heavy_pooled, keeps_a_pool
            return {"setting": heavy_pooled.SETTING}
    """,
    "eager": """
        import os, pathlib, time
        def agent(given):
            import heavy_eager
            journal = pathlib.Path(os.environ["JOURNALS"], "imports")
            while given == "wait" and journal.read_text().split().count("heavy_eager") < 2:
                time.sleep(0.01)
            if given == "wait":
                import heavy_last
            return {}
    """,
    "borrows_slowly": """
        import os, pathlib, time
        def agent(given):
            from keeps_a_pool_too import agent
            journal = pathlib.Path(os.environ["JOURNALS"], "imports")
            while journal.read_text().split().count("heavy_slow") < 2:
                time.sleep(0.01)
            return agent(given)
    """,
    "overrides": """
        import os
        def agent(given):
            import sets_a_default
            if given == "first":
                return {}
            os.environ["MODE"] = given
            import reads_it
            return {"mode": reads_it.MODE}
    """,
    "helped": """
        import os, pathlib, time
        def agent(given):
            import starts_a_helper
            journal = pathlib.Path(os.environ["JOURNALS"], "imports")
            while journal.read_text().split().count("starts_a_helper") < 2:
                time.sleep(0.01)
            return {"echo": os.kill(starts_a_helper.HELPER.pid, 0) or given}
    """,
    "dies_importing": """
        import os, pathlib, threading, time
        def agent(given):
            journal = pathlib.Path(os.environ["JOURNALS"], "imports")
            if "hangs" not in journal.read_text().split():
                threading.Thread(target=__import__, args=["hangs"], daemon=True).start()
                while journal.read_text().split().count("hangs") < 2:
                    time.sleep(0.01)
                os.kill(os.getpid(), 9)
            return {}
    """,
    "exits": "import os; os._exit(3)",
}


@pytest.fixture(scope="module")
def rig(temporal_address, tmp_path_factory):
    """With one sandbox, so that every run meets what the last left in it."""
    project = tmp_path_factory.mktemp("project")
    (libraries := project / "site-packages").mkdir()
    for name in "plain", "lazy", "configured", "threaded", "pooled", "eager", "last", "slow":
        (libraries / f"heavy_{name}.py").write_text(LIBRARY)
    for name, source in LIBRARIES.items():
        (libraries / f"{name}.py").write_text(LIBRARY + source)
    (libraries / "anthropic/types").mkdir(parents=True)  # the real one takes seconds to import
    (libraries / "anthropic/__init__.py").touch()
    (libraries / "anthropic/types/message.py").write_text(SDK)
    for thing, agent in {"socket": "connected", "name": "named", "pool": "threaded"}.items():
        (libraries / f"keeps_a_{thing}.py").write_text(textwrap.dedent(AGENTS[agent]))
    slow = textwrap.dedent(AGENTS["threaded"]).replace("heavy_threaded", "heavy_slow")
    (libraries / "keeps_a_pool_too.py").write_text(slow)
    for name, source in AGENTS.items():
        (project / f"{name}.py").write_text(textwrap.dedent(source))
    (project / "prompt.txt").write_text("first")
    graphs = {name: f"./{name}.py:agent" for name in AGENTS}
    config = {"graphs": graphs, "dependencies": [".", "./site-packages"]}
    (project / "langgraph.json").write_text(json.dumps(config))
    with Rig(temporal_address, tmp_path_factory.mktemp("rig"), project, max_events=1) as rig:
        rig.project = project
        yield rig


def result(rig, agent, given="x", thread=None):
    thread = thread or rig.thread()
    return thread.read(f"/runs/{thread.run(agent, given)['run_id']}/join")


def imports_during(rig, name, work):
    journal = rig.folder / "imports"
    before = journal.read_text().split().count(name)
    work()
    return journal.read_text().split().count(name) - before


@pytest.mark.parametrize("agent", ["plain", "lazy", "threaded"])
def test_a_library_is_imported_by_no_run_but_the_first(rig, agent):
    for _ in range(2):  # the second cannot begin before the sandbox has finished with the first
        result(rig, agent)
    assert imports_during(rig, f"heavy_{agent}", lambda: result(rig, agent)) == 0


def test_the_fork_server_imports_beside_a_run_and_has_caught_up_when_that_ends(rig):
    result(rig, "eager", "wait")
    assert (rig.folder / "imports").read_text().split().count("heavy_last") == 2
    assert imports_during(rig, "heavy_eager", lambda: result(rig, "eager")) == 0


def test_a_providers_reply_model_is_built_before_the_run(rig):
    assert result(rig, "provider") == {"is_built": True}


def test_a_process_that_is_left_without_a_job_ends_quietly():
    supervisor, own = Pipe()
    supervisor.close()
    assert serve(None, None, own) is None


def test_one_runs_globals_never_reach_the_next(rig):
    assert [result(rig, "plain", given)["seen"] for given in "ab"] == [["a"], ["b"]]


@pytest.mark.parametrize(
    ("agent", "key"),
    [
        ("threaded", "echo"),
        ("connected", "echo"),
        ("borrows_a_socket", "echo"),
        ("borrows_slowly", "echo"),
        ("helped", "echo"),
        ("configures", "setting"),
        ("configures_a_pool", "setting"),
    ],
)
def test_what_an_agent_sets_up_for_itself_works_in_every_run(rig, agent, key):
    assert [result(rig, agent, given)[key] for given in "abc"] == ["a", "b", "c"]


@pytest.mark.parametrize("agent", ["named", "copies", "borrows_a_name"])
def test_an_agent_may_read_its_threads_id_as_it_loads(rig, agent):
    for thread in rig.thread(), rig.thread():
        assert result(rig, agent, thread=thread) == {"thread": thread.id}


def test_a_run_may_override_a_variable_that_a_library_has_set(rig):
    result(rig, "overrides", "first")
    assert [result(rig, "overrides", given)["mode"] for given in "abc"] == ["a", "b", "c"]


def test_a_crash_is_reported_while_the_fork_server_hangs_in_an_import(rig):
    (rig.folder / "imports").touch()
    run = (thread := rig.thread()).start("dies_importing", "x")
    try:
        attempts = wait_for(lambda: thread.read(f"/runs/{run['run_id']}")["attempts"])
    finally:
        (rig.folder / "imports.go").touch()
    assert (attempts[0]["kind"], thread.join(run)["status"]) == ("crash", "success")


def test_an_import_that_ends_its_process_fails_only_its_own_runs(rig):
    refused = rig.thread().post("/runs", {"assistant_id": "exits", "input": "x"})
    assert "exit status 3" in refusal(refused, 422)
    assert result(rig, "plain")["seen"] == ["x"]


@pytest.mark.parametrize(
    ("library", "cause"), [("keeps_a_pool", "keeps a thread"), ("ends_its_process", "died")]
)
def test_the_log_says_why_each_run_imports_a_library(rig, caplog, library, cause):
    settings = rig.services.settings
    server = ForkServer(settings)
    try:
        server.prepare(Project.hosted(settings.project))
        server.note("lazy", Libraries((library,)))
        server.preload("lazy", lambda: True)
    finally:
        server._stop()
    [warning] = [line for line in caplog.messages if f"imports {library} itself" in line]
    assert cause in warning


def test_an_edit_applies_to_the_next_run(rig):
    assert result(rig, "plain")["prompt"] == "first"
    (rig.project / "prompt.txt").write_text("again")
    assert result(rig, "plain")["prompt"] == "again"
    source = rig.project / "plain.py"
    source.write_text(source.read_text().replace('"edition": 1', '"edition": 2'))
    assert result(rig, "plain")["edition"] == 2
