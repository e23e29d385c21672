"""Adding, changing and erasing people. Every change is logged by id, and reaches a running daemon by itself."""

import logging
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from mgface_edge.admin.context import Admin, Role, action
from mgface_edge.admin.listing import PeoplePage as PeoplePage
from mgface_edge.admin.listing import list_groups as list_groups
from mgface_edge.admin.listing import list_page as list_page
from mgface_edge.admin.listing import person_row
from mgface_edge.audit.entries import Query, count
from mgface_edge.errors import UserError
from mgface_edge.people import expiry
from mgface_edge.people.database import RecordDamaged
from mgface_edge.people.person import (
    Person,
    id_key,
    is_person_id,
    new_person_id,
    printable,
    text_key,
    validity_text,
)
from mgface_edge.people.records import PersonRecord
from mgface_edge.people.revocations import Revocation
from mgface_edge.people.store import Reader, Store, Writer

Details = Mapping[str, Any]
"""Fields of Person by name."""


class NoSuchPerson(UserError):
    pass


def find_in(gallery: Reader, who: str, *, even_damaged: bool = False) -> Person:
    """By id, name or staff id. It never picks one of several. Of a damaged record only the id and name are known."""
    if is_person_id(who):
        found = {who: person} if (person := gallery.intact_person(who)) else {}
    else:
        found = {person.id: person for text in {who, who.replace("_", " ")} for person in gallery.named(text)}
        # A roster can hold both 101 and 00101.
        found = {key: one for key, one in found.items() if who.isdigit() and who in (one.staff_id, one.name)} or found
    for person_id, name in gallery.damaged.items():
        if who == person_id or (name and text_key(name) in (text_key(who), text_key(who.replace("_", " ")))):
            if not even_damaged:
                raise RecordDamaged(person_id, name)
            found[person_id] = Person(person_id, name or "a person with a damaged record")
    if not found:
        raise NoSuchPerson(f'Nobody is enrolled as "{printable(who)}"', "`mgface-edge people list` shows who is.")
    if len(found) > 1:
        choices = ", ".join(f"{one.id} ({one.name}, staff id {one.staff_id or 'none'})" for one in found.values())
        raise UserError(f'"{who}" fits {len(found)} people: {choices}', "Give the id that starts with p_.")
    return found.popitem()[1]


def find_person(home: Path, who: str, *, even_damaged: bool = False) -> Person:
    with Store(home).reading() as gallery:
        return find_in(gallery, who, even_damaged=even_damaged)


@action(Role.VIEWER)
def get_person(admin: Admin, who: str) -> Person:
    return find_person(admin.home, who)


@action(Role.VIEWER)
def show_person(admin: Admin, who: str) -> dict[str, Any]:
    with Store(admin.home).reading() as gallery:
        return person_row(admin, gallery, find_in(gallery, who))


@action(Role.ADMIN)
def add_person(admin: Admin, details: Details) -> Person:
    """Someone with no face. It never changes an existing record."""
    person = Person(new_person_id(), **details)
    person.check_dates()
    with Store(admin.home).writing() as gallery:
        _check_staff_id(gallery, person.id, person.staff_id)
        gallery.put(PersonRecord(person, 1, ()))
    admin.audit("person_enrolled", person.id)
    return person


def change_person(admin: Admin, who: str, fields_for: Callable[[Writer, Person], Details]) -> Person:
    """For actions, which check the role and write the audit entry."""
    with Store(admin.home).writing() as gallery:
        person = find_in(gallery, who)
        return gallery.update(person.id, **fields_for(gallery, person))


@action(Role.ADMIN)
def edit_person(admin: Admin, who: str, details: Details) -> Person:
    def checked(gallery: Writer, person: Person) -> Details:
        if details.get("staff_id") != person.staff_id:
            _check_staff_id(gallery, person.id, details.get("staff_id"))
        return details

    person = change_person(admin, who, checked)
    admin.audit("person_updated", person.id, fields=sorted(details))
    return person


@action(Role.ADMIN)
def suspend_person(admin: Admin, who: str, suspended: bool = True) -> Person:
    try:
        person = change_person(admin, who, lambda *_: {"suspended": suspended})
    except RecordDamaged:
        if not suspended:
            raise
        with Store(admin.home).writing() as gallery:  # other doors and backups still hold a good copy
            person = find_in(gallery, who, even_damaged=True)
            gallery.learn([Revocation.new(person.id, "suspended")])
    admin.audit("person_suspended" if suspended else "person_resumed", person.id)
    return person


@action(Role.ADMIN)
def remove_sample(admin: Admin, who: str, look_id: str) -> Person:
    with Store(admin.home).writing() as gallery:
        person = find_in(gallery, who)
        photo_ids = gallery.photo_ids(person.id)
        if look_id not in photo_ids:
            raise UserError(f"{person.name} has no look {printable(look_id)}", "`mgface-edge people show` lists them.")
        if len(photo_ids) == 1:
            raise UserError(f"That is the only look of {person.name}", "Add another first, or erase their face.")
        gallery.remove_photo(person.id, look_id)
    admin.audit("look_removed", person.id)
    scrub(admin.home)
    return person


@action(Role.ADMIN)
def erase_face(admin: Admin, who: str) -> Person:
    """For withdrawn consent. They keep their badges, PIN and passes."""
    with Store(admin.home).writing() as gallery:
        person = gallery.erase_face(find_in(gallery, who).id)
    admin.audit("face_erased", person.id)
    scrub(admin.home)
    return person


@action(Role.ADMIN)
def erase_person(admin: Admin, who: str) -> Person:
    with Store(admin.home).writing() as gallery:
        person = find_in(gallery, who, even_damaged=True)
        gallery.erase(person.id)
    admin.audit("person_erased", person.id)
    scrub(admin.home)
    return person


@action(Role.ADMIN)
def count_log_entries(admin: Admin, who: str) -> int:
    """How many would lose their name in an erasure. A broken log must not prevent one, so it counts as empty."""
    person = find_person(admin.home, who, even_damaged=True)
    try:
        return count(admin.home, Query(person_ids=(person.id,)))
    except UserError:
        return 0


@action(Role.ADMIN)
def export_person(admin: Admin, who: str) -> bytes:
    """All that is held of one person, as a ZIP that they can open anywhere."""
    from mgface_edge.admin.export import export_zip

    with Store(admin.home).reading() as gallery:
        person = find_in(gallery, who, even_damaged=True)
        record, row = gallery.record(person), person_row(admin, gallery, person)
    archive = export_zip(admin, record, row)
    admin.audit("person_exported", person.id)
    return archive


@action(Role.ADMIN)
def erase_expired(admin: Admin, now: datetime, ran_seconds: float) -> list[str]:
    """`now` must come from a trusted clock. `ran_seconds` have passed on the monotonic clock since the last call."""
    store, zone, grace_days = Store(admin.home), admin.config().rules.zone, admin.config().enrolment.purge_after_days
    with store.reading() as gallery:
        candidates = [person.id for person in gallery.each_person() if expiry.has_expired(person, now, zone)]
        if not candidates and not gallery.seconds_expired():
            return []
    with store.writing() as gallery:
        purged = expiry.purge(gallery, candidates, now, zone, grace_days, ran_seconds)
    if purged:
        admin.audit("person_purged", purged)
    return purged


def warnings_for(admin: Admin, person: Person, *, is_new: bool = False) -> list[str]:
    """What to tell an admin who has just saved this person."""
    warnings = []
    if person.valid_until and expiry.has_expired(person, datetime.now(UTC), admin.config().rules.zone):
        warnings.append(
            f"The end date {validity_text(person.valid_until)} has passed, so {person.name} can't get in, "
            f"and will be erased in {admin.config().enrolment.purge_after_days} days unless it is changed."
        )
    if is_new:
        with Store(admin.home).reading() as gallery:
            others = [other.id for other in gallery.named(person.name) if other.id != person.id]
        warnings += [f"{other} is also called {person.name}, and stays a separate person." for other in others]
    return warnings


def scrub(home: Path) -> None:
    try:
        Store(home).scrub()
    except UserError as error:
        logging.getLogger(__name__).warning(
            "The data is deleted and overwritten, but the gallery could not be compacted afterwards: %s. "
            "The daemon tries again every hour.",
            error.cause,
        )


def _check_staff_id(gallery: Reader, person_id: str, staff_id: str | None) -> None:
    for other in gallery.named(staff_id) if staff_id else ():
        if other.id != person_id and id_key(other.staff_id or "") == id_key(staff_id or ""):
            raise UserError(f"{other.name} ({other.id}) already has staff id {other.staff_id}", "Give another.")
