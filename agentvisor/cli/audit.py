"""`agentvisor audit`."""

import re
import sys
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING

import click

from agentvisor.cli.terminal import in_utc
from agentvisor.cli.threads.browsing import show
from agentvisor.cli.threads.remote import remote_command
from agentvisor.model.durations import parse_duration

if TYPE_CHECKING:
    from agentvisor.client import Api

_HEADERS = ("AT (UTC)", "BY", "EVENT", "THREAD", "QUESTION", "VERDICT")
_PAGE = 20_000


def _moment(_: click.Context, __: click.Parameter, text: str | None) -> str | None:
    if not (text and re.fullmatch(r"\d{1,5}[smhd]", text)):
        return text
    return (datetime.now(UTC) - timedelta(seconds=parse_duration(text))).isoformat()


@remote_command
@click.option("--since", metavar="TIME", callback=_moment, help="From this time on.")
@click.option("--until", metavar="TIME", callback=_moment, help="Up to this time.")
@click.option("--by", metavar="NAME", help="Only what this person did.")
@click.option("--thread", metavar="ID", help="Only this thread, which may have been deleted.")
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV, for a spreadsheet.")
def audit(
    api: "Api", thread: str | None, as_csv: bool, as_json: bool, **wanted: str | None
) -> None:
    """List who asked and who decided, oldest first.

    A TIME has a zone, as in 2027-01-31T00:00Z, or is an age, as in 30d.
    """
    from agentvisor.model.approvals.audit import Row
    from agentvisor.model.approvals.spreadsheet import csv_lines

    if as_csv and as_json:
        raise click.UsageError("give --csv or --json, not both")
    rows = api.pages("/audit", thread_id=thread, limit=_PAGE, **wanted)
    if as_csv:
        lines = csv_lines(Row(**row) for row in rows)
        sys.stdout.buffer.writelines(line.encode() for line in lines)
        return
    found = list(rows)
    cells = [[in_utc(row["at"]), *(row[name] or "" for name in Row._fields[1:])] for row in found]
    show(found, as_json, _HEADERS, cells, "Nothing is recorded.")
