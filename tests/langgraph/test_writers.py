"""One writer for each thread, from any thread or loop, and what a fault leaves behind."""

import asyncio
import multiprocessing
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.runtime import RunControl
from langgraph.types import Command

from agentvisor.model.errors import ConflictError, DamageError, UnavailableError
from agentvisor.storage.blobs import open_store
from tests.langgraph.graphs import asks, chain, on, parallel, put, says, stored_files, thread_of
from tests.support.logs import FaultyStore, fail_once


@pytest.mark.parametrize("shared", [True, False], ids=["one saver", "two savers"])
@pytest.mark.parametrize("durability", ["sync", "exit"])
def test_the_writer_that_was_overtaken_gets_a_conflict(shared, durability, open_saver, config):
    saver = open_saver()
    rival = chain(saver if shared else open_saver(), says("rival"))
    rival.invoke({"log": []}, config)

    def overtaken(state):
        with ThreadPoolExecutor(1) as elsewhere:
            elsewhere.submit(rival.invoke, {"log": []}, config).result()
            elsewhere.submit(slow.get_state, config).result()  # a read hides nothing
        return {"log": ["slow"]}

    slow = chain(saver, overtaken)
    with pytest.raises(ConflictError, match="another writer"):
        slow.invoke({"log": []}, config, durability=durability)

    assert slow.get_state(config).values["log"][-2:] == ["rival", "rival"]
    assert chain(saver, says("next")).invoke({"log": []}, config)["log"][-1] == "next"


@pytest.mark.parametrize("shared", [True, False], ids=["one saver", "two savers"])
async def test_of_two_simultaneous_answers_one_is_saved(shared, open_saver, config):
    savers, together = [open_saver(), open_saver()], asyncio.Barrier(2)

    async def asks_together(state):
        answer = asks(state)
        await together.wait()
        return answer

    graphs = [chain(savers[0 if shared else i], asks_together) for i in range(2)]
    await graphs[0].ainvoke({"log": []}, config)
    by_id = (await graphs[0].aget_state(config)).interrupts[0].id

    results = await asyncio.gather(
        *(g.ainvoke(Command(resume={by_id: i}), config) for i, g in enumerate(graphs)),
        return_exceptions=True,
    )

    [winner] = [result for result in results if not isinstance(result, ConflictError)]
    assert (await graphs[1].aget_state(config)).values == winner


def test_an_edit_of_what_has_since_changed_gets_a_conflict(open_saver, config):
    saver = open_saver()
    put(saver, config, {"v": 1})
    read = saver.get_tuple(config).config
    put(open_saver(), read, {"v": "rival"})

    with pytest.raises(ConflictError):
        put(saver, read, {"v": "stale"})
    put(saver, saver.get_tuple(config).config, {"v": "fresh"})


def test_an_edit_of_an_empty_thread_does_not_bury_its_first_run(open_saver, config):
    saver = open_saver()
    assert saver.get_tuple(config) is None
    put(open_saver(), config, {"v": "rival"})

    with pytest.raises(ConflictError):
        put(saver, config, {"v": "stale"})
    assert saver.get(config)["channel_values"] == {"v": "rival"}


def test_the_latest_delta_history_includes_another_writers(open_saver, config):
    saver, rival = open_saver(), open_saver()
    first = put(saver, config)
    rival.put_writes(first, [("log", "theirs")], "t")
    put(rival, first)

    history = saver.get_delta_channel_history(config=config, channels=["log"])

    assert history == {"log": {"writes": [("t", "log", "theirs")]}}


def test_savers_can_take_turns(open_saver, config):
    graphs = [chain(open_saver(), says(name)) for name in "ab"]

    for graph in graphs * 2:
        state = graph.invoke({"log": []}, config)

    assert state == {"log": list("abab")}


@pytest.mark.parametrize("inherits", [True, False])
def test_a_node_can_run_a_graph_on_another_thread(inherits, open_saver, config):
    saver = open_saver()
    side, elsewhere = chain(saver, says("side")), chain(open_saver(), says("elsewhere"))
    elsewhere.invoke({"log": []}, on("side"))

    def delegates(state, config):
        inherited = config["configurable"] if inherits else {}
        return side.invoke({"log": []}, on(**inherited | {"thread_id": "side"}))

    for _ in range(2):
        state = chain(saver, delegates).invoke({"log": []}, config)
        elsewhere.invoke({"log": []}, on("side"))

    assert state["log"][-1] == "side"


def test_a_subgraph_with_a_control_of_its_own_is_no_rival(saver, config):
    inner = chain(None, says("in"))
    graph = chain(saver, lambda state: inner.invoke(state, control=RunControl()), says("out"))

    assert graph.invoke({"log": []}, config, durability="sync") == {"log": ["in", "out"]}


@pytest.mark.parametrize("shared", [True, False], ids=["one saver", "two savers"])
def test_a_slow_writer_cannot_bring_a_deleted_thread_back(shared, open_saver, config):
    saver = open_saver()
    deleter = saver if shared else open_saver()
    kept = put(saver, config, {"v": 1})
    deleter.delete_thread(thread_of(config))
    with pytest.raises(ConflictError):
        put(saver, kept, {"v": 2})

    def deletes(state):
        deleter.delete_thread("running")
        return {"log": ["late"]}

    with pytest.raises(ConflictError):
        chain(saver, deletes).invoke({"log": []}, on("running"), durability="sync")

    assert list(open_saver().list(config)) == list(open_saver().list(on("running"))) == []
    assert chain(saver, says("new")).invoke({"log": []}, on("running")) == {"log": ["new"]}


async def test_one_saver_serves_threads_and_loops_at_once(saver):
    graph, together = chain(saver, says("a"), says("b")), threading.Barrier(4)

    def converse(number):
        together.wait()
        graph.invoke({"log": [number]}, on(number))
        return asyncio.run(graph.ainvoke({"log": []}, on(number)))

    results = await asyncio.gather(*(asyncio.to_thread(converse, n) for n in range(1, 5)))

    assert results == [{"log": [n, *"abab"]} for n in range(1, 5)]
    assert graph.invoke({"log": []}, on("sync call on a loop")) == {"log": ["a", "b"]}


def test_a_used_saver_is_refused_after_a_fork(saver, config):
    saved = put(saver, config)

    def child():
        with pytest.raises(RuntimeError, match="cannot cross a fork"):
            put(saver, saved)

    process = multiprocessing.get_context("fork").Process(target=child, daemon=True)
    process.start()
    process.join(60)
    assert process.exitcode == 0


@pytest.mark.stack_only
def test_commits_need_no_worker_and_an_open_thread_no_temporal(open_saver, config, monkeypatch):
    def unreachable(*_, **__):
        raise UnavailableError("Temporal is down")

    graph = chain(open_saver(), says("a"))
    graph.invoke({"log": []}, config)
    with monkeypatch.context() as outage:
        for call in "describe", "publish":
            outage.setattr(f"agentvisor.temporal.client.Workflows.{call}", unreachable)
        graph.invoke({"log": []}, config)
        graph.checkpointer.close()

    assert open_saver().get(config)["channel_values"]["log"] == ["a", "a"]


def test_a_connection_that_closes_while_a_node_runs_is_opened_again(open_saver, config, minio_url):
    store, closed = open_store(minio_url), []

    def hangs_up(state):
        pools = store.client._endpoint.http_session._manager.pools
        idle = [each for key in pools.keys() for each in pools[key].pool.queue if each]  # noqa: SIM118
        closed.extend(each.sock.shutdown(socket.SHUT_RDWR) for each in idle if each.sock)
        return {"log": ["a"]}

    graph = chain(open_saver(store=store), hangs_up)
    graph.invoke({"log": []}, config, durability="sync")

    assert closed
    saved = chain(open_saver(store=store), says("")).get_state_history(config)
    assert [state.values["log"] for state in saved] == [["a"], [], []]


@pytest.mark.parametrize("moment", ["before", "after"])
def test_after_a_failed_save_the_step_is_stored_once(moment, open_saver, config, environment):
    store = FaultyStore(open_store(environment["AGENTVISOR_STORAGE_URL"]))

    def drops(state):
        store.hook = fail_once(moment, "create")
        return {"log": ["a"]}

    saver = open_saver(store=store)
    with pytest.raises(UnavailableError):
        chain(saver, drops, says("b")).invoke({"log": []}, config, durability="sync")

    assert chain(saver, says("a"), says("b")).invoke(None, config) == {"log": ["a", "b"]}


@pytest.mark.parametrize("harm", ["missing", "truncated", "flipped"])
def test_an_unreadable_value_is_never_partial_state(harm, open_saver, config, fold, tmp_path):
    chain(open_saver(), says(repr(list(range(5000))))).invoke({"log": []}, config)
    fold(config, full=True)
    [pack] = stored_files(tmp_path, "/packs/")
    data = bytearray(pack.read_bytes())
    data[len(data) // 3] ^= 1
    pack.unlink()
    if harm != "missing":
        pack.write_bytes(data if harm == "flipped" else data[:100])

    with pytest.raises(DamageError, match=pack.name):
        chain(open_saver(), pytest.fail).invoke({"log": []}, config)


@pytest.mark.parametrize("size", [100, 1_100_000])
def test_only_a_large_state_is_serialized_on_the_savers_own_threads(size, open_saver, config):
    class Watched(JsonPlusSerializer):
        def dumps_typed(self, value):
            if isinstance(value, dict) and "channel_versions" in value:
                is_savers.add(threading.current_thread().name.startswith("agentvisor-saver"))
            return super().dumps_typed(value)

    is_savers = set()
    graph = chain(open_saver(serde=Watched()), says("a"))
    graph.invoke({"log": ["x" * size]}, config)
    is_savers.clear()
    graph.invoke({"log": []}, config)

    assert is_savers == {size > 100}


def test_a_subgraphs_step_is_stored_before_its_next_begins(open_saver, config):
    reader = open_saver()

    def reads_back(state, config):
        namespace = config["configurable"]["checkpoint_ns"].rpartition("|")[0]
        stored = reader.get(on(thread_of(config), checkpoint_ns=namespace))
        return {"log": [stored["channel_values"]["log"] == state["log"]]}

    inner = chain(None, reads_back, reads_back, reads_back)
    state = parallel(open_saver(), *[inner] * 8).invoke({"log": []}, config, durability="sync")

    assert state["log"] == [True] * 24
