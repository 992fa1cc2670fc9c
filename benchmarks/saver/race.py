"""Every saver on one workload. They alternate turns, so that a busy machine slows all alike."""

from collections.abc import Iterator

from benchmarks.saver.contender import Contender
from benchmarks.saver.ours import AgentVisor
from benchmarks.saver.peers import DynamoDB, Postgres, Sqlite
from benchmarks.saver.workloads import Workload
from benchmarks.support.lab import Lab
from benchmarks.support.meter import S3_LATENCY
from benchmarks.support.report import Measure, Table, megabytes

_SAMPLES = 40


class Race:
    def __init__(self, lab: Lab, workload: Workload) -> None:
        lab.connect()
        self.workload = workload
        self.ours = AgentVisor(workload)
        self.distant = AgentVisor(workload, S3_LATENCY)
        self.peers = [
            Postgres(lab, workload),
            Postgres(lab, workload, delta=True),
            Sqlite(lab, workload),
            DynamoDB(lab, workload),
        ]
        self.contenders: list[Contender] = [self.ours, self.distant, *self.peers]
        self.growth: dict[str, dict[int, int]] = {c.name: {} for c in [self.ours, *self.peers]}
        """The bytes that each saver held after so many turns."""
        self._run()
        self.footprint = self.ours.footprint()

    def _run(self) -> None:
        turns = self.workload.turns
        for number, turn in enumerate(turns, 1):
            for contender in self.contenders:
                contender.play(turn)
                if contender.name in self.growth and not number % max(len(turns) // _SAMPLES, 1):
                    self.growth[contender.name][number] = contender.stored()
        self.distant.stop()
        self.ours.stop()
        for contender in self.contenders:
            contender.check()

    def table(self) -> Table:
        floor, reached = self.workload.floor, self.footprint.reached
        rows = [self._row(contender) for contender in self.contenders]
        rows.insert(2, ("AgentVisor, fully folded", megabytes(reached), f"{reached / floor:,.2f}"))
        title = (
            f"{self.workload.name}: {self.footprint.checkpoints:,} checkpoints, "
            f"a floor of {megabytes(floor)}"
        )
        columns = "Saver", "Stored", "x floor", "Wall", "Client CPU", "Requests", "Puts"
        return Table(title, columns, rows)

    def sizes(self, *, bounded: bool = True) -> Iterator[Measure]:
        name, floor = self.workload.name, self.workload.floor
        for what, size, bounds in (
            ("bytes reached after a full fold", self.footprint.reached, (3, 1.5)),
            ("bytes written by the run and its folds", self.ours.stored(), (8, 4)),
            ("all bytes written, the full fold too", self.footprint.written, (8, 4)),
        ):
            must, aim = bounds if bounded else (None, None)
            yield Measure(f"{name}: {what} / floor", size / floor, "x", must, aim)

    def _row(self, contender: Contender) -> tuple[str, ...]:
        stored, meter = contender.stored(), contender.meter
        times = (
            f"{t:.1f} s" if contender.is_timed else "" for t in (contender.wall, contender.cpu)
        )
        counts = (f"{len(meter.requests):,}", f"{len(meter.puts):,}") if meter else ()
        ratio = f"{stored / self.workload.floor:,.2f}"
        return contender.name, megabytes(stored), ratio, *times, *counts
