"""A project that has one of the chat agents, and a caller's turn with it on any host."""

import json
import shutil
import time
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.support.lab import Lab
from tests.api.client import Thread, body_of

AGENT = "chat"


class Timing(NamedTuple):
    turn: float
    first_token: float | None = None


def project(lab: Lab, module: str, **other_agents: str) -> Path:
    """A copy, with `module`'s graph as its agent, so that no other chat's imports help that one."""
    folder = shutil.copytree(Path(__file__).with_name("project"), lab.folder() / "project")
    graphs = {AGENT: f"./{module}.py:graph", **other_agents}
    (folder / "langgraph.json").write_text(json.dumps({"dependencies": ["."], "graphs": graphs}))
    return folder


def wait(thread: Thread, question: str, answer: str, system: str = "") -> Timing:
    started = time.perf_counter()
    response = thread.post("/runs/wait", _request(question, system), timeout=300)
    seconds = time.perf_counter() - started
    _check(body_of(response), answer)
    return Timing(seconds)


def stream(thread: Thread, question: str, answer: str, system: str = "") -> Timing:
    request = _request(question, system) | {"stream_mode": ["values", "messages-tuple"]}
    started, first_token, event, values = time.perf_counter(), None, "", "{}"
    with thread.http.stream("POST", f"{thread.path}/runs/stream", json=request) as response:
        for line in response.raise_for_status().iter_lines():
            field, _, text = line.partition(": ")
            if field == "event":
                event = text
            elif field == "data" and event == "values":
                values = text
            elif field == "data" and event == "messages" and not first_token:
                message, _ = json.loads(text)
                if message["type"] != "tool" and message["content"]:
                    first_token = time.perf_counter() - started
    seconds = time.perf_counter() - started
    _check(json.loads(values), answer)
    assert first_token, "the stream had no token"
    return Timing(seconds, first_token)


def _request(question: str, system: str = "") -> dict[str, Any]:
    messages = [{"role": "system", "content": system}] if system else []
    messages.append({"role": "user", "content": question})
    return {"assistant_id": AGENT, "input": {"messages": messages}}


def _check(values: dict[str, Any], answer: str) -> None:
    last = values.get("messages", [{}])[-1]
    if (last.get("type"), last.get("content")) != ("ai", answer):
        raise AssertionError(f"the turn did not end with its answer: {str(values)[-1000:]}")
