"""`agentvisor doctor`."""

import click

from agentvisor.cli.operating import open_services
from agentvisor.cli.operations.stack_option import stack_option
from agentvisor.cli.terminal import say


@click.command()
@stack_option()
def doctor(stack: str | None) -> None:
    """Check Temporal, the bucket and the functions.

    It says how to mend each failure, and exits with 1 if there is any.
    """
    from agentvisor.maintenance.doctor import examine

    has_failed = False
    for finding in examine(open_services(), stack):
        say(f"{finding.verdict:8}{finding.name}: {' '.join(finding.detail.split())}")
        if finding.remedy:
            say(f"{'':8}{finding.remedy}")
            has_failed = True
    if has_failed:
        raise SystemExit(1)
