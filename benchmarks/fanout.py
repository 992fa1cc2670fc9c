"""200 parallel subgraphs."""

from collections.abc import Iterator

from benchmarks import workloads
from benchmarks.lab import Lab
from benchmarks.race import Race
from benchmarks.report import Measure, Table


def run(lab: Lab) -> Iterator[Table | Measure]:
    race = Race(lab, workloads.fan_out(lab.scaled(200)))
    yield race.table()
    yield from race.sizes(bounded=False)
