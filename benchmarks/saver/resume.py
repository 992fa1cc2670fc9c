"""A cold read of the state at 10,000 checkpoints, after a clean stop."""

import time
from collections.abc import Iterator
from typing import NamedTuple

from benchmarks.saver import workloads
from benchmarks.saver.ours import AgentVisor, metered_saver
from benchmarks.support.lab import Lab
from benchmarks.support.meter import S3_LATENCY, Latency, rounds
from benchmarks.support.report import Measure, Table

_TELLING_LATENCY = Latency(read=1.5)
"""So long that the requests of one round all overlap, however slowly this machine sends them."""


class Resume(NamedTuple):
    checkpoints: int
    rounds: int
    requests: int
    seconds: float


def run(lab: Lab) -> Iterator[Table | Measure]:
    lab.connect()
    # The cost depends on how long ago the last fold was, so the stops span the time between two.
    first = lab.scaled(10_000) - 2
    stops = range(first, first + 77, 30 if lab.quick else 11)
    rows, measures = [], []
    for name, delta in ("a list", False), ("a DeltaChannel", True):
        ours = AgentVisor(workloads.journal(stops), delta=delta)
        resumes = []
        for turn in ours.workload.turns:
            ours.play(turn)
            resumes.append(_resume(ours, turn["stop"]))
        ours.check()
        most = Resume(*map(max, zip(*resumes, strict=True)))
        span = f"{resumes[0].checkpoints:,} to {most.checkpoints:,}"
        rows.append((name, span, str(most.rounds), str(most.requests), f"{most.seconds:.2f} s"))
        measures += [
            Measure(f"cold resume of {name}: rounds of S3 requests", most.rounds, must=3, aim=2),
            Measure(f"cold resume of {name}: S3 requests", most.requests, must=80),
        ]
    columns = "State", "Checkpoints", "Rounds", "Requests", "Wall, at S3's latency"
    yield Table(f"The worst of {len(stops)} stops", columns, rows)
    yield from measures


def _resume(ours: AgentVisor, lines: int) -> Resume:
    checkpoints = ours.stop().snapshot.count
    meters, seconds = [], []
    for latency in _TELLING_LATENCY, S3_LATENCY:
        saver, meter = metered_saver(latency)
        with saver:
            graph = ours.graph.copy({"checkpointer": saver})
            started = time.perf_counter()
            state = graph.get_state(ours.config).values
            seconds.append(time.perf_counter() - started)
        if state["lines"] != ours.workload.expected["lines"][:lines]:
            raise AssertionError(f"the state is wrong at {checkpoints} checkpoints")
        meters.append(meter)
    return Resume(checkpoints, rounds(meters[0].requests), len(meters[0].requests), seconds[1])
