"""`agentvisor erase`."""

from typing import Any

import click

from agentvisor.cli.operating import open_services
from agentvisor.cli.operations.stack_option import stack_option
from agentvisor.cli.terminal import count, say
from agentvisor.cli.threads.browsing import metadata_option
from agentvisor.model.display.text import printable


@click.command()
@click.argument("namespace", required=False)
@click.option("--user", metavar="IDENTITY", help="Erase all of this user's, and not one namespace.")
@metadata_option("With --user, also the threads and crons that hold this.")
@click.option("--dry-run", is_flag=True, help="List what would be erased, and erase nothing.")
@click.option("--yes", is_flag=True, help="Do not ask first.")
@stack_option(expose_value=False)
def erase(
    namespace: str | None, user: str | None, metadata: dict[str, Any], dry_run: bool, yes: bool
) -> None:
    """Erase a namespace of the store, or all of one user's data.

    Join a namespace's labels with periods, as in memories.ada. Those under it go too.

    --user erases the threads and crons that they made, and every namespace that has their identity
    as a label. The audit trail stays. Neither can be undone.
    """
    if (namespace is None) == (user is None) or (metadata and user is None):
        raise click.UsageError("name a namespace, or give --user")
    if user is None:
        _erase_namespace(str(namespace), dry_run, yes)
    else:
        _erase_user(user, metadata, dry_run, yes)


def _erase_namespace(namespace: str, dry_run: bool, yes: bool) -> None:
    from agentvisor.store import namespaces, sweeping
    from agentvisor.store.store import Store

    store, prefix = Store(open_services().store), namespaces.checked(namespace.split("."))
    if dry_run:
        for name in (names := list(store.names(prefix))):
            say(f"namespace {'.'.join(name)}")
        click.echo(f"Would erase {count(len(names), 'namespace')}.")
        return
    if not yes:
        found = count(len(store.names(prefix)), "namespace")
        click.confirm(f"Erase {found} at or under {printable(namespace)}?", abort=True)
    click.echo(f"Erased {count(sweeping.erase(store, prefix), 'namespace')}.")


def _erase_user(identity: str, metadata: dict[str, Any], dry_run: bool, yes: bool) -> None:
    from agentvisor.maintenance.customers import Holdings

    services = open_services()
    found = Holdings.of(services, identity, metadata)
    names = {
        "thread": [thread.id for thread in found.threads],
        "cron": [cron.id for cron in found.crons],
        "namespace": [".".join(namespace) for namespace in found.namespaces],
    }
    for kind, listed in names.items():
        for name in listed:
            say(f"{kind} {name}")
    total = "{}, {} and {}".format(*(count(len(listed), kind) for kind, listed in names.items()))
    if not dry_run and any(found):
        if not yes:
            click.confirm(f"Erase {total}?", abort=True)
        found.erase(services)
    click.echo(f"{'Would erase' if dry_run else 'Erased'} {total}.")
