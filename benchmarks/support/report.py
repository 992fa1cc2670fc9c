"""What a benchmark yields, and how it is shown."""

from collections.abc import Sequence
from typing import NamedTuple

import rich.box
import rich.table


class Table(NamedTuple):
    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]


class Measure(NamedTuple):
    """A figure for the summary. Less is better: `must` and `aim` are upper bounds."""

    name: str
    value: float
    unit: str = ""
    must: float | None = None
    aim: float | None = None
    is_noisy: bool = False
    """Good for holding a bound, and too rough for the manual to quote."""

    @property
    def text(self) -> str:
        return f"{round(self.value, 2):g}{self.unit}"

    @property
    def is_missed(self) -> bool:
        return self.must is not None and self.value > self.must


def figures(measures: Sequence[Measure]) -> Table:
    """For the manual, which gives no bounds or verdicts."""
    return Table(
        "", ("Measure", "Measured"), [(m.name, m.text) for m in measures if not m.is_noisy]
    )


def summary(measures: Sequence[Measure], *, verdicts: bool) -> Table:
    def judge(measure: Measure, bound: float | None) -> str:
        if bound is None or not verdicts:
            return ""
        return f"{bound:g}{measure.unit} {'met' if measure.value <= bound else 'MISSED'}"

    rows = [(m.name, m.text, judge(m, m.must), judge(m, m.aim)) for m in measures]
    return Table("Summary", ("Measure", "Measured", "Must", "Aim"), rows)


def render(table: Table) -> rich.table.Table:
    shown = rich.table.Table(title=table.title, title_justify="left", box=rich.box.MARKDOWN)
    for index, column in enumerate(table.columns):
        shown.add_column(column, justify="right" if index else "left")
    for row in table.rows:
        shown.add_row(*row)
    return shown


def megabytes(size: float) -> str:
    return f"{size / 1e6:.3g} MB" if size < 1e9 else f"{size / 1e6:,.0f} MB"
