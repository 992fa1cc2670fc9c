"""A result reads back as it was given, whatever it shares with its checkpoint."""

import json
from datetime import UTC, datetime

import pytest
from langchain_core.messages import AIMessage, HumanMessage
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

from agentvisor.model.display.jsonable import jsonable
from agentvisor.model.runs import Question, StatusView
from agentvisor.storage.format.records import Blob, Checkpoint
from agentvisor.storage.log.changes import SaveCheckpoint
from agentvisor.storage.log.retain import Limits
from agentvisor.storage.results import find_result, read_values, result_change
from tests.support.logs import World

TEXT = 'a "quoted"\nline ' * 50
CHAT = [HumanMessage(TEXT), AIMessage("", tool_calls=[{"name": "t", "args": {"a": 1}, "id": "1"}])]


def finish(log, run_id, held, shown):
    serde = JsonPlusSerializer()
    channels = {name: Blob(*serde.dumps_typed(value)) for name, value in held.items()}
    checkpoint = Checkpoint("", f"{log.position:04d}", log.snapshot.head_id, "test")
    log.commit([SaveCheckpoint(checkpoint, channels)], at=log.position)
    before = log.snapshot.heap_end
    result = StatusView(values=shown, questions=[Question(id="q", value="ok?")])
    log.commit([log.read(lambda view: result_change(view, run_id, 1, result))], at=log.position)
    return log.snapshot.heap_end - before


def values(log, run_id):
    return read_values(log, find_result(log, log.store, run_id, 1).values_id)


@pytest.mark.parametrize(
    ("held", "shown", "is_shared"),
    [
        (CHAT, jsonable(CHAT), True),
        ({"text": TEXT, "n": 1.5}, {"text": TEXT, "n": 1.5}, True),
        ([TEXT, "secret"], [TEXT, "masked"], False),
        ([TEXT, 1], [TEXT, True], False),
        ({"b": TEXT, "a": 1}, {"a": 1, "b": TEXT}, False),
        ([TEXT, b"raw"], jsonable([TEXT, b"raw"]), False),
        ([TEXT, {1: 2}], [TEXT, {"1": 2}], False),
        ([TEXT, float("nan")], [TEXT, None], False),
        ([TEXT, datetime(2030, 1, 1, tzinfo=UTC)], [TEXT, "2030-01-01T00:00:00+00:00"], True),
    ],
    ids=["messages", "plain", "masked", "bool", "order", "bytes", "key", "nan", "time"],
)
def test_values_read_back_exactly(held, shown, is_shared):
    world = World()
    added = finish(world.open(), "run", {"x": held, "y": 1}, {"y": 1, "x": shown})
    assert json.dumps(values(world.open(), "run")) == json.dumps({"y": 1, "x": shown})
    assert (added < 200) == is_shared


def test_a_result_outlives_the_checkpoint_whose_bytes_it_shares():
    world = World()
    log = world.open()
    log.limits = Limits(checkpoints=1, results=5)
    for run in "abc":
        finish(log, run, {"x": run * 500}, {"x": run * 500})
    log.fold(full=True)
    assert log.view().stored(("", "0000")) is None
    assert [values(log, run) for run in "abc"] == [{"x": run * 500} for run in "abc"]
    assert find_result(log, log.store, "a", 1).questions == [Question(id="q", value="ok?")]
    assert find_result(log, log.store, "unknown", 1) is None
