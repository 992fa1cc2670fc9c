"""What the commands that work on the bucket and Temporal directly have in common."""

import os
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click

from agentvisor.cli.terminal import count
from agentvisor.model.errors import UnavailableError

if TYPE_CHECKING:
    from agentvisor.temporal.services import Services

LOCAL_STACK = Path(".agentvisor/env")


def open_services() -> "Services":
    """The configured stack, or failing that the one that `agentvisor dev` runs from this folder."""
    from agentvisor.environment import load_settings, read_env_file
    from agentvisor.place.claim import refuse_place
    from agentvisor.temporal.services import Services

    if load_settings().storage.url is None and LOCAL_STACK.exists():
        os.environ.update(read_env_file(LOCAL_STACK))
    services = Services()
    with suppress(UnavailableError):  # the command will meet that itself, and say more
        refuse_place(services.store)
    return services


def fail_if_any(failed: int, noun: str = "thread") -> None:
    if failed:
        raise click.ClickException(f"{count(failed, noun)} failed")
