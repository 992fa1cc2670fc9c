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
    ours, postgres, footprint = race.ours, race.postgres, race.footprint
    yield Measure("chat: wall time / PostgresSaver's", ours.wall / postgres.wall, "x", 1, 0.5)
    yield Measure("chat: the same with S3 +20 ms", race.distant.wall / postgres.wall, "x")
    puts = footprint.puts / footprint.checkpoints
    yield Measure("chat: S3 puts per checkpoint", puts, must=1.3, aim=1.05)
