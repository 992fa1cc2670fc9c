"""Ordinary graphs over real text. Each knows its input, and the state that it must end in."""

import operator
import random
import sysconfig
import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, TypedDict

import zstandard
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage
from langchain_core.runnables import RunnableConfig
from langgraph.channels import DeltaChannel
from langgraph.graph import END, START, StateGraph, add_messages
from langgraph.types import Send

State = dict[str, Any]
Builder = StateGraph[Any, Any, Any, Any]
Reducer = Callable[[Any, Any], Any]


@dataclass(frozen=True)
class Workload:
    name: str
    build: Callable[[bool], Builder]
    """The graph, with its growing channel as a `DeltaChannel` or not."""
    turns: Sequence[State]
    """The input of each invocation."""
    expected: State
    content: str
    """Every distinct piece of text, once."""

    @property
    def floor(self) -> int:
        return len(zstandard.compress(self.content.encode(), 3))


class Text:
    """The standard library's source, handed out in order so that nothing is given twice."""

    def __init__(self) -> None:
        self._files = iter(sorted(Path(sysconfig.get_path("stdlib")).glob("*.py")))
        self._unread = ""
        self.taken: list[str] = []

    def take(self, length: int) -> str:
        while len(self._unread) < length:
            self._unread += next(self._files).read_text(encoding="utf-8")
        piece, self._unread = self._unread[:length], self._unread[length:]
        self.taken.append(piece)
        return piece


def new_config() -> RunnableConfig:
    return {"configurable": {"thread_id": uuid.uuid4().hex}, "recursion_limit": 1_000_000}


def chat(turns: int, keep: int | None = None) -> Workload:
    """Five checkpoints a turn: the input, the question, a tool call, its result and the answer."""
    text, chance = Text(), random.Random(0)

    def new_id() -> str:
        return str(uuid.UUID(int=chance.getrandbits(128), version=4))

    script: list[BaseMessage] = []
    for turn in range(turns):
        call_id = f"call_{chance.getrandbits(96):024x}"
        call = {"name": "read", "args": {"page": turn}, "id": call_id}
        script += [
            HumanMessage(text.take(200), id=new_id()),
            AIMessage("", tool_calls=[call], id=new_id()),
            ToolMessage(text.take(4000), tool_call_id=call_id, id=new_id()),
            AIMessage(text.take(600), id=new_id()),
        ]
    reply_to = {message.id: reply for message, reply in pairwise(script)}

    def reply(state: State) -> State:
        scripted = reply_to[state["messages"][-1].id]
        # Text of its own, as a model's would be, so that the state's memory is not the script's.
        content = str(scripted.content).encode().decode()
        return {"messages": [scripted.model_copy(update={"content": content})]}

    def add_and_trim(old: Any, new: Any) -> Any:
        return add_messages(old, new)[-(keep or 0) :]  # type: ignore[index]

    def build(delta: bool) -> Builder:
        reducer = add_and_trim if keep else add_messages
        graph = _graph(messages=_channel(list, reducer, delta))
        graph.add_node("model", reply).add_node("tools", reply)
        graph.add_edge(START, "model").add_edge("tools", "model")
        return graph.add_conditional_edges(
            "model", lambda state: "tools" if state["messages"][-1].tool_calls else END
        )

    inputs = [{"messages": [question]} for question in script[::4]]
    expected = {"messages": script[-(keep or 0) :]}
    return Workload("window" if keep else "chat", build, inputs, expected, "".join(text.taken))


def edits(steps: int) -> Workload:
    text, chance = Text(), random.Random(0)
    files = {f"module_{number}.py": text.take(20_000) for number in range(50)}
    plan = [(chance.choice(list(files)), chance.random(), text.take(60)) for _ in range(steps)]

    def edit(state: State) -> State:
        name, place, line = plan[state["step"]]
        lines = state["files"][name].splitlines(keepends=True)
        lines.insert(int(place * len(lines)), line.replace("\n", " ") + "\n")
        return {"files": {name: "".join(lines)}, "step": state["step"] + 1}

    def build(delta: bool) -> Builder:
        graph = _graph(files=_channel(dict, operator.or_, delta), step=int)
        graph.add_node("edit", edit).add_edge(START, "edit")
        return graph.add_conditional_edges("edit", lambda s: "edit" if s["step"] < steps else END)

    edited = dict(files)
    for step in range(steps):
        edited |= edit({"files": edited, "step": step})["files"]
    expected = {"files": edited, "step": steps}
    return Workload("edits", build, [{"files": files, "step": 0}], expected, "".join(text.taken))


def fan_out(width: int) -> Workload:
    """Each subgraph is given a question, reads a page and reports a finding."""
    text = Text()
    questions, pages, findings = ([text.take(n) for _ in range(width)] for n in (200, 4000, 600))

    def scatter(state: State) -> list[Send]:
        numbered = enumerate(state["questions"])
        return [Send("research", {"number": n, "question": question}) for n, question in numbered]

    def build(delta: bool) -> Builder:
        inner = _graph(number=int, question=str, page=str, findings=list)
        inner.add_node("read", lambda state: {"page": pages[state["number"]]})
        inner.add_node("report", lambda state: {"findings": [findings[state["number"]]]})
        inner.add_edge(START, "read").add_edge("read", "report")
        graph = _graph(questions=list, findings=_channel(list, operator.add, delta))
        return graph.add_node("research", inner.compile()).add_conditional_edges(START, scatter)

    expected = {"questions": questions, "findings": findings}
    return Workload("fan-out", build, [{"questions": questions}], expected, "".join(text.taken))


def journal(stops: Sequence[int]) -> Workload:
    """Each step appends a line, so the last state needs something from every commit."""
    text = Text()
    lines = [text.take(100) for _ in range(stops[-1])]

    def build(delta: bool) -> Builder:
        graph = _graph(lines=_channel(list, operator.add, delta), stop=int)
        graph.add_node("write", lambda state: {"lines": [lines[len(state["lines"])]]})
        return graph.add_edge(START, "write").add_conditional_edges(
            "write", lambda state: "write" if len(state["lines"]) < state["stop"] else END
        )

    expected = {"lines": lines, "stop": stops[-1]}
    return Workload("journal", build, [{"stop": stop} for stop in stops], expected, "".join(lines))


def _graph(**channels: Any) -> Builder:
    return StateGraph(TypedDict("Schema", channels))  # type: ignore[operator]


def _channel(kind: type, reducer: Reducer, delta: bool) -> Any:
    if not delta:
        return Annotated[kind, reducer]
    return Annotated[kind, DeltaChannel(lambda value, writes: reduce(reducer, writes, value))]
