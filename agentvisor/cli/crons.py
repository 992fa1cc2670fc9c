"""`agentvisor crons`."""

from typing import TYPE_CHECKING

import click

from agentvisor.cli.terminal import print_json, print_table, say
from agentvisor.cli.threads.remote import remote_command
from agentvisor.model.errors import ForbiddenError

if TYPE_CHECKING:
    from agentvisor.client import Api, Json


@remote_command
@click.option("--thread", help="Only the crons on this thread.")
@click.option("--limit", type=click.IntRange(1, 1000), default=50, show_default=True, metavar="N")
def crons(api: "Api", thread: str | None, limit: int, as_json: bool) -> None:
    """List crons, the next to fire first."""
    search = {"thread_id": thread, "limit": limit, "sort_by": "next_run_date", "sort_order": "asc"}
    found = api.post("/runs/crons/search", search)
    if as_json:
        print_json(found)
    elif found:
        names = _assistants_names(api)
        rows = [_row(cron, names.get(cron["assistant_id"], cron["assistant_id"])) for cron in found]
        print_table(("CRON", "AGENT", "SCHEDULE", "ZONE", "NEXT (UTC)", "THREAD"), rows)
    else:
        say("No crons.", err=True)


def _assistants_names(api: "Api") -> dict[str, str]:
    search = {"limit": 1000, "select": ["assistant_id", "name"]}
    try:
        assistants = api.post("/assistants/search", search)
    except ForbiddenError:  # a project's own auth may show crons, and hide assistants
        return {}
    return {each["assistant_id"]: each["name"] for each in assistants}


def _row(cron: "Json", agent: str) -> tuple[str, ...]:
    due = (cron["next_run_date"] or "ended")[:19].replace("T", " ") if cron["enabled"] else "paused"
    zone = cron["timezone"] or "UTC"
    return cron["cron_id"], agent, cron["schedule"], zone, due, cron["thread_id"] or ""
