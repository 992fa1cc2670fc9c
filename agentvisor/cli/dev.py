"""`agentvisor dev`."""

import signal
import threading
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import click

from agentvisor.cli.terminal import printable_lines

if TYPE_CHECKING:
    from agentvisor.local.stack import Stack

_PATH = click.Path(path_type=Path)
_PORT = click.IntRange(1, 65535)
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


@click.command(context_settings={"show_default": True})
@click.option("--config", type=_PATH, default="langgraph.json", help="The file that lists agents.")
@click.option("--port", type=_PORT, default=8090, metavar="PORT", help="The API's port.")
@click.option("--temporal-port", type=_PORT, default=7233, metavar="PORT", help="Temporal's port.")
@click.option("--ui-port", type=_PORT, default=8233, metavar="PORT", help="Temporal's web UI.")
@click.option("--data-dir", type=_PATH, default=".agentvisor", help="Where threads are kept.")
@click.option(
    "--lambda-timeout",
    type=click.FloatRange(1, 1800),
    default=900,
    metavar="SECONDS",
    help="How long one invocation of an agent may last.",
)
@click.option(
    "--concurrency",
    type=click.IntRange(1),
    default=16,
    metavar="RUNS",
    help="How many runs may go at once. The rest wait their turn.",
)
def dev(**options: Any) -> None:
    """Run your agents on this machine, as AWS would run them."""
    for signum in _STOP_SIGNALS:
        signal.signal(signum, _leave)

    from agentvisor.local.stack import Options, run_stack

    with run_stack(Options(**options)) as stack:
        _announce(stack)
        threading.Event().wait()


def _leave(*_: object) -> NoReturn:
    # A second signal ends this process at once, and its children follow by themselves.
    for signum in _STOP_SIGNALS:
        signal.signal(signum, signal.SIG_DFL)
    raise SystemExit(0)


def _announce(stack: "Stack") -> None:
    for reason in (*stack.warnings, *stack.broken_agents.values()):
        click.secho(f"Warning: {printable_lines(reason)}", fg="yellow", err=True)
    rows = {
        "API": stack.url,
        "Console": f"{stack.url}/console",
        "Temporal UI": stack.temporal_ui_url,
        "Agents": ", ".join(name for name in stack.agents if name not in stack.broken_agents),
        "Storage": stack.storage_url,
        "Environment": stack.env_file,
    }
    click.secho("AgentVisor is ready. Ctrl-C stops it.", bold=True)
    for label, value in rows.items():
        click.echo(f"  {label:<13}{value}")
