"""Everyone's details and credentials in memory, for the door's look-ups and the console's lists."""

import threading
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from mgface_edge.people.credentials import hash_pin, pass_digest, salt_of
from mgface_edge.people.person import Person, QrPass
from mgface_edge.people.reader import GalleryPosition, Reader


class Directory:
    """Any thread may use it. A look-up never waits for `catch_up`."""

    _position: GalleryPosition

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._forget_everyone()

    def catch_up(self, gallery: Reader) -> None:
        """Reads only those who have changed."""
        with self._lock:
            if not gallery.follows(self._position):
                self._forget_everyone()
            since = self._position.revision
            if gallery.revision != since:
                for person_id in gallery.erasures.ids(since):
                    self._replace(person_id, None)
                for person in gallery.each_person(since):
                    self._replace(person.id, person)
                for person_id, name in gallery.damaged.items():
                    self._replace(person_id, None)
                    self.damaged[person_id] = name
            self._position = gallery.position

    def clear(self) -> None:
        with self._lock:
            self._forget_everyone()

    def __len__(self) -> int:
        return len(self._people)

    def everyone(self) -> list[Person]:
        return list(self._people.values())

    def person(self, person_id: str) -> Person | None:
        return self._people.get(person_id)

    def person_by_badge(self, badge: str) -> Person | None:
        """Nobody while two hold it, as a door that is catching up may believe."""
        holders = [person for person in self._holders_of(badge) if badge in person.badges]
        return holders[0] if len(holders) == 1 else None

    def person_by_pass(self, code: str) -> tuple[Person, QrPass] | None:
        digest = pass_digest(code)
        return next(
            ((who, one) for who in self._holders_of(digest) for one in who.passes if one.digest == digest), None
        )

    def people_with_pin(self, pin: str) -> list[Person]:
        hashes = [hash_pin(pin, salt) for salt in tuple(self._pin_salts)]
        return [person for one in hashes for person in self._holders_of(one) if person.pin_hash == one]

    def _holders_of(self, credential: str) -> list[Person]:
        return [person for one in self._holders.get(credential, "").split() if (person := self._people.get(one))]

    def _replace(self, person_id: str, person: Person | None) -> None:
        before, after = set(_credentials(self._people.get(person_id))), set(_credentials(person))
        self.damaged.pop(person_id, None)
        if person is None:
            self._people.pop(person_id, None)
        else:
            self._people[person_id] = person
            if person.pin_hash:
                self._pin_salts.add(salt_of(person.pin_hash))
        for credential in after - before:
            others = self._holders.get(credential)
            self._holders[credential] = f"{others} {person_id}" if others else person_id
        for credential in before - after:
            self._holders[credential] = " ".join(one for one in self._holders[credential].split() if one != person_id)
            if not self._holders[credential]:
                del self._holders[credential]

    def _forget_everyone(self) -> None:
        self._position = GalleryPosition()
        self.damaged: dict[str, str | None] = {}
        """The ids and names of those whose records can't be read."""
        self._people: dict[str, Person] = {}
        self._holders: dict[str, str] = {}
        """By credential, ids with spaces between. Most have one holder, whose id then takes no more memory."""
        self._pin_salts: set[str] = set()


@lru_cache(maxsize=8)
def directory_of(home: Path) -> Directory:
    """One for a process, so that the door and its console share the memory."""
    return Directory()


def _credentials(person: Person | None) -> Iterator[str]:
    if person:
        yield from person.badges
        yield from (one.digest for one in person.passes)
        if person.pin_hash:
            yield person.pin_hash
