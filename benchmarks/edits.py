"""50 files of 20 KB in one dict, with a line inserted at each of 200 steps."""

from collections.abc import Iterator

from benchmarks import workloads
from benchmarks.lab import Lab
from benchmarks.race import Race
from benchmarks.report import Measure, Table


def run(lab: Lab) -> Iterator[Table | Measure]:
    race = Race(lab, workloads.edits(lab.scaled(200)))
    yield race.table()
    yield from race.sizes()
