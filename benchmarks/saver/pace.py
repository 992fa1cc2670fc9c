"""The checkpointer's wall time against PostgresSaver's, with both servers next door."""

import gc
from collections.abc import Iterator, Sequence
from statistics import median

from benchmarks.saver import workloads
from benchmarks.saver.bare import Bare
from benchmarks.saver.contender import Contender
from benchmarks.saver.ours import AgentVisor
from benchmarks.saver.peers import Postgres
from benchmarks.saver.workloads import Workload, new_config
from benchmarks.support.lab import Lab
from benchmarks.support.report import Measure, Table

_ROUNDS = 5
_COLUMNS = "Workload", "Saver", "Wall", "Client CPU", "x PostgresSaver", "Best", "Worst"


def run(lab: Lab) -> Iterator[Table | Measure]:
    lab.connect()
    size, rows = lab.scaled(200), []
    for workload, must, aim in (
        (workloads.chat(size), 0.6, 0.4),
        (workloads.chat(size, keep=40), 1.5, 1),
        (workloads.fan_out(size), 1.5, 1),
    ):
        rounds = [_play(lab, workload) for _ in range(lab.scaled(_ROUNDS))]
        postgres, ours, *_ = savers = list(zip(*rounds, strict=True))
        rows += (_row(plays, postgres) for plays in savers)
        share = median(_shares(ours, postgres))
        yield Measure(f"{workload.name}: wall time / PostgresSaver's", share, "x", must, aim)
    yield Table("Medians of the rounds", _COLUMNS, rows)


def _play(lab: Lab, workload: Workload) -> list[Contender]:
    ours = AgentVisor(workload)
    contenders = [Postgres(lab, workload), ours]
    if workload.name != "fan-out":  # whose steps share their commits
        contenders.append(Bare(workload))
    for each in contenders:  # connecting is timed for none
        each.graph.get_state(new_config())
    # Or a full collection of all that is imported would fall on one of them, by chance.
    gc.collect()
    gc.freeze()
    for turn in workload.turns:
        for each in contenders:
            each.play(turn)
    gc.unfreeze()
    ours.stop()
    for each in contenders:
        each.check()
    return contenders


def _shares(plays: Sequence[Contender], postgres: Sequence[Contender]) -> list[float]:
    return [play.wall / peer.wall for play, peer in zip(plays, postgres, strict=True)]


def _row(plays: Sequence[Contender], postgres: Sequence[Contender]) -> tuple[str, ...]:
    times = median(play.wall for play in plays), median(play.cpu for play in plays)
    shares = _shares(plays, postgres)
    return (
        plays[0].workload.name,
        plays[0].name,
        *(f"{seconds:.1f} s" for seconds in times),
        *(f"{pick(shares):.2f}" for pick in (median, min, max)),
    )
