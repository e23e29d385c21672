"""What an enrolment did, and what to do about the rest."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mgface_edge.errors import UserError
from mgface_edge.people.enrolment.details import Applicant
from mgface_edge.people.enrolment.photos import BadPhoto
from mgface_edge.people.person import Person, printable

CONFIRM = "If it is right, run it again with --confirm."
ALIKE_LINES = 10
"""The summary gives this many photos without a row, and rows without a photo, and counts the rest."""


@dataclass(frozen=True)
class Skip:
    """A photo, or a roster's row, that was not taken. `name` is whose it was meant to be."""

    file: Path
    problem: UserError
    name: str | None = None
    row: int | None = None
    applicant: Applicant | None = None

    @property
    def code(self) -> str:
        return self.problem.code if isinstance(self.problem, BadPhoto) else "bad_row" if self.row else "not_read"

    @property
    def can_confirm(self) -> bool:
        return self.problem.remedy.endswith(CONFIRM)

    @property
    def needs_photo(self) -> bool:
        """Another photo could mend it."""
        return self.code not in ("bad_row", "no_consent") or bool(self.applicant and self.applicant.photo_missing)

    def to_json(self) -> dict[str, Any]:
        return {
            "file": str(self.file),
            "reason": f"Row {self.row}: {self.problem.cause}" if self.row else self.problem.cause,
            "remedy": self.problem.remedy,
            "code": self.code,
            "name": self.name,
            "row": self.row,
        }

    def __str__(self) -> str:
        row = f", row {self.row}" if self.row else ""
        return printable(f"{self.file}{row}{f' ({self.name})' if self.name else ''}: {self.problem}")


@dataclass
class Report:
    dry_run: bool = False
    added: list[Person] = field(default_factory=list)
    updated: list[Person] = field(default_factory=list)
    unchanged: list[Person] = field(default_factory=list)
    suspended: list[Person] = field(default_factory=list)
    previous: dict[str, Person] = field(default_factory=dict)
    """How those who were updated stood before, by id."""
    leavers: list[str] = field(default_factory=list)
    """The names of those who have left, and were never enrolled."""
    left_out: list[str] = field(default_factory=list)
    """The names of those who are still not enrolled."""
    skipped: list[Skip] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def failed(self) -> bool:
        return not (
            self.added or self.updated or self.unchanged or self.suspended or (self.leavers and not self.skipped)
        )

    def counts(self) -> dict[str, int]:
        return {what: len(getattr(self, what)) for what in ("added", "updated", "unchanged", "suspended")}

    def summary(self) -> str:
        counts = ", ".join(f"{count} {what}" for what, count in self.counts().items() if count or what != "suspended")
        return f"People: {counts}. Skipped: {len(self.skipped)}."

    def to_json(self) -> dict[str, Any]:
        return {
            "enrolled": len(self.added) + len(self.updated),
            "skipped": [skip.to_json() for skip in self.skipped],
            **self.counts(),
            "left_out": self.left_out,
            "leavers": self.leavers,
            "notes": self.notes,
            "dry_run": self.dry_run,
        }

    def __str__(self) -> str:
        lines, seen = [], Counter[str]()
        for skip in self.skipped:
            seen[skip.code] += 1
            if seen[skip.code] <= ALIKE_LINES or skip.code not in ("not_in_roster", "no_photo"):
                lines.append(f"Skipped {skip}")
        for code, what in (("not_in_roster", "photos with no row"), ("no_photo", "rows with no photo")):
            if seen[code] > ALIKE_LINES:
                lines.append(f"Skipped {seen[code] - ALIKE_LINES} more {what}. --json lists them all.")
        lines += map(printable, self.notes)
        for what, names in (
            ("Suspended", [person.name for person in self.suspended]),
            ("Not enrolled, since they have left", self.leavers),
            ("Not enrolled", self.left_out),
        ):
            if names:
                lines.append(printable(f"{what}: {'; '.join(names)}"))
        lines.append(self.summary())
        if self.dry_run:
            lines.append("This was a dry run: nothing was changed.")
        return "\n".join(lines)
