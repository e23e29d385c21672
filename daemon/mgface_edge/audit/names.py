"""Looks up the people behind the log's ids, and the ids of a name."""

import logging
from collections.abc import Callable, Iterable
from pathlib import Path

from mgface_edge.errors import UserError
from mgface_edge.people.database import GALLERY_FILE
from mgface_edge.people.directory import directory_of
from mgface_edge.people.person import Person, is_person_id, search_key
from mgface_edge.people.store import Reader, Store


class Names:
    """Someone who was erased has no name. With a gallery that can't be read, nobody has, and the log still answers."""

    def __init__(self, home: Path) -> None:
        self._home = home
        self._readable = True
        self._people: dict[str, Person | None] = {}

    def get(self, person_id: str | None) -> Person | None:
        if person_id and person_id not in self._people:
            self._people[person_id] = None
            self.load([person_id])
        return self._people.get(person_id or "")

    def load(self, person_ids: Iterable[str | None]) -> None:
        """Quicker than one `get` after another."""

        def read(gallery: Reader) -> None:
            for person_id in filter(None, set(person_ids)):
                self._people[person_id] = gallery.intact_person(person_id)

        self._read(read)

    def find(self, text: str) -> tuple[str, ...]:
        """An id, even an erased person's; else a whole name or staff id; else every name that holds each word."""
        if is_person_id(text):
            return (text,)
        wanted = search_key(" ".join(text.replace("_", " ").split()))
        directory = directory_of(self._home)
        self._read(directory.catch_up)
        people = directory.everyone() if wanted else []
        names = {one.id: search_key(one.name) for one in people}
        exact = [one.id for one in people if wanted in (names[one.id], search_key(one.staff_id or ""))]
        words = wanted.split()
        if found := exact or [key for key, name in names.items() if all(word in name for word in words)]:
            return tuple(found)
        raise UserError(f"Nobody is enrolled as {text!r:.80}", "`mgface-edge people list` shows who is.")

    def _read(self, read: Callable[[Reader], None]) -> None:
        if self._readable and (self._home / GALLERY_FILE).exists():
            try:
                with Store(self._home).reading() as gallery:
                    read(gallery)
            except UserError as error:
                self._readable = False
                logging.getLogger(__name__).warning("Names can't be shown. %s", error)
