import logging
import multiprocessing
import os
import sys
from collections import Counter
from time import perf_counter

import click

from tests.simulation.bugs import BUGS
from tests.simulation.world import FAULTS, World


@click.command(context_settings={"show_default": True})
@click.option("--faults", type=click.IntRange(1), default=100_000, help=f"{FAULTS} for each seed.")
@click.option("--seed", default=1, help="The first.")
@click.option("--replay", type=int, metavar="SEED", help="Run one seed, and print every call.")
@click.option("--plant", type=click.Choice(list(BUGS)), help="Plant a bug.")
@click.option("--processes", type=click.IntRange(1), default=os.cpu_count())
def main(faults, seed, replay, plant, processes):
    """Stop at the first seed that breaks a promise, and exit with 1."""
    if os.environ.get("PYTHONHASHSEED") != "0":  # the order of a set would differ in a replay
        os.execve(sys.executable, sys.orig_argv, os.environ | {"PYTHONHASHSEED": "0"})
    logging.disable()
    if plant:
        BUGS[plant]()
    if replay is not None:
        sys.exit(report([World(replay, click.echo).run()]))
    with multiprocessing.get_context("fork").Pool(processes, maxtasksperchild=20) as pool:
        sys.exit(report(pool.imap(run, range(seed, seed - (-faults // FAULTS)))))


def run(seed):
    return World(seed).run()


def report(verdicts):
    started, faults, runs, trace = perf_counter(), Counter(), 0, 0
    for verdict in verdicts:
        faults, runs, trace = faults + verdict.faults, runs + verdict.runs, trace ^ verdict.trace
        for violation in verdict.violations[:10]:
            click.echo(f"BROKEN: {violation.promise}: {violation.thread}: {violation.detail}")
        if verdict.violations:
            click.echo(f"To see it again: --replay {verdict.seed}")
            break
    for kind, count in sorted(faults.items()):
        click.echo(f"{count:8} {kind}")
    click.echo(f"{faults.total()} faults in {runs} runs, {perf_counter() - started:.0f} s")
    click.echo(f"Trace {trace:08x}")
    return bool(verdict.violations)


if __name__ == "__main__":
    main()
