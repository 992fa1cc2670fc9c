"""The same chat, trimmed to its last 40 messages."""

from collections.abc import Iterator

from benchmarks import workloads
from benchmarks.lab import Lab
from benchmarks.race import Race
from benchmarks.report import Measure, Table


def run(lab: Lab) -> Iterator[Table | Measure]:
    race = Race(lab, workloads.chat(lab.scaled(200), keep=40))
    yield race.table()
    yield from race.sizes()
