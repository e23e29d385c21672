"""Where revocations are kept: a table in the gallery, and a copy beside it that outlives a damaged gallery."""

import json
import logging
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from mgface_edge.errors import UserError
from mgface_edge.files import give_to_folder_owner, load_key, write_private
from mgface_edge.people.cipher import Cipher, new_row_key
from mgface_edge.people.person import is_person_id
from mgface_edge.people.revocations import Revocation, in_force

COPY_FOLDER = "revocations"
log = logging.getLogger(__name__)


class RevocationTable:
    """Part of one transaction. A damaged entry is passed over: its person's record already obeys it."""

    def __init__(self, db: sqlite3.Connection, cipher: Cipher) -> None:
        self._db, self._cipher = db, cipher

    def of(self, person_id: str) -> list[Revocation]:
        return [entry for _, entry, _ in self._select("person_id = ?", person_id)]

    def in_force(self, person_id: str) -> list[Revocation]:
        return in_force(self.of(person_id))

    def after(self, number: int, limit: int = -1) -> list[tuple[int, Revocation, str | None]]:
        """In the order they were stored, each with its number and signature."""
        return self._select("number > ?", number, limit)

    def signed(self, after: int, limit: int) -> list[tuple[int, Revocation, str]]:
        rows = self._select("number > ? AND signature IS NOT NULL", after, limit)
        return [(number, entry, signature or "") for number, entry, signature in rows]

    def add(self, entry: Revocation, signature: str | None = None) -> bool:
        """True if it is new. One that gains a signature gets a new number."""
        held = self._select("id = ?", entry.id)
        if not held or (signature and signature != held[0][2]):
            self._db.execute("DELETE FROM revocations WHERE id = ?", (entry.id,))
            slot, cipher = new_row_key(self._db, self._cipher)
            sealed = cipher.seal(json.dumps(entry.to_json()).encode(), f"revocation {entry.person_id}")
            row = (entry.id, entry.person_id, slot, sealed, signature)
            self._db.execute("INSERT INTO revocations VALUES (NULL, ?, ?, ?, ?, ?)", row)
        return not held

    def _select(self, condition: str, value: object, limit: int = -1) -> list[tuple[int, Revocation, str | None]]:
        rows = self._db.execute(
            "SELECT number, person_id, secret, entry, signature FROM revocations JOIN secrets USING (slot) "
            f"WHERE {condition} ORDER BY number LIMIT ?",
            (value, limit),
        )
        return [
            (number, Revocation.from_json(json.loads(plain)), signature)
            for number, person_id, secret, sealed, signature in rows
            if (plain := self._cipher.for_row(secret).open_if_intact(sealed, f"revocation {person_id}"))
        ]


class RevocationCopy:
    """Up to 256 files, by the end of a person's id, so that one change rewrites little. A line is one person's."""

    def __init__(self, home: Path) -> None:
        self._folder = home / COPY_FOLDER

    def save(self, table: RevocationTable, person_ids: Iterable[str]) -> None:
        """Never fails: the revocation itself matters more than its copy."""
        if not self._folder.exists():
            person_ids = {entry.person_id for _, entry, _ in table.after(0)}
        by_file = defaultdict(list)
        for person_id in filter(is_person_id, person_ids):
            by_file[self._folder / person_id[-2:]].append(person_id)
        try:
            for file, ids in by_file.items():
                self._folder.mkdir(mode=0o700, exist_ok=True)
                give_to_folder_owner(self._folder)
                cipher, lines = Cipher(load_key(self._folder / "key")), _read_lines(file)
                for person_id in ids:
                    lines[person_id] = _merged_line(cipher, person_id, lines.get(person_id), table.of(person_id))
                write_private(file, "".join(f"{one} {line}\n" for one, line in lines.items()).encode())
        except (UserError, OSError, ValueError) as error:
            log.warning("The spare copy of revocations in %s was not updated: %s", self._folder, error)

    def load(self) -> Iterator[Revocation]:
        """Someone whose line is damaged is suspended, since something of theirs was revoked."""
        cipher = Cipher(bytes(32))
        with suppress(OSError, ValueError):
            cipher = Cipher(load_key(self._folder / "key", create=False))
        for file in self._folder.glob("??"):
            for person_id, line in _read_lines(file).items():
                yield from _open_line(cipher, person_id, line) or [Revocation.new(person_id, "suspended")]


def _read_lines(file: Path) -> dict[str, str]:
    text = file.read_text(errors="replace") if file.exists() else ""
    return {line[:14]: line[15:] for line in text.splitlines() if is_person_id(line[:14])}


def _merged_line(cipher: Cipher, person_id: str, line: str | None, entries: list[Revocation]) -> str:
    merged = dict.fromkeys(_open_line(cipher, person_id, line or "") + entries)
    if any(entry.kind == "erased" for entry in merged):
        return "erased"
    return cipher.seal(json.dumps([entry.to_json() for entry in merged]).encode(), person_id).hex()


def _open_line(cipher: Cipher, person_id: str, line: str) -> list[Revocation]:
    if line == "erased":
        return [Revocation.implied(person_id, "erased")]
    with suppress(ValueError):
        plain = cipher.open_if_intact(bytes.fromhex(line), person_id)
        return [Revocation.from_json(fields) for fields in json.loads(plain or b"[]")]
    return []
