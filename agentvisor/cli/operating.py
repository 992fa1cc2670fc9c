"""What the commands that work on the bucket and Temporal directly have in common."""

import os
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TypeVar

import click
from rich import filesize
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from agentvisor.control.services import Services
from agentvisor.environment import load_settings, read_env_file

T = TypeVar("T")

_LOCAL_STACK = Path(".agentvisor/env")


def open_services() -> Services:
    """The configured stack, or failing that the one that `agentvisor dev` runs from this folder."""
    if load_settings().storage.url is None and _LOCAL_STACK.exists():
        os.environ.update(read_env_file(_LOCAL_STACK))
    return Services()


def with_progress(title: str, items: Iterable[T], total: int | None) -> Iterator[T]:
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


def fail_if_any(failed: int) -> None:
    if failed:
        raise click.ClickException(f"{count(failed, 'thread')} failed")


def say(line: str, *, err: bool = False) -> None:
    print(printable(line), file=sys.stderr if err else sys.stdout)


def printable(text: str) -> str:
    """Ids and channel names come from callers and agents, and may not steer the terminal."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def bytes_in(size: int) -> str:
    return filesize.decimal(size)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
