import importlib
import os
import platform
import sys
import time
from pathlib import Path
from typing import Any

import click
from rich.console import Console

from benchmarks import BENCHMARKS
from benchmarks.support.lab import Lab
from benchmarks.support.record import MANUAL, record
from benchmarks.support.report import Measure, Table, figures, render, summary

_CHECKOUT = click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path)


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(list(BENCHMARKS)))
@click.option("--quick", is_flag=True, help="A tenth of the size: a smoke test, with no verdicts.")
@click.option("--record", "records", is_flag=True, help="Write figures and charts into docs/.")
@click.option(
    "--output",
    type=click.Path(file_okay=False, path_type=Path),
    default="build/benchmarks",
    show_default=True,
    help="The folder for charts.",
)
@click.option(
    "--conversations",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="For turns: a JSON list of conversations in OpenAI's format, or its .xz.",
)
@click.option("--timeline", is_flag=True, help="For turns: list each call's S3 requests.")
@click.option("--checkout", type=_CHECKOUT, help="Run `agentvisor dev` from another checkout.")
@click.option("--against", type=_CHECKOUT, help="For load: a checkout to compare with.")
def main(names: tuple[str, ...], quick: bool, records: bool, output: Path, **options: Any) -> None:
    """Run the named benchmarks, or all of them. Exits with 1 if a "must" is missed."""
    if records and (quick or options["checkout"] or options["timeline"]):
        raise click.UsageError("--record does not go with --quick, --checkout or --timeline")
    for checkout in filter(None, (options["checkout"], options["against"])):
        if not (checkout / "agentvisor/__main__.py").exists():
            raise click.UsageError(f"{checkout} is not a checkout of AgentVisor")
    console = Console(width=None if sys.stdout.isatty() else 120, highlight=False)
    machine = f"Python {platform.python_version()} on {os.cpu_count()} {platform.machine()} cores"
    console.print(machine)
    measures: list[Measure] = []
    with Lab(MANUAL.parent if records else output, quick=quick, **options) as lab:
        for name in names or BENCHMARKS:
            benchmark = importlib.import_module(BENCHMARKS[name])
            title = (benchmark.__doc__ or "").partition("\n")[0]
            console.print(f"\n[bold]{name}[/]: {title}")
            started = time.monotonic()
            results = list(benchmark.run(lab))
            tables = [result for result in results if isinstance(result, Table)]
            own = [result for result in results if isinstance(result, Measure)]
            measures += own
            console.print(*map(render, tables))
            took, load = time.monotonic() - started, os.getloadavg()[0]
            conditions = f"{took:.0f} s, at a load average of {load:.1f}"
            console.print(conditions, style="dim")
            tables.append(figures(own))
            if records and not record(name, tables, f"`{name}`, {machine}: {conditions}."):
                console.print(f"{MANUAL.name} has no <!-- {name} --> to record this under")
    console.print(render(summary(measures, verdicts=not quick)))
    sys.exit(not quick and any(measure.is_missed for measure in measures))


if __name__ == "__main__":
    main()
