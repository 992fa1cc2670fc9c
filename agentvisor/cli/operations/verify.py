"""`agentvisor verify`."""

import click

from agentvisor.cli.operating import open_services
from agentvisor.cli.operations.stack_option import stack_option
from agentvisor.cli.terminal import count, say, with_progress


@click.command()
@click.argument("thread", required=False)
@click.option("--rebuild", is_flag=True, help="Restore workflows that Temporal has lost.")
@stack_option(expose_value=False)
def verify(thread: str | None, rebuild: bool) -> None:
    """Check every object that threads' pointers reach.

    It names each damaged object, and exits with 1 if there is any.
    """
    from agentvisor.maintenance.audit import Audit

    audit = Audit(open_services(), thread, rebuilding=rebuild)
    checked = damaged = rebuilt = 0
    for finding in with_progress("Verifying", audit, len(audit)):
        checked, damaged = checked + 1, damaged + bool(finding.damage)
        rebuilt += finding.rebuilt
        for line in ["rebuilt"] * finding.rebuilt + finding.damage:
            say(f"{finding.name}: {line}")
    if thread and not checked:
        raise click.ClickException(f"thread {thread!r} was not found")
    also = f", {rebuilt:,} rebuilt" if rebuild else ""
    click.echo(f"Verified {count(checked, 'thread')}: {damaged:,} damaged{also}.")
    if damaged:
        raise SystemExit(1)
