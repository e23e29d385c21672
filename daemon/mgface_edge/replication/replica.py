"""A door's copy of the roster. It takes the owner's changes strictly in order, so none can undo a later one."""

from collections.abc import Iterable

from mgface_edge.people.records import PersonRecord
from mgface_edge.people.store import POLL_SECONDS, Reader, Store, Writer
from mgface_edge.replication.messages import Page, Record, Version


class Position(Record):
    owner_key: str = ""
    era: int = 0
    revision: int = 0
    whole: bool = False
    """It has caught up at least once in this era. Until then it may hold someone whom a later page suspends."""


class Replica:
    def __init__(self, store: Store, owner_key: str) -> None:
        self._store, self._owner_key = store, owner_key
        self.position = Position()
        self.people = 0
        self.holds_traces = False
        """The file may still hold bytes of someone who was erased."""

    def refresh(self) -> None:
        """The gallery's file may have been replaced."""
        with self._store.reading(POLL_SECONDS) as gallery:
            self.position, self.people = self._position_in(gallery), len(gallery)

    def advance(self, goal: Version, pages: Iterable[Page] = ()) -> None:
        """Take those pages that follow on, all or none. In a new era it starts from nobody."""
        with self._store.writing(POLL_SECONDS, for_owner=True) as gallery:
            position = self._position_in(gallery)
            if position.era != goal.era:
                gallery.start_afresh()
                position, self.holds_traces = Position(owner_key=self._owner_key, era=goal.era), self.people > 0
            for page in sorted(pages, key=lambda page: page.through):
                if page.era == position.era and page.since <= position.revision < page.through:
                    self._apply(gallery, page, position.revision)
                    position = position.replace(revision=page.through)
            position = position.replace(whole=position.whole or position.revision >= goal.revision)
            gallery.note_copied(position.model_dump_json())
            people = len(gallery)
        self.position, self.people = position, people

    def empty(self) -> None:
        with self._store.writing(POLL_SECONDS, for_owner=True) as gallery:
            gallery.start_afresh()
            gallery.note_copied(None)
        self.position, self.people, self.holds_traces = Position(), 0, True

    def scrub(self) -> None:
        self.holds_traces = False  # if this fails, the daemon's hourly round tries again
        self._store.scrub()

    def _apply(self, gallery: Writer, page: Page, since: int) -> None:
        for change in page.changes:
            if change.revision <= since or change.person_id in gallery.erasures:
                continue
            if change.dossier:
                gallery.put(PersonRecord.from_json(change.dossier))
            else:
                self.holds_traces |= gallery.version(change.person_id) > 0
                gallery.erase(change.person_id)

    def _position_in(self, gallery: Reader) -> Position:
        position = Position.model_validate_json(gallery.copied or "{}")
        return position if position.owner_key == self._owner_key else Position()
