"""From `kill -9` to the next step, less the backoff."""

from collections.abc import Iterator
from functools import partial
from statistics import median

from benchmarks.stack.hosted import dev_stack, interleaved, spread, time_restart
from benchmarks.support.lab import Lab
from benchmarks.support.report import Measure, Table


def run(lab: Lab) -> Iterator[Table | Measure]:
    with dev_stack(lab, on_minio=True) as stack:
        trials = {name: partial(time_restart, stack, name) for name in ("agent", "supervisor")}
        times = interleaved(trials, lab.scaled(10))
    rows = [(name, *spread(taken)) for name, taken in times.items()]
    yield Table("Kill to next step, less the backoff", ("Killed", "Median", "Slowest"), rows)
    yield Measure("Kill of the agent to next step", median(times["agent"]), " s", must=1)
    # This one includes the cold start of a sandbox, which on AWS is Lambda's to make.
    yield Measure("Kill of the supervisor to next step", median(times["supervisor"]), " s", aim=1)
