"""Finds a roster's headings and rows in a file, and what must be mapped before they can be read."""

import re
from functools import cached_property
from pathlib import Path

from mgface_edge.errors import UserError
from mgface_edge.people.enrolment import columns
from mgface_edge.people.enrolment.columns import ColumnMapping, plain_heading
from mgface_edge.people.enrolment.details import date_order_of
from mgface_edge.people.enrolment.table import Rows, read_tables
from mgface_edge.people.person import printable, text_key, tidy

HEADING_WITHIN_ROWS = 30
MAX_NAMED = 8


class Sheet:
    def __init__(self, file: Path, data: bytes, mapping: ColumnMapping) -> None:
        self.file, self.mapping = file, ColumnMapping() | mapping
        table, top = self._find_headings(read_tables(file, data, mapping.encoding))
        titles = table[top] if table else []
        self.headings = [tidy(title)[:200] or f"Column {place + 1}" for place, title in enumerate(titles)]
        repeated = [*map(text_key, titles)]
        self.rows = {
            number: cells
            for number, cells in enumerate(table[top + 1 :], top + 2)
            if any(map(tidy, cells)) and not all(text_key(a) == b for a, b in zip(cells, repeated, strict=False))
        }
        filled = [any(map(tidy, self.values(place))) for place in range(len(self.headings))]
        self.places = columns.assign(self.headings, filled, self.mapping)
        if "id" not in self.places:  # Some sites number their staff by badge.
            for place in self.places.get("badge", ()):
                if self._is_badge_number(self.headings[place]):
                    self.places["id"] = [place]
        used = [place for name, found in self.places.items() if name != columns.IGNORE for place in found]
        self.rows = {
            number: cells
            for number, cells in self.rows.items()
            if not used or any(tidy(cells[place]) for place in used if place < len(cells))
        }

    def values(self, place: int) -> list[str]:
        return [cells[place] for cells in self.rows.values() if place < len(cells)]

    def cell(self, cells: list[str], name: str) -> str:
        place = self.places[name][0] if name in self.places else len(cells)
        return cells[place] if place < len(cells) else ""

    def field_at(self, place: int) -> str | None:
        return next((name for name, found in self.places.items() if place in found), None)

    def unused_headings(self) -> list[str]:
        unused = (place for place in range(len(self.headings)) if self.field_at(place) in (None, columns.IGNORE))
        return [self.headings[place] for place in unused if any(map(tidy, self.values(place)))]

    def is_leaver(self, cells: list[str]) -> bool:
        return any(self.mapping.ends_access(name, cells[place]) for name, place in self._statuses if place < len(cells))

    @cached_property
    def risky_headings(self) -> list[str]:
        """Of the columns that are neither used nor dismissed."""
        return [
            heading
            for place, heading in enumerate(self.headings)
            if not self.field_at(place) and columns.could_end_access(heading, self.values(place))
        ]

    @cached_property
    def unknown_statuses(self) -> dict[str, str]:
        """From each to its column's heading."""
        whole = [cells for cells in self.rows.values() if not any(map(tidy, cells[len(self.headings) :]))]
        return {
            tidy(cells[place]): self.headings[place]
            for name, place in self._statuses
            for cells in whole
            if place < len(cells) and self.mapping.ends_access(name, cells[place]) is None
        }

    @property
    def mapped_statuses(self) -> dict[str, str]:
        values = dict.fromkeys(tidy(value) for _, place in self._statuses for value in self.values(place))
        return {value: word for value in values if (word := self.mapping.statuses.get(text_key(value)))}

    @property
    def date_order(self) -> str:
        return self.mapping.date_order or self._settled_order or "unknown"

    def problem(self) -> UserError | None:
        """Why no row may be taken yet."""
        if not _has_name(set(self.places)):
            return UserError(
                f'{self.file} has no row of headings with a "name" column',
                'Say which it is with --map "HEADING=name". If this file is not a roster, give --no-roster.',
            )
        if clash := columns.clash(self.headings, self.places, self.mapping):
            return UserError(f"In {self.file}, {clash.cause}", clash.remedy)
        if risky := self.risky_headings:
            first = printable(risky[0])
            return UserError(
                f"{self.file} has columns that could end someone's access, and are not used: {_quoted(risky)}",
                f'Map each with --map "{first}=valid until" (or =status), or dismiss it with --ignore "{first}".',
            )
        if unknown := self.unknown_statuses:
            status, heading = map(printable, next(iter(unknown.items())))
            return UserError(
                f"{self.file} has statuses that could mean either a member or a leaver: {_quoted(list(unknown))}",
                f'Say which with --status "{status}=active" (or =suspended), or dismiss it with --ignore "{heading}".',
            )
        if self._settled_order not in (None, "unknown", self.date_order):
            return UserError(
                f"The dates in {self.file} are {self._settled_order}, but {self.date_order} is set",
                f"Give --date-order {self._settled_order}.",
            )
        return None

    @cached_property
    def _statuses(self) -> list[tuple[str, int]]:
        return [(name, place) for name in ("status", "suspended") for place in self.places.get(name, ())]

    @cached_property
    def _settled_order(self) -> str | None:
        dated = (place for name in ("valid from", "valid until", "consent date") for place in self.places.get(name, ()))
        return date_order_of({text for place in dated for text in self.values(place)})

    def _is_badge_number(self, heading: str) -> bool:
        said = text_key(heading) in self.mapping.columns
        return not said and bool(re.fullmatch("badge(id|no|number)", plain_heading(heading)))

    def _find_headings(self, tables: list[Rows]) -> tuple[Rows, int]:
        """The row that names the most columns, wherever titles and notes have pushed it. Failing that, the widest."""
        found = []
        for table in filter(None, tables):
            scores = []
            for place, cells in enumerate(table[:HEADING_WITHIN_ROWS]):
                names = {known[0] for cell in cells if cell and (known := self.mapping.field_of(cell))}
                scores.append(((True, len(names)) if _has_name(names) else (False, sum(map(bool, cells))), -place))
            score, place = max(scores)
            found.append((score, table, -place))
        best_score = max((score for score, _, _ in found), default=(False, 0))
        best = [(table, place) for score, table, place in found if score == best_score]
        filled = [(table, place) for table, place in best if any(map(any, table[place + 1 :]))]
        if best_score[0] and len(filled) > 1 and self.file.suffix.lower().startswith(".xls"):
            raise UserError(
                f"{self.file} has {len(filled)} sheets that look like the roster", "Keep one, or hide the others."
            )
        return (filled or best or [([], 0)])[0]


def _has_name(names: set[str]) -> bool:
    return "name" in names or {"first name", "last name"} <= names


def _quoted(texts: list[str]) -> str:
    more = f" and {len(texts) - MAX_NAMED} more" if len(texts) > MAX_NAMED else ""
    return ", ".join(f'"{printable(text[:60])}"' for text in texts[:MAX_NAMED]) + more
