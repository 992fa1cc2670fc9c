"""What can be saved, what is refused, and what must not be stored."""

import math
import os
import random
import subprocess
import sys
from fractions import Fraction
from typing import Any, Generic, TypedDict, TypeVar

import pytest
from langchain_core.messages import HumanMessage
from langgraph.checkpoint.serde.encrypted import EncryptedSerializer
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.types import interrupt
from pydantic import BaseModel

from agentvisor.model.errors import InvalidError, TooLargeError
from tests.langgraph.graphs import chain, chat, on, plain, put, says, stored_files, thread_of, turn

T = TypeVar("T")


class Box(BaseModel, Generic[T]):
    item: T


class Held(TypedDict):
    value: Any


def test_nul_and_nan_read_back_unchanged(open_saver, config):
    config = on(thread_of(config), user="a\0b") | {"metadata": {"note": "c\0d"}}
    value = [HumanMessage("a\0b", id="1"), math.nan]
    chain(open_saver(), lambda _: {"value": value}, state=Held).invoke({"value": 0}, config)

    [saved] = open_saver().list(config, filter={"note": "c\0d"}, limit=1)

    message, number = saved.checkpoint["channel_values"]["value"]
    assert (message, math.isnan(number), saved.metadata["user"]) == (value[0], True, "a\0b")


def test_a_lone_surrogate_becomes_a_question_mark_except_in_metadata(open_saver, config):
    graph = chain(open_saver(), lambda state: interrupt(state["value"]), state=Held)
    graph.invoke({"value": "a\ud800b"}, config | {"metadata": {"note": "a\ud800b"}})

    state = chain(open_saver(), says(""), state=Held).get_state(config)

    assert state.values["value"] == state.interrupts[0].value == "a?b"
    assert state.metadata["note"] == "a\ud800b"


@pytest.mark.parametrize("value", [2**64, range(3), Fraction(1, 3)], ids=repr)
def test_an_unsaveable_value_is_refused_by_its_channel(value, saver, config):
    graph = chain(saver, lambda _: {"value": value}, state=Held)

    with pytest.raises(TypeError, match="channel 'value' cannot be saved"):
        graph.invoke({"value": "before"}, config, durability="sync")
    assert graph.get_state(config).values == {"value": "before"}


def test_folding_and_copying_move_bytes_and_decode_nothing(open_saver, config):
    class Recorder(JsonPlusSerializer):
        def loads_typed(self, data):
            return super().loads_typed(data) if b"versions_seen" in data[1] else tuple(data)

    values = {"pairs": {(1, 2)}, "box": Box[int](item=1), "error": KeyError("k")}
    saver = open_saver()
    put(saver, put(saver, config), values)
    blind = open_saver()
    blind.serde = None
    blind.prune([thread_of(config)])
    blind.copy_thread(thread_of(config), "copy")

    stored = open_saver(serde=Recorder()).get(on("copy"))["channel_values"]

    assert stored == {name: saver.serde.dumps_typed(value) for name, value in values.items()}


def test_a_callers_serde_handles_every_value(open_saver, config):
    class Reverser:
        def encrypt(self, plaintext):
            return "reversed", plaintext[::-1]

        def decrypt(self, ciphername, ciphertext):
            return ciphertext[::-1]

    class Checked(EncryptedSerializer):
        def loads_typed(self, data):
            assert data[0].endswith("+reversed")
            return super().loads_typed(data)

    for number in range(2):
        state = chat(open_saver(serde=Checked(Reverser()))).invoke(turn(number), config)

    assert plain(state) == ([0, "reply", 1, "reply"], ["turn 0", "seen 1", "turn 1", "seen 3"])
    with pytest.raises(NotImplementedError, match="reversed"):
        open_saver().get(config)


STRICT = """
from dataclasses import dataclass
from typing import Any, TypedDict
from langgraph.graph import START, StateGraph
from agentvisor.langgraph import AgentVisorCheckpointer

@dataclass
class Named:
    n: int

@dataclass
class Unnamed:
    n: int

class State(TypedDict):
    named: Named
    unnamed: Any

builder = StateGraph(State).add_node("n", lambda state: {}).add_edge(START, "n")
saver = AgentVisorCheckpointer()
graph = builder.compile(checkpointer=saver).with_config(configurable={"thread_id": "strict"})
assert graph.checkpointer is not saver
graph.invoke({"named": Named(1), "unnamed": Unnamed(2)})
print(graph.get_state(graph.config).values, len(list(saver.list(graph.config))))
"""


def test_strict_msgpack_revives_only_what_the_schema_names(environment):
    strict = os.environ | {"LANGGRAPH_STRICT_MSGPACK": "true"}

    printed = subprocess.check_output([sys.executable, "-c", STRICT], env=strict, timeout=120)

    assert printed.decode().strip() == "{'named': Named(n=1), 'unnamed': {'n': 2}} 3"


@pytest.mark.parametrize("value", [{1}, b"bytes", math.inf, [{"deep": object()}]])
def test_metadata_that_is_not_json_is_refused_by_its_key(value, saver, config):
    with pytest.raises(InvalidError, match="metadata key 'odd' is not JSON"):
        put(saver, config, metadata={"fine": 1, "odd": value})
    assert saver.get(config) is None


def test_secrets_in_configurable_are_not_stored(open_saver, config):
    names = ["api_key", "openaiApiKey", "x-auth-token", "db_password", "client_secret"]
    secrets = dict.fromkeys(names, "hunter2") | {"database": "postgres://me:hunter2@db/app"}
    given = on(thread_of(config), model="small", max_tokens=5, **secrets)
    chain(open_saver(), chain(None, says("a"))).invoke({"log": []}, given)

    saved = list(open_saver().list(on(thread_of(config))))

    assert len(saved) == 6
    assert "hunter2" not in repr(saved)
    assert {(each.metadata["model"], each.metadata["max_tokens"]) for each in saved} == {
        ("small", 5)
    }


def test_a_state_of_100_mb_is_stored_once(open_saver, config, tmp_path):
    value = random.Random(0).randbytes(100_000_000)
    with open_saver() as saver:
        first = put(saver, config, {"value": value})
        before = set(stored_files(tmp_path))
        saver.put_writes(first, [("value", value + b"more")], "t")
        put(saver, first, {"value": value + b"more"})

    latest = open_saver().get_tuple(config)

    is_intact = latest.checkpoint["channel_values"]["value"] == value + b"more"
    assert is_intact
    added = set(stored_files(tmp_path, "/log/")) - before
    assert 0 < sum(file.stat().st_size for file in added) < 10_000


def test_past_the_limit_the_error_gives_the_size_and_the_largest_channels(
    open_saver, config, monkeypatch
):
    monkeypatch.setenv("AGENTVISOR_STORAGE_MAX_STATE_BYTES", "10000")
    saver = open_saver()
    first = put(saver, config, {"notes": b"n" * 3000})
    saver.put_writes(first, [("pages", b"p" * 20_000)], "t")

    with pytest.raises(TooLargeError) as refusal:
        put(saver, first, {"notes": b"n" * 3000, "pages": b"p" * 20_000})

    assert str(refusal.value) == (
        "the state is 23,000 bytes, past storage.max_state_bytes (10,000). "
        "Its largest channels: pages (20,000), notes (3,000)"
    )
    assert open_saver().get_tuple(config).pending_writes == [("t", "pages", b"p" * 20_000)]
