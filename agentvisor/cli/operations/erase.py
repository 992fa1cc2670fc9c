"""`agentvisor erase`."""

import click

from agentvisor.cli.operating import open_services
from agentvisor.cli.operations.stack_option import stack_option
from agentvisor.cli.terminal import count, printable


@click.command()
@click.argument("namespace")
@click.option("--yes", is_flag=True, help="Do not ask first.")
@stack_option(expose_value=False)
def erase(namespace: str, yes: bool) -> None:
    """Erase a namespace of the store, and those under it.

    Join its labels with periods, as in memories.ada. It cannot be undone.
    """
    from agentvisor.store import namespaces, sweeping
    from agentvisor.store.store import Store

    store, prefix = Store(open_services().store), namespaces.checked(namespace.split("."))
    if not yes:
        found = count(len(store.names(prefix)), "namespace")
        click.confirm(f"Erase {found} at or under {printable(namespace)}?", abort=True)
    click.echo(f"Erased {count(sweeping.erase(store, prefix), 'namespace')}.")
