"""200 turns of a question, a tool call, its result and an answer."""

from collections.abc import Iterator

from benchmarks.saver import workloads
from benchmarks.saver.race import Race
from benchmarks.support import chart
from benchmarks.support.lab import Lab
from benchmarks.support.report import Measure, Table


def run(lab: Lab) -> Iterator[Table | Measure]:
    race = Race(lab, workloads.chat(lab.scaled(200)))
    chart.draw(race.growth, lab.output / "bytes-against-turns.svg")
    yield race.table()
    yield from race.sizes()
    puts = race.footprint.puts / race.footprint.checkpoints
    yield Measure("chat: S3 puts per checkpoint", puts, must=1.3, aim=1.05)
