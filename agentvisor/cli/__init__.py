"""The `agentvisor` command.

`--help` loads every subcommand's module, so each imports what it runs inside its function.
"""

import logging
from importlib import import_module

import click

from agentvisor.model.errors import AgentVisorError

_COMMANDS = {
    "compact": "agentvisor.cli.maintenance:compact",
    "expire": "agentvisor.cli.maintenance:expire",
    "export": "agentvisor.cli.transfer:export",
    "import": "agentvisor.cli.transfer:import_",
    "usage": "agentvisor.cli.usage:usage",
    "verify": "agentvisor.cli.verify:verify",
    "demo": "agentvisor.cli.demo:demo",
    "dev": "agentvisor.cli.dev:dev",
    "doctor": "agentvisor.cli.doctor:doctor",
    "setup": "agentvisor.cli.setup:setup",
    "worker": "agentvisor.cli.worker:worker",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        module, _, attribute = _COMMANDS[cmd_name].partition(":")
        command: click.Command = getattr(import_module(module), attribute)
        return command

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except AgentVisorError as error:
            raise click.ClickException(str(error)) from error


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="agentvisor-serverless", message="%(prog)s %(version)s")
def main() -> None:
    """A serverless runtime that makes AI agents durable."""
    logging.basicConfig(format="%(message)s", level=logging.WARNING)
    logging.getLogger("agentvisor.local").setLevel(logging.INFO)
