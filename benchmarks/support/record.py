"""Writing a benchmark's results into the manual, between the two comments that name it."""

from collections.abc import Sequence
from pathlib import Path

from benchmarks.support.report import Table

MANUAL = Path(__file__).parents[2] / "docs/reference/benchmarks.md"


def record(name: str, tables: Sequence[Table], conditions: str, page: Path = MANUAL) -> bool:
    """False if the page has no place for this benchmark."""
    opening, closing = f"<!-- {name} -->", f"<!-- /{name} -->"
    before, _, rest = page.read_text().partition(opening)
    _, found, after = rest.partition(closing)
    if found:
        parts = [
            opening,
            *(_markdown(table) for table in tables if table.rows),
            conditions,
            closing,
        ]
        page.write_text(before + "\n\n".join(parts) + after)
    return bool(found)


def _markdown(table: Table) -> str:
    width = len(table.columns)
    rows = [table.columns, ["---", *["--:"] * (width - 1)], *table.rows]
    lines = "\n".join(f"| {' | '.join([*row, *[''] * (width - len(row))])} |" for row in rows)
    return f"{table.title}:\n\n{lines}" if table.title else lines
