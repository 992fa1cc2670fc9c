"""What an agent's imports add to each run and each read of its history."""

import time
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from statistics import median

from benchmarks.agents import chatting
from benchmarks.stack.hosted import dev_stack, interleaved, spread
from benchmarks.support.lab import Lab
from benchmarks.support.peer import PEER, langgraph_dev, out_of_step
from benchmarks.support.report import Measure, Table
from tests.api.client import Thread, body_of

_AGENTS = {"plain": "no imports", "heavy": "imports at the top", "lazy": "imports in its node"}
_TEXT = "Where is my bag?"


def run(lab: Lab) -> Iterator[Table | Measure]:
    with ExitStack() as servers:
        peer = Thread.create(
            servers.enter_context(langgraph_dev(lab, chatting.project(lab, "heavy")))
        )
        threads = {}
        for module in _AGENTS:
            stack = dev_stack(lab, chatting.project(lab, module), on_minio=False)
            threads[module] = Thread.create(servers.enter_context(stack).http)
        trials = {module: partial(_turn, thread) for module, thread in threads.items()}
        trials[PEER] = partial(_peers_turn, peer)
        runs = interleaved(trials, lab.scaled(12), warm_ups=1)
        trials = {module: partial(_history, thread) for module, thread in threads.items()}
        reads = interleaved(trials, lab.scaled(12), warm_ups=1)

    rows = [(name, *spread(runs[m]), *spread(reads[m])) for m, name in _AGENTS.items()]
    rows.append((f"{_AGENTS['heavy']}, on {PEER}", *spread(runs[PEER])))
    yield Table("", ("Agent", "Turn", "Slowest", "History", "Slowest"), rows)
    share = median(runs["heavy"]) / median(runs[PEER])
    yield Measure(f"{_AGENTS['heavy']}: a turn against {PEER}", share, "x", 0.4, 0.2)
    for module in "heavy", "lazy":
        for what, times in ("a turn", runs), ("a history read", reads):
            share = median(times[module]) / median(times["plain"])
            yield Measure(f"{_AGENTS[module]}: {what} against none", share, "x", 1.5, 1.1)
    trials = {module: partial(_second_turn, lab, module) for module in ("plain", "lazy")}
    seconds = interleaved(trials, max(lab.scaled(5), 1), warm_ups=0)
    share = median(seconds["lazy"]) / median(seconds["plain"])
    yield Measure(f"{_AGENTS['lazy']}: the second turn against none", share, "x", 1.5, 1.1)


def _second_turn(lab: Lab, module: str) -> float:
    """Of a new stack, and sent the moment that the first has its reply."""
    with dev_stack(lab, chatting.project(lab, module), on_minio=False) as stack:
        thread = Thread.create(stack.http)
        chatting.wait(thread, _TEXT, _TEXT)
        return chatting.wait(thread, _TEXT, _TEXT).turn


def _turn(thread: Thread) -> float:
    seconds = chatting.wait(thread, _TEXT, _TEXT).turn
    time.sleep(0.15)  # what a stack does after its reply must not fall on the next one's turn
    return seconds


def _peers_turn(thread: Thread) -> float:
    out_of_step()
    return _turn(thread)


def _history(thread: Thread) -> float:
    started = time.perf_counter()
    response = thread.post("/history", {"limit": 10})
    seconds = time.perf_counter() - started
    assert body_of(response)[0]["values"]["messages"][-1]["content"] == _TEXT
    return seconds
