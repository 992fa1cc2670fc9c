"""One graph, in each of the ways that a project may hand it over."""

from desk.approval import asynchronous, build
from langgraph.checkpoint.memory import InMemorySaver

from agentvisor.langgraph import AgentVisorCheckpointer

no_checkpointer = build().compile()
no_checkpointer_async = build(asynchronous).compile()
in_memory = build().compile(checkpointer=InMemorySaver())
in_memory_async = build(asynchronous).compile(checkpointer=InMemorySaver())
agentvisor = build().compile(checkpointer=AgentVisorCheckpointer())
agentvisor_async = build(asynchronous).compile(checkpointer=AgentVisorCheckpointer())
uncompiled = build()


def factory():
    return build().compile()


def factory_with_config(config):
    assert config["configurable"]["thread_id"]
    return build().compile()


async def factory_async():
    return build(asynchronous).compile()
