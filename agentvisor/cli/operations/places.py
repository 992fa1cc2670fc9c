"""`agentvisor adopt`, and `--place`, which points a command at a checkpointer's own storage."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from agentvisor.cli.operating import fail_if_any, open_services
from agentvisor.cli.operations.stack_option import stack_option
from agentvisor.cli.terminal import count, say, with_progress
from agentvisor.model.errors import AgentVisorError

if TYPE_CHECKING:
    from agentvisor.place.directory import Place
    from agentvisor.threads.directory import Threads

place_option = click.option(
    "--place", metavar="PLACE", help="In place of a stack: a checkpointer's folder or s3:// URL."
)


def place_at(location: str, *, claiming: bool = False) -> "Place":
    from agentvisor.environment import load_settings
    from agentvisor.place.claim import open_place, url_of
    from agentvisor.place.directory import Place

    return Place(open_place(url_of(location), claiming=claiming), load_settings())


def threads_at(place: str | None, *, claiming: bool = False) -> "Threads | Place":
    from agentvisor.threads.directory import Threads

    return Threads(open_services()) if place is None else place_at(place, claiming=claiming)


@click.command()
@click.argument("place")
@click.option("--agent", help="The agent that the threads belong to, if the project has several.")
@click.option(
    "--config",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    default="langgraph.json",
    help="The file that lists agents.",
)
@stack_option(expose_value=False)
def adopt(place: str, agent: str | None, config: Path) -> None:
    """Move the threads of a checkpointer with no server into this stack.

    PLACE is its folder or s3:// URL. It keeps its data, and takes no more writes. Run this again
    if it was cut short.
    """
    from agentvisor.maintenance import places
    from agentvisor.project.config import Project
    from agentvisor.threads.directory import Threads

    agents = list(Project.load(config).agents)
    agent = agent or (agents[0] if len(agents) == 1 else "")
    if agent not in agents:
        raise click.UsageError(f"--agent must be one of {config}'s: {', '.join(agents)}")
    source, threads = place_at(place), Threads(open_services())
    places.close_place(source, threads)
    thread_ids, moved, failed = source.all_ids(), 0, 0
    for thread_id in with_progress("Adopting", thread_ids, len(thread_ids)):
        try:
            moved += places.adopt(source.get(thread_id), threads, agent)
        except AgentVisorError as error:
            say(f"{thread_id}: {error}", err=True)
            failed += 1
    earlier = len(thread_ids) - moved - failed
    click.echo(f"Adopted {count(moved, 'thread')}{f'; {earlier:,} already here' * bool(earlier)}.")
    fail_if_any(failed)
