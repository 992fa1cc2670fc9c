"""Each of these fails if LangGraph stops obeying a patch."""

import operator
from dataclasses import dataclass
from typing import Annotated, TypedDict

import pytest
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.errors import GraphRecursionError
from langgraph.graph import StateGraph

from agentvisor.langgraph import patches


def test_a_saver_with_no_serializer_takes_the_default(monkeypatch):
    monkeypatch.setattr(BaseCheckpointSaver, "serde", BaseCheckpointSaver.serde)  # to restore it
    serde = JsonPlusSerializer()
    patches.set_default_serde(serde)
    assert InMemorySaver().serde is serde


def test_a_class_is_rebuilt_once_its_module_names_it():
    @dataclass
    class Local:
        number: int

    serde = JsonPlusSerializer(allowed_msgpack_modules=[Local])
    saved = serde.dumps_typed(Local(1))
    assert serde.loads_typed(saved) != Local(1)
    patches.make_importable(Local, __name__, "Local")
    assert serde.loads_typed(saved) == Local(1)


class State(TypedDict):
    steps: Annotated[list, operator.add]


def test_only_the_root_graph_has_spent_part_of_the_limit():
    def steps_taken(taken, *, nested):
        steps = []
        loop = StateGraph(State).add_node("step", lambda state: steps.append(1))
        graph = loop.set_entry_point("step").add_edge("step", "step").compile()
        if nested:
            graph = StateGraph(State).add_node("inner", graph).set_entry_point("inner").compile()
        limit = patches.PartlySpent(10)
        limit.taken = taken
        with pytest.raises(GraphRecursionError):
            graph.invoke({"steps": []}, {"recursion_limit": limit})
        return len(steps)

    assert steps_taken(4, nested=False) == steps_taken(0, nested=False) - 4
    assert steps_taken(4, nested=True) == steps_taken(0, nested=True) == 10
