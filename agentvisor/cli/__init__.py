"""The `agentvisor` command.

`--help` loads every subcommand's module, so each imports what it runs inside its function.
"""

import logging
from importlib import import_module

import click

from agentvisor.cli.terminal import printable_lines
from agentvisor.model.errors import AgentVisorError

# By section of the help, each command's module.
_SECTIONS = {
    "Getting started": {"init": "starting", "dev": "dev", "demo": "demo", "completion": "starting"},
    "Working with threads": {
        **dict.fromkeys(["run", "resume", "fork", "cancel"], "threads.runs"),
        **dict.fromkeys(["threads", "state", "history"], "threads.browsing"),
        "crons": "crons",
    },
    "Approving": {
        **dict.fromkeys(["approvals", "approve", "event"], "threads.approvals"),
        "audit": "audit",
    },
    "Operating a stack": {
        **{name: f"operations.{name}" for name in ("setup", "doctor", "worker", "verify", "usage")},
        "check": "operations.check",
        **dict.fromkeys(["compact", "expire"], "operations.maintenance"),
        "erase": "operations.erase",
        **dict.fromkeys(["import", "export"], "operations.transfer"),
        "adopt": "operations.places",
    },
}
_MODULES = {name: module for section in _SECTIONS.values() for name, module in section.items()}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return _load(cmd_name) if cmd_name in _MODULES else None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, names in _SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl([(f"{n:10}", _load(n).get_short_help_str(64)) for n in names])

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except AgentVisorError as error:
            raise click.ClickException(printable_lines(str(error))) from error


def _load(name: str) -> click.Command:
    members = vars(import_module(f"{__name__}.{_MODULES[name]}")).values()
    return next(each for each in members if isinstance(each, click.Command) and each.name == name)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="agentvisor-serverless", message="%(prog)s %(version)s")
def main() -> None:
    """A serverless runtime that makes AI agents durable."""
    logging.basicConfig(format="%(message)s", level=logging.WARNING)
    logging.getLogger("agentvisor.local").setLevel(logging.INFO)
