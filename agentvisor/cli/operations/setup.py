"""`agentvisor setup`."""

import shlex

import click

from agentvisor.cli.operations.stack_option import stack_option
from agentvisor.model.errors import ConfigError

CLOUD_DOMAINS = (".tmprl.cloud", ".api.temporal.io")


@click.command()
@stack_option()
def setup(stack: str | None) -> None:
    """Register the search attributes in Temporal.

    Temporal Cloud takes them only through its own tools, so there it prints the commands.
    """
    from agentvisor.maintenance.doctor.temporal import missing_attributes
    from agentvisor.temporal.client import register_search_attributes
    from agentvisor.temporal.connection import Connection

    temporal = Connection()
    if not (missing := missing_attributes(temporal)):
        click.echo(f"Namespace {temporal.namespace} has every search attribute.")
    elif temporal.address.rpartition(":")[0].endswith(CLOUD_DOMAINS):
        command = ["tcld namespace search-attributes add"]
        command += [f"--namespace {shlex.quote(temporal.namespace)}"]
        command += (f"--search-attribute {name}={kind}" for name, kind in missing.items())
        click.echo("Temporal Cloud takes search attributes only from its own tools. Run:\n")
        click.echo("tcld login\n" + " \\\n  ".join(command))
    else:
        try:
            temporal.call(register_search_attributes, timeout=60)
        except ConfigError as error:
            raise ConfigError(f"{error}. Run this as one who may change the namespace.") from error
        click.echo(f"Registered {', '.join(missing)} in namespace {temporal.namespace}.")
