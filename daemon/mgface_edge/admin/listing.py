"""People as the CLI, the console and the API show them: searched, filtered and in pages."""

from collections import Counter
from collections.abc import Container
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from mgface_edge.admin.context import Admin, Role, action
from mgface_edge.errors import UsageError
from mgface_edge.people.directory import directory_of
from mgface_edge.people.expiry import days_left, has_expired
from mgface_edge.people.person import Person, search_key, start_of, text_key
from mgface_edge.people.store import Reader, Store

STATUSES = ("active", "suspended", "expired", "not_yet_valid", "no_face", "retake", "damaged")


@dataclass(frozen=True)
class PeoplePage:
    total: int
    """How many match, on all pages."""
    people: list[dict[str, Any]]


class _Rows:
    """What a row says besides the person's own record."""

    def __init__(self, admin: Admin, gallery: Reader, damaged: Container[str] = ()) -> None:
        self._admin, self._gallery, self._now = admin, gallery, datetime.now(UTC)
        self._damaged, self._seconds_expired = damaged, gallery.seconds_expired()
        self.covered = gallery.covered_photos()
        self._retake = set(self.covered.values())

    def status(self, person: Person) -> str:
        if person.id in self._damaged:
            return "damaged"
        if person.suspended:
            return "suspended"
        if self._has_expired(person):
            return "expired"
        if person.valid_from and start_of(person.valid_from, self._admin.config().rules.zone) > self._now:
            return "not_yet_valid"
        return "active"

    def having(self, status: str, people: list[Person]) -> list[Person]:
        match status:
            case "no_face":
                with_face = self._gallery.photo_counts()
                return [person for person in people if person.id not in with_face]
            case "retake":
                return [person for person in people if person.id in self._retake]
            case "expired":
                return list(filter(self._has_expired, people))
        return [person for person in people if self.status(person) == status]

    def row(self, person: Person, looks: object) -> dict[str, Any]:
        purge_in_days = None
        if self._has_expired(person):
            grace_days = self._admin.config().enrolment.purge_after_days
            purge_in_days = days_left(self._seconds_expired.get(person.id, 0), grace_days)
        is_admin = self._admin.actor.may(Role.ADMIN)
        return person.details() | {
            "badges": [badge if is_admin else "****" for badge in person.badges],
            "has_pin": person.pin_hash is not None,
            "passes": [
                {key: value for key, value in one.to_json().items() if key != "digest"} for one in person.passes
            ],
            "status": self.status(person),
            "retake": person.id in self._retake,
            "purge_in_days": purge_in_days,
            "looks": looks,
        }

    def _has_expired(self, person: Person) -> bool:
        # The config is slow to load, and only those with a date need it.
        return bool(person.valid_until) and has_expired(person, self._now, self._admin.config().rules.zone)


@action(Role.VIEWER)
def list_page(
    admin: Admin,
    text: str = "",
    *,
    group: str | None = None,
    status: str | None = None,
    offset: int = 0,
    limit: int | None = None,
) -> PeoplePage:
    """By name. Every word of `text` must be in their name, staff id or groups, whatever its case or accents."""
    if status and status not in STATUSES:
        raise UsageError(f"{status!r:.40} is not a status", f"Give one of {', '.join(STATUSES)}.")
    directory = directory_of(admin.home)
    with Store(admin.home).reading() as gallery:
        directory.catch_up(gallery)
        rows = _Rows(admin, gallery, directory.damaged)
        people = directory.everyone() + [Person(one, name or "") for one, name in dict(directory.damaged).items()]
        if words := search_key(text).split():
            people = [person for person in people if _has_words(person, words)]
        if group:
            wanted = {name for name in _group_sizes(people) if text_key(name) == text_key(group)}
            people = [person for person in people if wanted & person.groups]
        if status:
            people = rows.having(status, people)
        people.sort(key=lambda person: (person.name.casefold(), person.id))
        page = people[offset:][:limit]
        return PeoplePage(len(people), [rows.row(person, len(gallery.photo_ids(person.id))) for person in page])


@action(Role.VIEWER)
def list_groups(admin: Admin) -> dict[str, int]:
    """Each group with its number of members, by name."""
    directory = directory_of(admin.home)
    with Store(admin.home).reading() as gallery:
        directory.catch_up(gallery)
    return dict(sorted(_group_sizes(directory.everyone()).items()))


def person_row(admin: Admin, gallery: Reader, person: Person) -> dict[str, Any]:
    """With each look in full."""
    rows = _Rows(admin, gallery)
    looks = [
        {"id": photo.id, "source": photo.source, "added": photo.added, "retake": photo.id in rows.covered}
        for photo in gallery.photos(person.id)
    ]
    return rows.row(person, looks)


def _has_words(person: Person, words: list[str]) -> bool:
    known = search_key(" ".join([person.name, person.staff_id or "", *person.groups]))
    return all(word in known or word == person.id for word in words)


def _group_sizes(people: list[Person]) -> Counter[str]:
    return Counter(group for person in people for group in person.groups)
