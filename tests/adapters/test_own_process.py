"""`checkpoint` and `ThreadState` in a user's own process, and the Thread State API over HTTP."""

import json
import random
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from agentvisor import ThreadState, checkpoint
from agentvisor.model.errors import ConfigError, ConflictError
from agentvisor.saves import ledger
from tests.adapters.agent_driver import AgentDriver
from tests.api.client import Thread, body_of, refusal


@pytest.fixture
def thread(stack, monkeypatch):
    """The thread that this process is pointed at. It does not exist yet."""
    thread = Thread(stack.http, uuid.uuid4().hex)
    for name, value in (stack.env | {"AGENTVISOR_THREAD_ID": thread.id}).items():
        monkeypatch.setenv(name, value)
    yield thread
    start_afresh()


def start_afresh():
    """As a new process would."""
    ledger._sessions().close()
    ledger._connect.cache_clear()
    checkpoint._heads_seen.clear()


def put(thread, name, value):
    return thread.http.put(f"{thread.path}/values/{name}", content=json.dumps(value))


def test_saves_are_loaded_by_id_by_key_and_as_the_latest(thread):
    assert checkpoint.load("") is None
    values = [{"a": [1.5, None, 2**70]}, "a\0b\ud800", None, False]
    ids = [checkpoint.save(f"key{n % 3}", value) for n, value in enumerate(values)]
    start_afresh()

    assert [checkpoint.load(each) for each in ids] == values
    assert checkpoint.load("") is False
    assert checkpoint.load(key="key1") == values[1]
    assert checkpoint.load(ids[2], key="key0") == values[0]
    assert checkpoint.load(key="unused") is None
    with pytest.raises(LookupError, match="no checkpoint 'nope'"):
        checkpoint.load("nope")


def test_what_cannot_be_saved_says_why_and_changes_nothing(thread, monkeypatch):
    checkpoint.save("key", "kept")
    loop = []
    loop.append(loop)
    causes = {"set": {1}, "bytes": [b""], "range": float("nan"), "key 1": [{1: 2}], "Circ": loop}
    for cause, value in causes.items():
        with pytest.raises(ValueError, match=f"'key' cannot be saved.*{cause}"):
            checkpoint.save("key", value)
    for key in ("", "__turn__", 7, "k" * 257, "\ud800"):
        with pytest.raises(ValueError, match="a name must be"):
            checkpoint.save(key, 1)
    with pytest.raises(ValueError, match="hosted"):
        checkpoint.ask("well?")
    assert checkpoint.load("") == "kept"

    monkeypatch.delenv("AGENTVISOR_THREAD_ID")
    with pytest.raises(ConfigError, match="AGENTVISOR_THREAD_ID"):
        checkpoint.load("")


def test_a_graphs_checkpoint_is_named_as_such(stack, thread, monkeypatch):
    driver = AgentDriver(stack, "langgraph")
    driver.order("tea")
    monkeypatch.setenv("AGENTVISOR_THREAD_ID", driver.id)

    for checkpoint_id in ("", driver.read("/state")["checkpoint_id"]):
        with pytest.raises(ValueError, match="written by the LangGraph checkpointer"):
            checkpoint.load(checkpoint_id)


def test_a_save_on_a_stale_load_conflicts(thread):
    checkpoint.save("runs", 1)
    assert put(thread, "unrelated", 1).status_code == 204
    checkpoint.save("runs", 2)
    thread.run("tally")

    with pytest.raises(ConflictError, match="load it again"):
        checkpoint.save("runs", 3)
    checkpoint.save("runs", checkpoint.load("") + 1)
    assert thread.read("/state")["values"] == {"runs": 4}


@pytest.mark.parametrize("save", [checkpoint.save, ThreadState().set])
def test_a_growing_value_costs_what_was_added(thread, stack, save):
    def stored():
        return sum(f.stat().st_size for f in (stack.data_dir / "blobs").rglob("log/*"))

    rng, notes, before = random.Random(1), [], stored()
    for _ in range(25):
        notes.append(rng.randbytes(4000).hex())
        save("notes", notes)

    assert stored() - before < 1.25 * 25 * 4000


def test_thread_state_is_the_same_from_python_and_over_http(thread):
    state = ThreadState()
    assert (state.list(), state.get("plan", "none")) == ([], "none")
    state.set("plan", {"steps": 2})
    assert put(thread, "caf%C3%A9%20menu", None).status_code == 204

    assert thread.read("/values/plan") == {"steps": 2}
    assert thread.read("/values") == state.list() == ["café menu", "plan"]
    assert thread.read("/values", prefix="p") == state.list("p") == ["plan"]
    assert state.get("café menu", "missing") is None

    state.delete("café menu", "never set")
    assert thread.http.delete(f"{thread.path}/values/plan").status_code == 204
    assert state.list() == []
    assert "no value 'plan'" in refusal(thread.get("/values/plan"), 404)
    refusal(thread.http.delete(f"{thread.path}/values/plan"), 404)
    refusal(put(thread, "__turn__", 1), 422)
    refusal(thread.http.put(f"{thread.path}/values/plan"), 422)


def test_updates_from_many_threads_are_all_kept(thread):
    def add(_):
        ThreadState().update(lambda get: {"n": (get("n") or 0) + 1})

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add, range(12)))

    assert thread.read("/values/n") == 12


def test_thread_state_sits_beside_a_graph(stack):
    driver = AgentDriver(stack, "langgraph")
    driver.order("refund")
    put(driver, "given", [1])

    assert driver.approve({"approved": True})["done"][-1] == "pay of refund"
    driver.run("graph_remembers", {"done": []})
    copy = Thread(stack.http, body_of(driver.post("/copy"))["thread_id"])
    assert copy.read("/values/seen") == [1]


def test_a_busy_thread_refuses_other_writers(stack):
    thread = Thread.create(stack.http)
    run = thread.start("lingers")

    assert "busy" in refusal(put(thread, "plan", 1), 409)
    thread.post(f"/runs/{run['run_id']}/cancel")
