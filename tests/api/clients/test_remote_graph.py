import uuid

import pytest
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.pregel.remote import RemoteGraph
from langgraph.types import Command


@pytest.fixture
def config():
    return {"configurable": {"thread_id": str(uuid.uuid4())}}


def test_it_pauses_resumes_travels_in_time_and_draws(stack, config):
    graph = RemoteGraph("ask", url=stack.url, api_key="unused")

    [question] = graph.invoke({"log": []}, config)["__interrupt__"]
    paused = graph.get_state(config)
    assert paused.next == ("ask",)
    assert [each.value for each in paused.tasks[0].interrupts] == ["ok?"]
    assert "ok?" in str(question)
    assert graph.invoke(Command(resume="yes"), config) == {"log": ["before", "yes"]}

    history = list(graph.get_state_history(config))
    assert [state.next for state in history] == [(), ("ask",), ("before",), ("__start__",)]
    graph.update_state(paused.config, {"log": ["no"]}, as_node="ask")
    assert graph.get_state(config).values == {"log": ["before", "no"]}
    assert list(graph.get_graph().nodes) == ["__start__", "before", "ask", "__end__"]


def test_a_thread_that_never_ran_has_a_state(stack, thread_id):
    graph = RemoteGraph("ask", url=stack.url, api_key="unused")

    assert graph.get_state({"configurable": {"thread_id": thread_id}}).values == {}


async def test_as_a_node_it_streams_tokens_with_no_thread(buffered_url):
    remote = RemoteGraph("chat", url=buffered_url, api_key="unused")
    parent = (
        StateGraph(MessagesState).add_node("remote", remote).add_edge(START, "remote").compile()
    )
    hello = {"messages": [{"role": "user", "content": "hello"}]}

    parts = [part async for part in parent.astream(hello, stream_mode="messages", subgraphs=True)]
    assert [chunk["content"] for where, (chunk, _) in parts if where] == ["one", " ", "two"]
