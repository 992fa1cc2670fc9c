"""How the demo looks: a line for each thing that happened, above a spinner for what is next."""

import time
from enum import Enum
from typing import Self

from rich.console import Console
from rich.markup import escape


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
        elapsed = time.monotonic() - self._started
        lines = [f"[dim]{elapsed:5.1f}s[/] {mark.value} {escape(text)}"]
        lines += [f"{'':9}[dim]{escape(detail)}[/]" for detail in details]
        self._console.print(*lines, sep="\n", soft_wrap=True)

    def meanwhile(self, text: str) -> None:
        self._spinner.update(f"[dim]{escape(text)}[/]")
