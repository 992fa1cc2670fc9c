"""Output. Ids, questions, states and errors come from agents, and may not steer the terminal."""

import json
import sys
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from typing import Any, TypeVar

import click

from agentvisor.model.display.text import printable

T = TypeVar("T")

_UNITS = (("d", 86400), ("h", 3600), ("m", 60), ("s", 1))


def printable_lines(text: str) -> str:
    return "\n".join(map(printable, text.split("\n")))


def say(line: str, *, err: bool = False, **style: Any) -> None:
    click.echo(click.style(printable(line), **style) if style else printable(line), err=err)


def print_json(value: Any) -> None:
    click.echo(printable_lines(json.dumps(value, indent=2, ensure_ascii=False)))


def brief(value: Any, width: int = 100) -> str:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return text if len(text) <= width else f"{text[: width - 3]}..."


def print_table(headers: Sequence[str], rows: Iterable[Sequence[str]], numbers: int = 0) -> None:
    """The last `numbers` columns are set to the right. No id is ever cut or wrapped."""
    cells = [list(headers), *([*map(printable, row)] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    sides = "<" * (len(headers) - numbers) + ">" * numbers
    for number, row in enumerate(cells):
        line = "  ".join(map("{:{}{}}".format, row, sides, widths))
        click.echo(line.rstrip() if number else click.style(line.rstrip(), bold=True))


def with_progress(title: str, items: Iterable[T], total: int | None) -> Iterator[T]:
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    console = Console(stderr=True)
    with Progress(
        *Progress.get_default_columns(),
        MofNCompleteColumn(),
        console=console,
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
        disable=not console.is_terminal,
    ) as progress:
        yield from progress.track(items, total, description=title)


def age(moment: str) -> str:
    seconds = (datetime.now(UTC) - datetime.fromisoformat(moment)).total_seconds()
    return next((f"{seconds // size:.0f}{unit}" for unit, size in _UNITS if seconds >= size), "0s")


def in_utc(moment: str) -> str:
    return f"{datetime.fromisoformat(moment).astimezone(UTC):%Y-%m-%d %H:%M:%S}"


def bytes_in(size: int) -> str:
    from rich import filesize

    return filesize.decimal(size)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
