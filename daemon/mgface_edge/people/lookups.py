"""Finds people by name, staff id or badge without decrypting everyone."""

import sqlite3

from mgface_edge.people.cipher import Cipher
from mgface_edge.people.person import Person, id_key

BUCKETS = 4096
"""So few that a stray copy of an erased person's row can't confirm a guess at their name."""


def bucket_of(cipher: Cipher, text: str) -> int:
    return int.from_bytes(cipher.keyed_hash(id_key(text).encode(errors="replace"), b"lookup")) % BUCKETS


def index_person(db: sqlite3.Connection, cipher: Cipher, slot: int, person: Person) -> None:
    buckets = {bucket_of(cipher, text) for text in (person.name, person.staff_id, *person.badges) if text}
    db.execute("DELETE FROM lookups WHERE slot = ?", (slot,))
    db.executemany("INSERT INTO lookups VALUES (?, ?)", [(bucket, slot) for bucket in buckets])
