"""Each of these fails if LangGraph changes something private that AgentVisor relies on."""

import dataclasses
import os
import re
import subprocess
import sys
from pathlib import Path
from typing import TypedDict, get_args

import pytest
from langgraph._internal import _constants
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.config import get_store
from langgraph.graph import StateGraph
from langgraph.runtime import RunControl
from langgraph.store.memory import InMemoryStore
from langgraph_sdk.runtime import ServerRuntime

from agentvisor.langgraph import private_api
from agentvisor.langgraph.hosted import ambient


@dataclasses.dataclass
class Order:
    number: int


class State(TypedDict, total=False):
    order: Order


def graph_of(node, **options):
    return StateGraph(State).add_node("only", node).set_entry_point("only").compile(**options)


def test_what_a_node_finds_in_its_config():
    seen, saver, control = [], InMemorySaver(), RunControl()
    outside = {"configurable": {"thread_id": "t"}}
    graph = graph_of(lambda state, config: seen.append(config), checkpointer=saver)
    graph.invoke({}, outside, control=control, durability="exit")
    [config] = seen
    assert private_api.is_in_task(config)
    assert not private_api.is_in_task(outside)
    assert private_api.task_of(config).thread_id == "t"
    assert private_api.control_of(config) is control
    assert private_api.checkpointer_of(config).storage is saver.storage
    assert private_api.durability_of(config) == "exit"


def test_where_get_store_looks():
    store = InMemoryStore()
    with ambient.configured(private_api.with_store({"configurable": {}}, store)):
        assert get_store() is store


def test_the_recursion_limit_is_the_one_that_a_graph_runs_with():
    limits = []
    plain = graph_of(lambda state, config: limits.append(config.get("recursion_limit")))
    own = plain.with_config(recursion_limit=7)
    for graph, config in [(own, {}), (own, {"recursion_limit": 9})]:
        graph.invoke({}, config)
        assert private_api.recursion_limit(graph, config) == limits[-1]
    assert private_api.recursion_limit(plain, {}) > 9


def test_a_schema_names_its_classes():
    assert (__name__, "Order") in private_api.types_named_by([State], {})


def test_compiling_in_strict_mode_records_the_classes():
    check = (
        f"from {__name__} import *\n"
        "assert (Order.__module__, 'Order') in private_api.compiled_allowlist(graph_of(print))"
    )
    environment = os.environ | {"LANGGRAPH_STRICT_MSGPACK": "true"}
    root = Path(__file__).parents[2]
    subprocess.run([sys.executable, "-c", check], env=environment, cwd=root, check=True)


@pytest.mark.parametrize(("allowed", "kind"), [([(__name__, "Order")], Order), ([], dict)])
def test_a_serializer_asks_as_it_loads(allowed, kind):
    answers = []
    serde = JsonPlusSerializer(**private_api.deciding_by(answers))
    answers += allowed
    assert type(serde.loads_typed(serde.dumps_typed(Order(1)))) is kind


def test_a_server_runtime_is_one_of_two_classes():
    variants = [each.__origin__ for each in get_args(ServerRuntime.__value__)]
    assert variants == [private_api.ExecutionRuntime, private_api.ReadRuntime]
    fields = [field.name for field in dataclasses.fields(private_api.ExecutionRuntime)]
    assert fields == ["access_context", "user", "store", "context"]


def test_the_channel_of_a_handled_error():
    assert private_api.ERROR_SOURCE == _constants.ERROR_SOURCE_NODE


@pytest.mark.parametrize(
    ("name", "fields"),
    [
        ("Transcript", "transcript_id entries has_later_entries"),
        ("TranscriptEntry", "seq message_id value search_text"),
        ("TranscriptRef", "transcript_id head"),
        ("TranscriptWrite", "transcript_id base head entries parent_transcript_id fork_seq"),
    ],
)
def test_the_fields_of_a_transcript(name, fields):
    assert " ".join(getattr(private_api, name).__annotations__) == fields


def test_no_other_file_reaches_into_langgraph():
    private = re.compile(
        r"__pregel_|_serde_allowlist|from langgraph\S*(\._| import \(?\s*_[A-Za-z])"
    )
    package = Path(private_api.__file__).parent
    files = [*package.rglob("*.py"), *package.with_name("guest").rglob("*.py")]
    reaching = {file.name for file in files if private.search(file.read_text())}
    assert reaching == {"private_api.py", "patches.py"}
