"""What outlives an erasure: the opaque id, and a keyed hash of each file that the person was enrolled from."""

import hmac
import sqlite3
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any

from mgface_edge.people.cipher import Cipher


class Erasures:
    """Part of one transaction. There are several keys only after a restore from another gallery."""

    def __init__(self, db: sqlite3.Connection, cipher: Cipher) -> None:
        self._db = db
        self._cipher = cipher

    def __contains__(self, person_id: str) -> bool:
        return self._db.execute("SELECT 1 FROM erasures WHERE person_id = ?", (person_id,)).fetchone() is not None

    def ids(self, since: int = 0) -> set[str]:
        return {row[0] for row in self._db.execute("SELECT person_id FROM erasures WHERE revision > ?", (since,))}

    def file_test(self) -> Callable[[str], bool]:
        """Whether an erased person was enrolled from the file with a given SHA-256. It outlives the transaction."""
        erased = {row[0] for row in self._db.execute("SELECT fingerprint FROM erased_files")}
        keys = list(self._keys)
        return lambda digest: not erased.isdisjoint(_fingerprints(keys, digest))

    def note(self, person_id: str, revision: int) -> None:
        self._db.execute("INSERT OR IGNORE INTO erasures VALUES (?, ?)", (person_id, revision))

    def note_files(self, person_id: str, digests: Iterable[str]) -> None:
        rows = [(_fingerprints(self._keys, digest)[0], person_id) for digest in digests]
        self._db.executemany("INSERT OR REPLACE INTO erased_files VALUES (?, ?)", rows)

    def forget_file(self, digest: str) -> None:
        rows = [(fingerprint,) for fingerprint in _fingerprints(self._keys, digest)]
        self._db.executemany("DELETE FROM erased_files WHERE fingerprint = ?", rows)

    def to_json(self) -> dict[str, Any]:
        files = dict(self._db.execute("SELECT fingerprint, person_id FROM erased_files"))
        return {"ids": sorted(self.ids()), "files": files, "keys": [key.hex() for key in self._keys]}

    def learn_files(self, other: dict[str, Any]) -> None:
        """Take over the files of those erasures in another gallery's `to_json` that this one has not heard of."""
        known = self.ids()
        for key in map(bytes.fromhex, other["keys"]):
            if key not in self._keys:
                self._db.execute(
                    "INSERT INTO fingerprint_keys VALUES (?)", (self._cipher.seal(key, "fingerprint key"),)
                )
                self._keys.append(key)
        rows = [(fingerprint, owner) for fingerprint, owner in other["files"].items() if owner not in known]
        self._db.executemany("INSERT OR IGNORE INTO erased_files VALUES (?, ?)", rows)

    @cached_property
    def _keys(self) -> list[bytes]:
        rows = self._db.execute("SELECT key FROM fingerprint_keys ORDER BY rowid")
        return [self._cipher.open(sealed, "fingerprint key") for (sealed,) in rows]


def _fingerprints(keys: list[bytes], digest: str) -> list[str]:
    return [hmac.digest(key, digest.encode(), "sha256").hex() for key in keys]
