"""`agentvisor audit`."""

import calendar
import codecs
import csv
import re
import sys
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from itertools import chain, islice
from typing import TYPE_CHECKING

import click

from agentvisor.cli.terminal import in_utc, printable
from agentvisor.cli.threads.browsing import show
from agentvisor.cli.threads.remote import remote_command
from agentvisor.model.durations import parse_duration

if TYPE_CHECKING:
    from agentvisor.client import Api, Json

_COLUMNS = ("at", "by", "event", "thread_id", "interrupt_id", "verdict")
_HEADERS = ("AT (UTC)", "BY", "EVENT", "THREAD", "QUESTION", "VERDICT")
_PAGE = 20_000
# What a spreadsheet would run as a formula, or turn into a number, a date or a truth value.
_WORDS = "|".join(f"{name[:3]}(?:{name[3:]})?" for name in calendar.month_name[1:]) + "|[ap]m|e"
_NOT_TEXT = re.compile(
    rf"\s*(?:[=+\-@'#].*|true|false|(?=.*\d)(?:[\d\s.,:/%$()+-]|{_WORDS})*)", re.IGNORECASE
)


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
    if as_csv and as_json:
        raise click.UsageError("give --csv or --json, not both")
    rows = api.pages("/audit", thread_id=thread, limit=_PAGE, **wanted)
    if as_csv:
        _print_csv(rows)
        return
    found = list(rows)
    cells = [[in_utc(row["at"]), *(row[name] or "" for name in _COLUMNS[1:])] for row in found]
    show(found, as_json, _HEADERS, cells, "Nothing is recorded.")


def _print_csv(rows: "Iterable[Json]") -> None:
    """With a byte order mark, without which Excel does not read it as UTF-8."""
    writer = csv.writer(codecs.getwriter("utf-8-sig")(sys.stdout.buffer), quoting=csv.QUOTE_ALL)
    rows = iter(rows)
    first = list(islice(rows, 1))  # so that a refusal prints no header
    writer.writerow(_COLUMNS)
    for row in chain(first, rows):
        writer.writerow([row["at"], *(_as_text(row[name] or "") for name in _COLUMNS[1:])])


def _as_text(cell: str) -> str:
    cell = printable(cell)
    return f"'{cell}" if _NOT_TEXT.fullmatch(cell) else cell
