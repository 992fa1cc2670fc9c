import asyncio
from functools import partial

import pytest

from agentvisor.langgraph.hosted.factories import is_factory
from agentvisor.langgraph.hosted.source import hosted_graph
from agentvisor.langgraph.private_api import ExecutionRuntime
from tests.langgraph.hosted.project import entries

FLAVOURED = [name for name in vars(entries) if name.startswith(("by_", "cached", "with_"))]
PLAIN = [name for name in vars(entries) if name.startswith("plain")]


@pytest.mark.parametrize("name", FLAVOURED)
def test_a_factory_is_given_what_it_asks_for(name):
    config = {"configurable": {"flavour": "mint", "graph_id": name, "langgraph_auth_user": None}}
    runtime = partial(
        ExecutionRuntime, access_context="threads.create_run", context={"flavour": "mint"}
    )

    async def run():
        async with hosted_graph(getattr(entries, name), config, runtime) as (graph, _):
            return await graph.copy({"checkpointer": None}).ainvoke({})

    assert is_factory(getattr(entries, name))
    assert asyncio.run(run()) == {"made_with": "mint"}


@pytest.mark.parametrize("factory", [entries.from_table, entries.importing_late])
def test_a_factory_is_known_by_what_it_returns(factory):
    assert is_factory(factory)


@pytest.mark.parametrize("source", [*(getattr(entries, name) for name in PLAIN), len, dict, 5])
def test_nothing_else_is_taken_for_a_factory(source):
    assert not is_factory(source)
