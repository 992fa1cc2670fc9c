"""The same chat, trimmed to its last 40 messages."""

from collections.abc import Iterator

from benchmarks.saver import workloads
from benchmarks.saver.race import Race
from benchmarks.support.lab import Lab
from benchmarks.support.report import Measure, Table


def run(lab: Lab) -> Iterator[Table | Measure]:
    race = Race(lab, workloads.chat(lab.scaled(200), keep=40))
    yield race.table()
    yield from race.sizes()
