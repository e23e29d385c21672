"""What an enrolment did, and what to do about the rest."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mgface_edge.errors import UserError
from mgface_edge.people.enrolment.photos import BadPhoto
from mgface_edge.people.person import Person, printable


@dataclass(frozen=True)
class Skip:
    """A photo, or a roster's row, that was not taken. `name` is whose it was meant to be."""

    file: Path
    problem: UserError
    name: str | None = None
    row: int | None = None

    def to_json(self) -> dict[str, Any]:
        return {
            "file": str(self.file),
            "reason": f"Row {self.row}: {self.problem.cause}" if self.row else self.problem.cause,
            "remedy": self.problem.remedy,
            "code": self.problem.code if isinstance(self.problem, BadPhoto) else "bad_row" if self.row else "not_read",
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
    left_out: list[str] = field(default_factory=list)
    """The names of those who are still not enrolled."""
    skipped: list[Skip] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def failed(self) -> bool:
        return not (self.added or self.updated or self.unchanged)

    def counts(self) -> dict[str, int]:
        return {"added": len(self.added), "updated": len(self.updated), "unchanged": len(self.unchanged)}

    def summary(self) -> str:
        counts = ", ".join(f"{count} {what}" for what, count in self.counts().items())
        return f"People: {counts}. Skipped: {len(self.skipped)}."

    def to_json(self) -> dict[str, Any]:
        return {
            "enrolled": len(self.added) + len(self.updated),
            "skipped": [skip.to_json() for skip in self.skipped],
            **self.counts(),
            "left_out": self.left_out,
            "notes": self.notes,
            "dry_run": self.dry_run,
        }

    def __str__(self) -> str:
        lines = [*map(printable, self.notes), *(f"Skipped {skip}" for skip in self.skipped)]
        if self.left_out:
            lines.append(printable(f"Not enrolled: {'; '.join(self.left_out)}"))
        lines.append(self.summary())
        if self.dry_run:
            lines.append("This was a dry run: nothing was changed.")
        return "\n".join(lines)
