"""Records as text for a terminal."""

from collections.abc import Mapping, Sequence
from typing import Any


def print_table(records: Sequence[Mapping[str, Any]], columns: Sequence[str]) -> None:
    rows = [[column.replace("_", " ").upper() for column in columns]]
    rows += [[cell(record[column]) for column in columns] for record in records]
    widths = [max(map(len, cells)) for cells in zip(*rows, strict=True)]
    print("\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows))


def cell(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(value) or "-"
    return "yes" if value is True else "-" if value is False or value in (None, "") else str(value)
