"""The checkpointer's wall time against PostgresSaver's, with both servers next door."""

import gc
from collections.abc import Iterator

from benchmarks.saver import workloads
from benchmarks.saver.ours import AgentVisor
from benchmarks.saver.peers import Postgres
from benchmarks.saver.workloads import new_config
from benchmarks.support.lab import Lab
from benchmarks.support.report import Measure, Table


def run(lab: Lab) -> Iterator[Table | Measure]:
    lab.connect()
    size, rows = lab.scaled(200), []
    for workload, must, aim in (
        (workloads.chat(size), 0.6, 0.4),
        (workloads.chat(size, keep=40), 1.5, 1),
        (workloads.fan_out(size), 1.5, 1),
    ):
        ours, postgres = AgentVisor(workload), Postgres(lab, workload)
        for each in ours, postgres:  # connecting is timed for neither
            each.graph.get_state(new_config())
        # Or a full collection of all that is imported would fall on one of them, by chance.
        gc.collect()
        gc.freeze()
        for turn in workload.turns:
            ours.play(turn)
            postgres.play(turn)
        gc.unfreeze()
        ours.stop()
        ours.check()
        postgres.check()
        times = ours.wall, ours.cpu, postgres.wall, postgres.cpu
        rows.append((workload.name, *(f"{seconds:.1f} s" for seconds in times)))
        share = ours.wall / postgres.wall
        yield Measure(f"{workload.name}: wall time / PostgresSaver's", share, "x", must, aim)
    yield Table("", ("Workload", "AgentVisor", "Client CPU", "PostgresSaver", "Client CPU"), rows)
