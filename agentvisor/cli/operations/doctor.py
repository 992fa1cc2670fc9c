"""`agentvisor doctor`."""

import os
from typing import TYPE_CHECKING

import click

from agentvisor.cli.operating import open_services
from agentvisor.cli.operations.stack_option import stack_option
from agentvisor.cli.terminal import say

if TYPE_CHECKING:
    from agentvisor.client import Api


@click.command()
@click.option("--live", is_flag=True, help="Also run a probe through the API, and then delete it.")
@click.option("--url", help="With --live, the API's URL, if it is not the stack's own.")
@click.option("--token", envvar="AGENTVISOR_TOKEN", help="With --live, a bearer token.")
@stack_option()
def doctor(stack: str | None, live: bool, url: str | None, token: str | None) -> None:
    """Check Temporal, the bucket and the functions.

    It says how to mend each failure, and exits with 1 if there is any.
    """
    from agentvisor.maintenance.doctor import examine

    services, has_failed = open_services(), False
    for finding in examine(services, stack, _api(stack, url, token) if live else None):
        say(f"{finding.verdict:8}{finding.name}: {' '.join(finding.detail.split())}")
        if finding.remedy:
            say(f"{'':8}{finding.remedy}")
        has_failed |= finding.verdict == "FAILED"
    if has_failed:
        raise SystemExit(1)


def _api(stack: str | None, url: str | None, token: str | None) -> "Api":
    from agentvisor.client import Api
    from agentvisor.maintenance.doctor.functions import Deployed

    own_url, key = Deployed(stack).entrance() if stack else (os.environ.get("AGENTVISOR_URL"), None)
    if not (url := url or own_url):
        raise click.UsageError("--live needs --stack or --url")
    return Api(url, key=key or os.environ.get("AGENTVISOR_API_KEY"), token=token)
