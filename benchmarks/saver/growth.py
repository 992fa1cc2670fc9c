"""Bytes at ten times the turns of chat."""

from collections.abc import Iterator

from benchmarks.saver import workloads
from benchmarks.saver.ours import AgentVisor
from benchmarks.support.lab import Lab
from benchmarks.support.report import Measure, Table, megabytes


def run(lab: Lab) -> Iterator[Table | Measure]:
    lab.connect()
    footprints, rows = [], []
    for turns in lab.scaled(50), lab.scaled(500):
        workload = workloads.chat(turns)
        ours = AgentVisor(workload)
        for turn in workload.turns:
            ours.play(turn)
        footprints.append(footprint := ours.footprint())
        sizes = workload.floor, footprint.reached, footprint.written
        rows.append((str(turns), *map(megabytes, sizes)))
    short, long = footprints
    yield Table("growth", ("Turns", "Floor", "Reached", "Written"), rows)
    yield Measure("ten times the turns: bytes reached", long.reached / short.reached, "x", 12, 10)
    yield Measure("ten times the turns: bytes written", long.written / short.written, "x", 12, 10)
