"""`--stack`, which points a command at a deployed stack."""

import os
from functools import partial

import click


def _adopt(context: click.Context, parameter: click.Parameter, stack: str | None) -> str | None:
    if stack:
        from agentvisor.maintenance.doctor.functions import Deployed

        os.environ.update(Deployed(stack).variables())
    return stack


stack_option = partial(
    click.option,
    "--stack",
    metavar="NAME",
    callback=_adopt,
    help="Take the settings and Temporal's address from this deployed stack.",
)
