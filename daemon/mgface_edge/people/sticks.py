"""Whose signed sticks this door takes, and which it has taken."""

import sqlite3
from typing import Any


class Sticks:
    """Part of one transaction."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def signers(self) -> list[str]:
        return [row[0] for row in self._db.execute("SELECT public_key FROM stick_signers WHERE paired ORDER BY 1")]

    def set_paired(self, public_key: str, paired: bool) -> None:
        """An unpaired key is remembered, so that restoring an old backup does not pair it again."""
        self._db.execute("INSERT OR REPLACE INTO stick_signers VALUES (?, ?)", (public_key, paired))

    def is_used(self, stick_id: str) -> bool:
        return self._db.execute("SELECT 1 FROM used_sticks WHERE id = ?", (stick_id,)).fetchone() is not None

    def mark_used(self, stick_id: str) -> None:
        self._db.execute("INSERT OR IGNORE INTO used_sticks VALUES (?)", (stick_id,))

    def to_json(self) -> dict[str, Any]:
        signers = dict(self._db.execute("SELECT public_key, paired FROM stick_signers"))
        return {"signers": signers, "used": [row[0] for row in self._db.execute("SELECT id FROM used_sticks")]}

    def learn(self, other: dict[str, Any]) -> None:
        """Add another gallery's `to_json`. A key that either has unpaired stays unpaired."""
        self._db.executemany(
            "INSERT INTO stick_signers VALUES (?, ?) "
            "ON CONFLICT (public_key) DO UPDATE SET paired = min(paired, excluded.paired)",
            other["signers"].items(),
        )
        for stick_id in other["used"]:
            self.mark_used(stick_id)
