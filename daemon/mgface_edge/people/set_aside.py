"""What a joined door keeps so that a restored owner can have back the people whom its backup lacks."""

import json
import sqlite3
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from mgface_edge.people.cipher import Cipher, new_row_key
from mgface_edge.people.records import PersonRecord


class SetAside:
    """Part of one transaction. Someone who is set aside is not in the gallery, and can't get in."""

    def __init__(self, db: sqlite3.Connection, cipher: Cipher) -> None:
        self._db, self._cipher = db, cipher

    def __bool__(self) -> bool:
        return self._db.execute("SELECT 1 FROM set_aside").fetchone() is not None

    def note_signature(self, person_id: str, signature: str | None) -> None:
        """The owner's, for the record that the gallery now holds."""
        self._db.execute("UPDATE people SET signature = ? WHERE id = ?", (signature, person_id))

    def signed_people(self) -> dict[str, str]:
        return dict(self._db.execute("SELECT id, signature FROM people WHERE signature IS NOT NULL"))

    def add(self, record: PersonRecord, signature: str, revocation_ids: list[str]) -> None:
        """Without templates, which are remade from the crops. One that is here already has more edits, and stays."""
        person_id, bare = record.person.id, tuple(replace(sample, templates={}) for sample in record.samples)
        if not self._db.execute("SELECT 1 FROM set_aside WHERE person_id = ?", (person_id,)).fetchone():
            slot, cipher = new_row_key(self._db, self._cipher)
            fields = {"record": replace(record, samples=bare).to_json(), "signature": signature}
            sealed = cipher.seal(json.dumps(fields | {"revocation_ids": revocation_ids}).encode(), f"aside {person_id}")
            self._db.execute("INSERT INTO set_aside VALUES (?, ?, ?, ?)", (person_id, record.version, slot, sealed))

    def drop(self, person_id: str, up_to_version: float = float("inf")) -> None:
        self._db.execute("DELETE FROM set_aside WHERE person_id = ? AND version <= ?", (person_id, up_to_version))

    def clear(self) -> None:
        self._db.execute("DELETE FROM set_aside")

    def first(self, most_bytes: int) -> Iterator[dict[str, Any]]:
        """At least one, each with what `add` was given. Of a damaged one there is only the `person_id`."""
        query = "SELECT person_id, secret, record FROM set_aside JOIN secrets USING (slot)"
        size = 0
        for person_id, secret, sealed in self._db.execute(query):
            if size and size + len(sealed) > most_bytes:
                return
            size += len(sealed)
            plain = self._cipher.for_row(secret).open_if_intact(sealed, f"aside {person_id}")
            yield {"person_id": person_id} | json.loads(plain or b"{}")
