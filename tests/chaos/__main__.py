import json
import os
import shutil
import sys
import tempfile
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import click

from tests.chaos import harness
from tests.chaos.checker import check
from tests.chaos.faults import MIX

_MAX_SHOWN = 40


@click.command(context_settings={"show_default": True})
@click.option("--seed", default=1, help="Fixes the plans and each choice of fault, but not timing.")
@click.option("--faults", type=click.IntRange(1), default=1000, help="How many must hit.")
@click.option("--threads", type=click.IntRange(1), default=50)
@click.option("--store", type=click.Choice(["minio", "folder"]), default="minio")
@click.option("--only", type=click.Choice(list(MIX)), multiple=True, help="Just these faults.")
@click.option("--agent", type=click.Choice(["clerk", "unfenced"]), default="clerk")
@click.option("--heartbeat-timeout", type=click.FloatRange(1), default=12, metavar="SECONDS")
@click.option("--sandboxes", type=click.IntRange(2), default=12, help="Lambda's concurrency.")
@click.option(
    "--runs-at-once",
    type=click.IntRange(1),
    default=14,
    help="The threads take turns. Past what the machine can serve, most events expire unstarted.",
)
@click.option("--keep", type=click.Path(path_type=Path), help="A new folder for the evidence.")
def main(keep, **given):
    """Break a real stack at random, and exit with 1 if it broke a promise."""
    options = harness.Options(**given)
    if options.store != "minio" and any(kind.endswith("s3") for kind in options.only):
        raise click.UsageError("faults of the S3 server need --store minio")
    if keep and keep.exists():
        raise click.UsageError(f"{keep} exists already")
    folder = (keep or Path(tempfile.mkdtemp(prefix="agentvisor-chaos-"))).resolve()
    folder.mkdir(parents=True, exist_ok=True)
    click.echo(f"Seed {options.seed}, {options.threads} threads, in {folder}")
    with output_to(folder / "stack.log") as terminal:
        evidence = harness.run(options, folder, lambda line: click.echo(line, terminal))
    (folder / "evidence.json").write_text(json.dumps(evidence))
    summarize(evidence)
    violations = check(evidence)
    for violation in violations[:_MAX_SHOWN]:
        click.echo(f"BROKEN: {violation.promise}: {violation.thread}: {violation.detail}")
    click.echo(f"{len(violations)} violations")
    if not (violations or keep):
        shutil.rmtree(folder)
    sys.exit(bool(violations))


def summarize(evidence):
    petitions = evidence["petitions"].values()
    runs = [
        run for case in (*evidence["threads"].values(), *petitions) for run in case.get("runs", [])
    ]
    tallies = {
        "faults": Counter(fault["kind"] for fault in evidence["faults"]),
        "runs": Counter(run["status"] for run in runs),
        "attempts": Counter(attempt["kind"] for run in runs for attempt in run["attempts"]),
        "audit rows": Counter(row["event"] for case in petitions for row in case.get("audit", [])),
        "bank calls": Counter(
            f"{call['action'].split()[0]}{' again' * call['repeat']}" for call in evidence["ledger"]
        ),
    }
    for name, tally in tallies.items():
        click.echo(f"{tally.total()} {name}")
        for label, times in sorted(tally.items()):
            click.echo(f"{times:8} {label}")
    click.echo(f"{evidence['compactions']} whole passes of compaction, {evidence['seconds']:.0f} s")


@contextmanager
def output_to(path):
    """Send there all that this process and its children print, and yield the real stdout."""
    saved = {descriptor: os.dup(descriptor) for descriptor in (1, 2)}
    with path.open("ab") as log, open(saved[1], "w", closefd=False) as terminal:
        for descriptor in saved:
            os.dup2(log.fileno(), descriptor)
        try:
            yield terminal
        finally:
            sys.stdout.flush()
            for descriptor, original in saved.items():
                os.dup2(original, descriptor)


if __name__ == "__main__":
    main()
