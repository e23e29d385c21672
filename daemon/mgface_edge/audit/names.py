"""From the log's ids to the gallery's names, and back."""

import logging
from pathlib import Path

from mgface_edge.errors import UserError
from mgface_edge.people.database import GALLERY_FILE
from mgface_edge.people.person import is_person_id, text_key
from mgface_edge.people.store import Store


class Names:
    """Someone who was erased has no name. With a gallery that can't be read, nobody has, and the log still answers."""

    def __init__(self, home: Path) -> None:
        self._home = home
        self._readable = True
        self._names: dict[str, str | None] = {}

    def get(self, person_id: str) -> str | None:
        if person_id not in self._names:
            self._names[person_id] = None
            self._read(person_id)
        return self._names[person_id]

    def find(self, text: str) -> tuple[str, ...]:
        """An id, even an erased person's; else everyone with that name; else everyone whose name holds it."""
        if is_person_id(text):
            return (text,)
        self._read()
        wanted = text_key(text.replace("_", " "))
        names = {person_id: text_key(name) for person_id, name in self._names.items() if name and wanted}
        exact = tuple(person_id for person_id, name in names.items() if name == wanted)
        if found := exact or tuple(person_id for person_id, name in names.items() if wanted in name):
            return found
        raise UserError(f"Nobody is enrolled as {text!r:.80}", "`mgface-edge people list` shows who is.")

    def _read(self, person_id: str | None = None) -> None:
        if not (self._readable and (self._home / GALLERY_FILE).exists()):
            return
        try:
            with Store(self._home).reading() as gallery:
                people = [gallery.person(person_id)] if person_id else gallery.people()
                self._names |= {person.id: person.name for person in people if person}
        except UserError as error:
            self._readable = False
            logging.getLogger(__name__).warning("Names can't be shown. %s", error)
