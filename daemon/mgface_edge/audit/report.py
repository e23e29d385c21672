"""Formats log entries for a terminal, a spreadsheet or a program. Names are looked up here, and never stored."""

import csv
import io
import json
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from datetime import tzinfo
from pathlib import Path
from typing import Any, TextIO

from mgface_edge.audit.entries import Entry, Query, find
from mgface_edge.audit.names import Names
from mgface_edge.audit.wording import describe, failure_of
from mgface_edge.people.person import printable

FOLLOW_SECONDS = 0.25
COLUMNS = ("time", "door", "kind", "reason", "person_id", "name", "actor", "details", "staff_id", "outcome")
PAGE_COLUMNS = ("time", "door", "what", "name", "staff_id", "by", "details", "outcome", "reason", "person_id")

Row = dict[str, Any]


def follow(home: Path, query: Query, idle: Callable[[], object]) -> Iterator[Entry]:
    """What the query finds, then each new entry that fits it, for ever."""
    while True:
        newest = max((entry.number for entry in find(home, Query(limit=1))), default=0)
        if newest < query.after_number:  # the log was moved away, and a new one started
            query = replace(query, after_number=0)
        for entry in find(home, query):
            newest = max(newest, entry.number)
            yield entry
        query = replace(query, after_number=newest, limit=None)
        idle()
        time.sleep(FOLLOW_SECONDS)


def to_row(entry: Entry, name_of: Callable[[str], str | None], zone: tzinfo | None) -> Row:
    return {
        "time": entry.time.astimezone(zone).isoformat(timespec="milliseconds"),
        "door": entry.door,
        "kind": entry.kind,
        "reason": entry.reason,
        "person_id": entry.person_id,
        "name": entry.person_id and name_of(entry.person_id),
        "actor": entry.actor,
        "details": entry.details,
        "outcome": entry.outcome,
    }


def named_row(entry: Entry, names: Names, zone: tzinfo | None) -> Row:
    person = names.get(entry.person_id)
    name, staff_id = (person.name, person.staff_id) if person else (None, None)
    return to_row(entry, lambda _: name, zone) | {"staff_id": staff_id}


def page_rows(home: Path, entries: list[Entry], zone: tzinfo | None) -> list[Row]:
    """With the words that the console shows."""
    names = Names(home)
    names.load(entry.person_id for entry in entries)
    return [
        named_row(entry, names, zone) | {"number": entry.number, "what": what, "tone": tone, "note": note}
        for entry, (what, tone, note) in zip(entries, map(describe, entries), strict=True)
    ]


def page_csv(home: Path, query: Query, zone: tzinfo | None) -> tuple[bytes, int | None]:
    """Rows of PAGE_COLUMNS, newest first, and the number of the last."""
    rows = page_rows(home, list(find(home, query))[::-1], zone)
    writer = csv.writer(text := io.StringIO())
    for row in rows:
        shown = row | {"time": _local_time(row), "by": row["actor"], "details": row["note"]}
        shown["name"] = row["name"] or (row["person_id"] and "Erased")
        writer.writerow(_as_text(shown[column] or "") for column in PAGE_COLUMNS)
    return text.getvalue().encode(errors="replace"), rows[-1]["number"] if rows else None


def write_json(rows: Iterable[Row], out: TextIO) -> int:
    return sum(bool(out.write(json.dumps(row) + "\n")) for row in rows)


def write_csv(rows: Iterable[Row], out: TextIO) -> int:
    writer = csv.writer(out)
    writer.writerow(COLUMNS)
    flat = (row | {"details": json.dumps(row["details"])} for row in rows)
    return sum(bool(writer.writerow(_as_text(row[column] or "") for column in COLUMNS)) for row in flat)


def write_lines(rows: Iterable[Row], out: TextIO) -> int:
    return sum(bool(out.write(_line(row) + "\n")) for row in rows)


def _as_text(cell: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell


def _local_time(row: Row) -> str:
    return row["time"][:19].replace("T", " ")


def _line(row: Row) -> str:
    details = dict(row["details"])
    what = row["reason"]
    if row["kind"] == "decision":
        if row["outcome"] == "not_opened":
            what = f"{what}, not opened: {failure_of(details)}"
        elif row["outcome"] == "refused":
            what = f"refused: {what}"
        shown = "+".join(details.get("credentials") or ()) or None
        details = {"credentials": shown, "masked": details.get("masked")}
    elif row["outcome"] == "not_opened":
        what = f"{what}, not opened"
    elif row["kind"] != "admin":
        what = f"{row['kind']}: {what}"
    notes = [f"by {row['actor']}"] if row["actor"] else []
    notes += [f"{key}={value}" for key, value in details.items() if value is not None]
    who = row["name"] or row["person_id"] or "-"
    line = f"{_local_time(row)}  {row['door'] or '-':<8}  {what:<28}  {who:<24}  {' '.join(notes)}"
    return printable(line).rstrip()
