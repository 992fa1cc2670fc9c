"""From a person's answer to the run's result, against `langgraph dev`."""

from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from statistics import median

from benchmarks.stack.hosted import PROJECT, dev_stack, interleaved, spread, time_approval
from benchmarks.support.lab import Lab
from benchmarks.support.peer import PEER, langgraph_dev
from benchmarks.support.report import Measure, Table


def run(lab: Lab) -> Iterator[Table | Measure]:
    with ExitStack() as servers:
        peer = servers.enter_context(langgraph_dev(lab, PROJECT))
        hosts = {
            "agentvisor dev": servers.enter_context(dev_stack(lab, on_minio=False)).http,
            "agentvisor dev on MinIO": servers.enter_context(dev_stack(lab, on_minio=True)).http,
            PEER: peer,
        }
        trials = {name: partial(time_approval, http) for name, http in hosts.items()}
        times = interleaved(trials, lab.scaled(30))
    shares = {name: median(taken) / median(times[PEER]) for name, taken in times.items()}
    rows = [(name, *spread(taken), f"{shares[name]:.2f}") for name, taken in times.items()]
    yield Table("Approve to result", ("Host", "Median", "Slowest", f"Against {PEER}"), rows)
    del shares[PEER]
    for name, share in shares.items():
        yield Measure(f"Approve to result, {name} against {PEER}", share, "x", must=0.5, aim=0.2)
