import importlib
import os
import platform
import sys
import time
from pathlib import Path

import click
from rich.console import Console

from benchmarks import BENCHMARKS
from benchmarks.lab import Lab
from benchmarks.report import Measure, render, summary


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(BENCHMARKS))
@click.option("--quick", is_flag=True, help="A tenth of the size: a smoke test, with no verdicts.")
@click.option(
    "--output",
    type=click.Path(file_okay=False, path_type=Path),
    default="build/benchmarks",
    show_default=True,
    help="The folder for charts.",
)
def main(names: tuple[str, ...], quick: bool, output: Path) -> None:
    """Run the named benchmarks, or all of them. Exits with 1 if a "must" is missed."""
    console = Console(width=None if sys.stdout.isatty() else 120, highlight=False)
    console.print(f"Python {platform.python_version()}, {os.cpu_count()} cores")
    measures = []
    with Lab(output, quick=quick) as lab:
        for name in names or BENCHMARKS:
            benchmark = importlib.import_module(f"benchmarks.{name}")
            title = (benchmark.__doc__ or "").partition("\n")[0]
            console.print(f"\n[bold]{name}[/]: {title}")
            started = time.monotonic()
            for result in benchmark.run(lab):
                if isinstance(result, Measure):
                    measures.append(result)
                else:
                    console.print(render(result))
            took, load = time.monotonic() - started, os.getloadavg()[0]
            console.print(f"{took:.0f} s, at a load average of {load:.1f}", style="dim")
    console.print(render(summary(measures, verdicts=not quick)))
    sys.exit(not quick and any(measure.is_missed for measure in measures))


if __name__ == "__main__":
    main()
