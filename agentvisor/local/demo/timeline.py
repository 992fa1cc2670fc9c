"""How the demo looks: a line for each thing that happened, above a spinner for what is next."""

import time
from enum import Enum
from typing import Self

from rich.console import Console
from rich.markup import escape
from rich.table import Table


class Mark(Enum):
    STACK = "[blue]■[/]"
    REQUEST = "[cyan]→[/]"
    GOOD = "[green]✓[/]"
    BAD = "[bold red]✗[/]"
    RESTART = "[yellow]↻[/]"
    PAUSE = "[magenta]‖[/]"


class Timeline:
    """Safe to call from any thread. Without a terminal it prints the lines alone."""

    def __init__(self, console: Console) -> None:
        self._console = console
        self._spinner = console.status("")
        self._started = time.monotonic()

    def __enter__(self) -> Self:
        self._spinner.start()
        return self

    def __exit__(self, *exc_info: object) -> None:
        self._spinner.stop()

    def heading(self, text: str) -> None:
        self._console.print(f"\n[bold]{escape(text)}[/]")

    def event(self, mark: Mark, text: str, *details: str) -> None:
        row = Table.grid(padding=(0, 1))
        row.add_column(width=6, justify="right", style="dim")
        row.add_column(width=1)
        row.add_column(overflow="fold")
        lines = [escape(text), *(f"[dim]{escape(detail)}[/]" for detail in details)]
        row.add_row(f"{time.monotonic() - self._started:.1f}s", mark.value, "\n".join(lines))
        self._console.print(row)

    def meanwhile(self, text: str) -> None:
        self._spinner.update(f"[dim]{escape(text)}[/]")
