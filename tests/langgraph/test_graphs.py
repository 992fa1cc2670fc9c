"""Real graphs behave as they do on LangGraph's in-memory saver."""

import asyncio
import itertools
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from langchain_core.messages import RemoveMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.errors import GraphDrained
from langgraph.func import entrypoint, task
from langgraph.runtime import RunControl
from langgraph.types import Command, interrupt

from agentvisor.model.errors import InvalidError, NotFoundError
from tests.langgraph.graphs import asks, chain, chat, on, parallel, plain, says, turn


def with_subgraphs(saver):
    inner = chain(None, says("in"), chain(None, asks))
    graph = parallel(saver, says("a"), inner, says("z"))
    return graph, [{"log": ["go"]}, Command(resume="yes"), {"log": ["again"]}]


def with_remembering_subgraph(saver):
    return chain(saver, chain(True, says("in"))), [{"log": [1]}, {"log": [2]}]


def with_delta_and_transcript(saver):
    return chat(saver), [turn(number) for number in range(5)]


def functional(saver):
    draws = itertools.count()
    draw = task(lambda: next(draws), name="draw")

    @entrypoint(checkpointer=saver)
    def flow(start, previous=None):
        drawn = [draw().result(), draw().result()]
        return {"log": [previous, start, drawn, interrupt("well?")]}

    return flow, ["one", Command(resume="yes"), "two", Command(resume="no")]


def history_of(graph, config):
    return [
        (plain(state.values or {}), state.next, state.metadata["step"], len(state.interrupts))
        for state in graph.get_state_history(config)
    ]


@pytest.mark.parametrize("durability", ["sync", "async", "exit"])
@pytest.mark.parametrize("is_async", [False, True], ids=["invoke", "ainvoke"])
@pytest.mark.parametrize(
    "build", [with_subgraphs, with_remembering_subgraph, with_delta_and_transcript, functional]
)
def test_results_and_history_match(build, is_async, durability, open_saver, config):
    def play(saver):
        graph, inputs = build(saver)
        call = graph.ainvoke if is_async else graph.invoke
        results = (call(each, config, durability=durability) for each in inputs)
        return [plain(asyncio.run(result) if is_async else result) for result in results]

    memory = InMemorySaver()

    assert play(open_saver()) == play(memory)
    assert history_of(build(open_saver())[0], config) == history_of(build(memory)[0], config)


def test_forks_and_edits_match(open_saver, config):
    def play(saver, reopen):
        graph = chat(saver)
        for number in range(3):
            graph.invoke(turn(number), config)
        past = list(graph.get_state_history(config))
        graph.invoke(turn("branch"), past[3].config)
        graph.invoke(None, past[1].config)
        first = graph.get_state(config).values["messages"][0]
        graph.update_state(config, {"log": ["edit"], "messages": [RemoveMessage(first.id)]})
        graph.invoke(turn("after"), config)
        graph.update_state(past[6].config, turn("old edit"))
        return history_of(chat(reopen()), config)

    memory = InMemorySaver()

    assert play(open_saver(), open_saver) == play(memory, lambda: memory)


def test_a_paused_subgraph_is_read_by_its_address_alone(open_saver, config):
    chain(open_saver(), chain(None, says("in"), asks)).invoke({"log": []}, config)

    graph = chain(open_saver(), chain(None, says("in"), asks))
    inner = graph.get_state(config, subgraphs=True).tasks[0].state

    assert (inner.values, inner.next) == ({"log": ["in"]}, ("n1",))
    assert open_saver().get_tuple(inner.config).checkpoint["channel_values"]["log"] == ["in"]


def test_an_answer_by_id_settles_only_its_question(saver, config):
    graph = chain(saver, parallel(None, asks, asks))
    first, second = graph.invoke({"log": []}, config)["__interrupt__"]

    with pytest.raises(RuntimeError, match="interrupt id"):
        graph.invoke(Command(resume="both?"), config)
    left = graph.invoke(Command(resume={first.id: "one"}), config)["__interrupt__"]

    assert [question.id for question in left] == [second.id]
    assert sorted(graph.invoke(Command(resume={second.id: "two"}), config)["log"]) == ["one", "two"]


def test_input_sent_again_under_its_run_id_applies_once(open_saver, config):
    config["configurable"]["run_id"] = "run-1"
    chain(open_saver(), says("a")).invoke({"log": ["go"]}, config)

    assert chain(open_saver(), says("a")).invoke({"log": ["go"]}, config) == {"log": ["go", "a"]}


def test_an_unknown_checkpoint_does_not_restart_the_thread_from_nothing(saver, config):
    graph = chain(saver, says("a"))
    graph.invoke({"log": []}, config)

    with pytest.raises(NotFoundError, match="no checkpoint nowhere"):
        graph.invoke({"log": []}, on(**config["configurable"], checkpoint_id="nowhere"))
    assert graph.get_state(config).values == {"log": ["a"]}


def test_a_drained_run_carries_on_with_nothing_rerun(open_saver, config):
    control, ran = RunControl(), []

    def drains(state):
        ran.append(1)
        control.request_drain("test")
        return {"log": ["a"]}

    with pytest.raises(GraphDrained):
        chain(open_saver(), drains, says("b")).invoke({"log": []}, config, control=control)

    assert chain(open_saver(), drains, says("b")).invoke(None, config) == {"log": ["a", "b"]}
    assert ran == [1]


@pytest.mark.parametrize("durability", ["sync", "async", "exit"])
async def test_cancelling_keeps_what_siblings_finished(durability, open_saver, config):
    async def hangs(state):
        await asyncio.Event().wait()

    graph, finished = parallel(open_saver(), says("done"), hangs), asyncio.Event()

    async def run():
        async for _ in graph.astream({"log": []}, config, durability=durability):
            finished.set()

    running = asyncio.create_task(run())
    await finished.wait()
    running.cancel()
    with pytest.raises(asyncio.CancelledError):
        await running

    resumed = parallel(open_saver(), says("rerun"), says("b"))
    assert await resumed.ainvoke(None, config) == {"log": ["done", "b"]}


@pytest.mark.parametrize("pending_writes", [True, False])
def test_more_threads_run_at_once_than_are_kept_open(pending_writes, open_saver, monkeypatch):
    monkeypatch.setattr("agentvisor.hosting.kept_sessions._MAX_OPEN", 1)
    graph, together = chat(open_saver(pending_writes=pending_writes)), threading.Barrier(6)

    def converse(name):
        together.wait()
        for number in range(2):
            graph.invoke(turn(number), on(name))

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(converse, "abcdef"))

    reader = chat(open_saver())
    for name in "abcdef":
        assert reader.get_state(on(name)).values["log"] == [0, "reply", 1, "reply"]


def test_the_thread_id_falls_back_to_the_environment(saver, monkeypatch):
    graph, nameless = chain(saver, says("a")), {"configurable": {"user": "u"}}
    with pytest.raises(InvalidError, match="AGENTVISOR_THREAD_ID"):
        graph.invoke({"log": []}, nameless)

    monkeypatch.setenv("AGENTVISOR_THREAD_ID", "ambient")
    graph.invoke({"log": [1]}, nameless)
    graph.invoke({"log": [2]}, on(None))
    graph.with_config(configurable={"thread_id": "ambient"}).invoke({"log": [3]})
    graph.invoke({"log": ["other"]}, on(0))

    assert graph.get_state(on("ambient")).values == {"log": [1, "a", 2, "a", 3, "a"]}
    assert graph.get_state(on("0")).values == {"log": ["other", "a"]}


@pytest.mark.parametrize("thread_id", ["x" * 3000, "é" * 129, ""])
def test_a_thread_id_out_of_bounds_is_refused_up_front(thread_id, saver):
    with pytest.raises(InvalidError, match="1 to 256 bytes"):
        chain(saver, pytest.fail).invoke({"log": []}, on(thread_id))


@pytest.mark.parametrize("thread_id", ["é" * 128, "../a/b c?'\""])
def test_any_other_text_names_a_thread(thread_id, open_saver):
    chain(open_saver(), says("a")).invoke({"log": []}, on(thread_id))

    assert open_saver().get(on(thread_id))["channel_values"]["log"] == ["a"]
