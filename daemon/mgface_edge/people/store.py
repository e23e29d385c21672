"""The gallery on disk: the only truth about who is enrolled. Names, badges, crops and templates are all encrypted."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mgface_edge.people.database import GALLERY_FILE, LOCK_WAIT_SECONDS, transaction, vacuum
from mgface_edge.people.person import Person
from mgface_edge.people.reader import Reader as Reader
from mgface_edge.people.revocation_store import RevocationCopy
from mgface_edge.people.writer import Writer as Writer

POLL_SECONDS = 0.25
"""How often a running daemon checks for changes."""
SLOW_SCRUB_BYTES = 5_000_000
JOINED_FILE = "joined.json"
"""While a home holds this file, its gallery is a copy of another door's."""


class Store:
    """Holds nothing open, so any thread or process may use it at any time."""

    def __init__(self, home: Path) -> None:
        self.home = home

    @property
    def is_copy(self) -> bool:
        return os.path.lexists(self.home / JOINED_FILE)

    @contextmanager
    def reading(self, wait_seconds: float = LOCK_WAIT_SECONDS) -> Iterator[Reader]:
        with transaction(self.home, write=False, wait_seconds=wait_seconds) as (db, cipher):
            yield Reader(db, cipher)

    @contextmanager
    def writing(self, wait_seconds: float = LOCK_WAIT_SECONDS, *, for_owner: bool = False) -> Iterator[Writer]:
        """In a copy, people change only `for_owner`."""
        with transaction(self.home, write=True, wait_seconds=wait_seconds) as (db, cipher):
            yield (gallery := Writer(db, cipher, is_copy=self.is_copy, for_owner=for_owner))
            if not self.is_copy:
                RevocationCopy(self.home).save(gallery.revocations, gallery.revoked)

    def people(self) -> list[Person]:
        with self.reading() as gallery:
            return gallery.people()

    def damaged_people(self) -> dict[str, str | None]:
        """Reads everything. The ids and names of those with a damaged record, crop or template."""
        with self.reading() as gallery:
            gallery.check_structure()
            for person in gallery.each_person():
                gallery.record(person)
            people = (gallery.intact_person(person_id) for person_id, _ in gallery.damaged_photos)
            return {person.id: person.name for person in people if person} | gallery.damaged

    def scrub(self) -> None:
        """Rewrite the file if it is due: when small, and after a migration. If cut short, the next call does it."""
        with self.reading() as gallery:
            needed = gallery.needs_scrub
        if needed:
            if (self.home / GALLERY_FILE).stat().st_size > SLOW_SCRUB_BYTES:
                time.sleep(3 * POLL_SECONDS)  # The rewrite shuts readers out, so let the daemon see the change first.
            vacuum(self.home)
