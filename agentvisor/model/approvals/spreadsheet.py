"""The audit trail as CSV, in which a spreadsheet takes each name and id for text."""

import calendar
import csv
import io
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice

from agentvisor.model.approvals.audit import Row
from agentvisor.model.display.text import printable

# What a spreadsheet would run as a formula, or turn into a number, a date or a truth value.
_WORDS = "|".join(f"{name[:3]}(?:{name[3:]})?" for name in calendar.month_name[1:]) + "|[ap]m|e"
_NOT_TEXT = re.compile(
    rf"\s*(?:[=+\-@'#].*|true|false|(?=.*\d)(?:[\d\s.,:/%$()+-]|{_WORDS})*)", re.IGNORECASE
)


def csv_lines(rows: Iterable[Row], *, with_header: bool = True) -> Iterator[str]:
    rows = iter(rows)
    first = list(islice(rows, 1))  # so that a refusal yields no header
    if with_header:
        yield "\ufeff" + _line(Row._fields)  # without the mark, Excel does not read it as UTF-8
    for at, *cells in chain(first, rows):
        yield _line([str(at), *(_as_text(cell or "") for cell in cells)])


def _line(cells: Iterable[str]) -> str:
    csv.writer(line := io.StringIO(), quoting=csv.QUOTE_ALL).writerow(cells)
    return line.getvalue()


def _as_text(cell: str) -> str:
    cell = printable(cell)
    return f"'{cell}" if _NOT_TEXT.fullmatch(cell) else cell
