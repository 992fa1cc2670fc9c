"""50 files of 20 KB in one dict, with a line inserted at each of 200 steps."""

from collections.abc import Iterator

from benchmarks.saver import workloads
from benchmarks.saver.race import Race
from benchmarks.support.lab import Lab
from benchmarks.support.report import Measure, Table


def run(lab: Lab) -> Iterator[Table | Measure]:
    race = Race(lab, workloads.edits(lab.scaled(200)))
    yield race.table()
    yield from race.sizes()
