"""Conversations with a real agent, at S3's latency, beside `langgraph dev`."""

import json
import os
import re
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from itertools import islice
from pathlib import Path
from statistics import median
from typing import NamedTuple
from unittest import mock

from agentvisor.local.wiring import process_environment
from agentvisor.storage.blobs import open_store
from agentvisor.temporal.services import Services
from benchmarks.agents import chatting, conversations, stored
from benchmarks.agents.conversations import Script, Turn
from benchmarks.agents.model import ScriptedModel, scripted_model
from benchmarks.stack.hosted import YES, dev_stack, paused_thread, spread
from benchmarks.support.actions import billed_events
from benchmarks.support.distance import Exchange, distant
from benchmarks.support.lab import Lab
from benchmarks.support.meter import S3_LATENCY, rounds
from benchmarks.support.peer import PEER, langgraph_dev, out_of_step
from benchmarks.support.report import Measure, Table
from tests.api.client import Thread, body_of

_CONVERSATIONS = 3
_OLD = 24
"""The turns of an old thread."""
_GRACE = 15
"""`storage.gc_grace`: longer than any turn, or a run would have to confirm what it has read."""
_PREFIXES = re.compile(r".*?/[0-9a-f]{32}/(threads/\w+/\w+/)?")
"""Of the stack, and of a thread's generation."""
_OURS = "agentvisor dev"


class _Bill(NamedTuple):
    """What one call cost, with all that the stack did after its reply."""

    sent: float
    answered: float
    requests: list[Exchange]
    actions: int

    @property
    def in_series(self) -> int:
        return rounds(request for request in self.requests if request.end <= self.answered)

    @property
    def gets(self) -> int:
        return sum(request.operation in ("GET", "HEAD") for request in self.requests)

    @property
    def puts_and_lists(self) -> int:
        return sum(request.operation in ("PUT", "POST", "LIST") for request in self.requests)


def run(lab: Lab) -> Iterator[Table | Measure]:
    count = lab.scaled(_CONVERSATIONS)
    if lab.conversations:
        script = conversations.recorded(lab.conversations, count)
    else:
        script = conversations.generated(count)
    with ExitStack() as servers:
        desk = _Desk(servers, lab, script)
        threads = [Thread.create(desk.stack.http) for _ in script.conversations]
        yield from _times(desk, script, threads)
        as_recorded = partial(stored.play_as_recorded, desk.stack.http, desk.model, script)
        set_ups = {
            "as recorded": as_recorded(streamed=False),
            "as recorded, streamed": as_recorded(streamed=True),
            "as timed": threads,
        }
        scales = stored.Scales(desk.store, set_ups)
        desk.compact()
        collectable_at = time.monotonic() + _GRACE
        yield from _requests(desk, lab)
        time.sleep(max(collectable_at - time.monotonic(), 0))
        desk.compact()
        yield from scales.read()


class _Desk:
    """The agent on both hosts, its model, and the bucket at a distance."""

    def __init__(self, servers: ExitStack, lab: Lab, script: Script) -> None:
        self.model = servers.enter_context(scripted_model())
        self.bucket = servers.enter_context(distant(lab.minio, S3_LATENCY))
        project = _project(lab, script, self.model)
        self.peer = servers.enter_context(langgraph_dev(lab, project))
        settings = {
            "AWS_ENDPOINT_URL_S3": self.bucket.url,
            "AGENTVISOR_STORAGE_GC_GRACE": str(_GRACE),
        }
        stack = dev_stack(lab, project, on_minio=True, settings=settings)
        self.stack = servers.enter_context(stack)
        with process_environment(os.environ | self.stack.env | {"AWS_ENDPOINT_URL_S3": lab.minio}):
            self._services = Services()
            self.store = open_store(self.stack.env["AGENTVISOR_STORAGE_URL"])

    def play(self, thread: Thread, turn: Turn, *, streamed: bool = False) -> chatting.Timing:
        self.model.replies.extend(turn.replies)
        call = chatting.stream if streamed else chatting.wait
        return call(thread, turn.question, turn.answer)

    def compact(self) -> None:
        with mock.patch.dict(os.environ, self.stack.extra_env):
            done = self.stack.command("compact", "--all")
        assert done.returncode == 0, done.stdout + done.stderr

    def bill(self, thread: Thread, call: Callable[[], object]) -> _Bill:
        self.bucket.settle()
        actions, sent = billed_events(self._services, thread.id), time.monotonic()
        call()
        answered = time.monotonic()
        self.bucket.settle()
        requests = [request for request in self.bucket.exchanges if request.start >= sent]
        return _Bill(sent, answered, requests, billed_events(self._services, thread.id) - actions)


def _project(lab: Lab, script: Script, model: ScriptedModel) -> Path:
    project = chatting.project(lab, "support", refund="./refund.py:graph")
    brief = {"url": model.url, "system": script.system, "tools": script.tools}
    (project / "brief.json").write_text(json.dumps(brief))
    return project


def _times(desk: _Desk, script: Script, threads: list[Thread]) -> Iterator[Table | Measure]:
    """Every other turn is streamed."""
    for http in desk.stack.http, desk.peer:
        for streamed in False, True:
            desk.play(Thread.create(http), next(conversations.small_talk()), streamed=streamed)
    timings: dict[str, list[chatting.Timing]] = {_OURS: [], PEER: []}
    for ours, turns in zip(threads, script.conversations, strict=True):
        theirs = Thread.create(desk.peer)
        for turn in turns:
            streamed = len(timings[_OURS]) % 2 == 1
            timings[_OURS].append(desk.play(ours, turn, streamed=streamed))
            out_of_step()
            timings[PEER].append(desk.play(theirs, turn, streamed=streamed))
    columns = {
        "A turn": lambda taken: [timing.turn for timing in taken[::2]],
        "A streamed turn": lambda taken: [timing.turn for timing in taken[1::2]],
        "Its first token": lambda taken: [timing.first_token for timing in taken[1::2]],
    }
    rows = []
    for name, pick in columns.items():
        ours, theirs = pick(timings[_OURS]), pick(timings[PEER])
        rows.append((name, *spread(ours), *spread(theirs)))
        yield Measure(f"{name}, against {PEER}", median(ours) / median(theirs), "x")
    title = f"{len(timings[PEER])} turns of {len(threads)} conversations"
    yield Table(title, ("Median", _OURS, "Slowest", PEER, "Slowest"), rows)


def _requests(desk: _Desk, lab: Lab) -> Iterator[Table | Measure]:
    chat, age = Thread.create(desk.stack.http), max(lab.scaled(_OLD), 4)
    turns = [
        desk.bill(chat, partial(desk.play, chat, turn))
        for turn in islice(conversations.small_talk(), age)
    ]
    state = desk.bill(chat, partial(chat.read, "/state"))
    paused = paused_thread(desk.stack.http)
    answer = desk.bill(paused, partial(_answer, paused))
    bills = {
        "A thread's first turn": turns[0],
        "Its second": turns[1],
        f"Turn {age}": turns[-1],
        "The turn with most requests": max(turns, key=lambda bill: len(bill.requests)),
        "An answer that finishes": answer,
        "GET state": state,
    }
    rows = [
        (name, *map(str, (bill.in_series, bill.puts_and_lists, bill.gets, bill.actions)))
        for name, bill in bills.items()
    ]
    yield Table("Requests", ("", "In series", "Puts and lists", "Gets", "Temporal actions"), rows)
    if lab.timeline:
        yield from (_timeline(name, bill) for name, bill in bills.items())
    yield Measure("In series, a one-step turn", median(t.in_series for t in turns), "", 7, 6)
    yield Measure("In series, an answer that finishes", answer.in_series, "", 7, 6)
    yield Measure("In series, GET state", state.in_series, "", 2, 1)
    yield Measure(
        "Puts and lists of a turn, at most", max(t.puts_and_lists for t in turns), "", 8, 6
    )
    yield Measure("Gets of a turn, at most", max(t.gets for t in turns), "", 15, 5)


def _answer(thread: Thread) -> None:
    response = thread.post("/runs/wait", {"assistant_id": "refund", "command": {"resume": YES}})
    assert body_of(response)["status"] == "paid", response.text


def _timeline(title: str, bill: _Bill) -> Table:
    def moment(at: float) -> str:
        return f"{1000 * (at - bill.sent):.0f}"

    events = [(bill.answered, ("The caller has its reply", moment(bill.answered)))]
    for request in bill.requests:
        key = _PREFIXES.sub("", request.key)
        cells = moment(request.start), moment(request.end), str(request.status)
        events.append((request.start, (f"{request.operation} {key}", *cells)))
    return Table(title, ("Request", "From, ms", "To", "Status"), [row for _, row in sorted(events)])
